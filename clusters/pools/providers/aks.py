"""The released name of this module."""

from clusters.pools.providers.azure.aks import Aks as Aks
