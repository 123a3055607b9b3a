"""The released name of this module."""

from clusters.pools.providers.azure.hybrid import Hybrid as Hybrid
