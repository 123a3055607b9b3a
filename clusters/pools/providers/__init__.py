"""The registry of providers. Editors, previews and changes know a provider only through its line here."""

from clusters.errors import InputError
from clusters.pools.providers.azure.aks import Aks
from clusters.pools.providers.azure.arc import Arc
from clusters.pools.providers.azure.common import AzureProvider
from clusters.pools.providers.azure.hybrid import Hybrid
from clusters.pools.providers.azure.linking import LINKING
from clusters.pools.providers.base import Provider
from clusters.pools.providers.cluster_api.provider import ClusterApi
from clusters.pools.providers.eks.provider import Eks
from clusters.pools.providers.gke.provider import Gke
from clusters.pools.providers.karpenter.provider import Karpenter
from clusters.pools.providers.kubernetes import Kubernetes
from clusters.pools.providers.links import Linking

PROVIDERS: tuple[Provider, ...] = (
    Aks(),
    Arc(),
    Hybrid(),
    Eks(),
    Gke(),
    Karpenter(),
    ClusterApi(),
)
# What an admin can link a cluster to, by its name in URLs.
LINKINGS: dict[str, Linking] = {each.linking.slug: each.linking for each in PROVIDERS if each.linking}


def provider_for(resource_id: str, pool_label: str = "") -> Provider:
    """A resource ID says where pools are defined. With none, a pool is only its nodes."""
    if not resource_id:
        return Kubernetes(pool_label)
    for provider in PROVIDERS:
        if provider.answers_for(resource_id):
            return provider
    raise InputError(f"No provider knows the resource {resource_id}.")


# Released names.
AZURE_PROVIDERS = tuple(each for each in PROVIDERS if isinstance(each, AzureProvider))


def azure_provider(resource_id: str) -> AzureProvider:
    for provider in AZURE_PROVIDERS:
        if provider.answers_for(resource_id):
            return provider
    raise InputError(LINKING.resource_rule)
