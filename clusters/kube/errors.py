"""Failures that a person can act on. Their messages never hold a credential."""


class ClusterError(Exception):
    """A cluster could not be read or changed. `kind` is a stable word such as "dns" or "forbidden"."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class InputError(Exception):
    """A file or argument cannot be used. The message names the cause and the remedy."""
