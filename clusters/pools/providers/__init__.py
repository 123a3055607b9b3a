"""One module for each provider. A new Azure API needs a module and an entry here."""

from clusters.errors import InputError
from clusters.pools.providers.aks import Aks
from clusters.pools.providers.arc import Arc
from clusters.pools.providers.azure import RESOURCE_ID, AzureProvider
from clusters.pools.providers.base import Provider
from clusters.pools.providers.hybrid import Hybrid
from clusters.pools.providers.kubernetes import Kubernetes

AZURE_PROVIDERS: tuple[AzureProvider, ...] = (Aks(), Arc(), Hybrid())


def azure_provider(resource_id: str) -> AzureProvider:
    """A cluster's resource ID says which API manages its pools."""
    if found := RESOURCE_ID.fullmatch(resource_id):
        for provider in AZURE_PROVIDERS:
            if provider.resource_type.lower() == found["type"].lower():
                return provider
    types = ", ".join(provider.resource_type for provider in AZURE_PROVIDERS)
    raise InputError(
        f"Write /subscriptions/ID/resourceGroups/GROUP/providers/TYPE/NAME, where TYPE is one of {types}."
    )


def provider_for(resource_id: str, pool_label: str = "") -> Provider:
    return azure_provider(resource_id) if resource_id else Kubernetes(pool_label)
