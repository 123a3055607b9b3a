"""The released name of this error."""

from clusters.pools.providers.clients import ThrottledError as ThrottledError
