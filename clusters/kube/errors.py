"""The released place of what is now in `clusters.errors`."""

from clusters.errors import ClusterError, InputError

__all__ = ["ClusterError", "InputError"]
