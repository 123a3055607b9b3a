"""The released name of this module."""

from clusters.pools.providers.azure.arc import Arc as Arc
