"""Failures that a person can act on. Their messages never hold a credential."""


class ClusterError(Exception):
    """A cluster could not be read or changed.

    `kind` is a stable word such as "dns" or "forbidden". `status` is the HTTP status, or 0 with no answer.
    """

    def __init__(self, kind: str, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status


class InputError(Exception):
    """A file or argument cannot be used. The message names the cause and the remedy."""
