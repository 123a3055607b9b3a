"""The released name of this module."""

from clusters.changes.write_pools import write_pool

write_azure = write_pool
