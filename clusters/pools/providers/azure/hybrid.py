"""The hybrid provisionedClusters preview: the one API in which a pool has all 18 fields."""

from msgspec.structs import replace

from clusters.kube.wire import Json
from clusters.pools.providers.azure.common import COMMON_FIELDS, AzureProvider
from clusters.pools.providers.base import Access, Field, Reach
from clusters.pools.spec import CloudProviderProfile, PoolSpec, PoolStatus


class Hybrid(AzureProvider):
    key = "hybrid"
    title = "AKS hybrid (retired)"
    notice = "Microsoft retired the provisionedClusters API in March 2024. Azure may no longer answer it."
    resource_type = "Microsoft.HybridContainerService/provisionedClusters"
    api_version = "2022-05-01-preview"
    # The API states only the length. The rest keeps a name to one segment of a URL.
    name_pattern = r"[A-Za-z0-9][-A-Za-z0-9_]{2,63}"
    name_rule = "3 to 64 letters, digits, “-” or “_”, starting with a letter or digit"
    labels_reach = Reach.PROBABLY
    taints_reach = Reach.NO
    fields = COMMON_FIELDS | {
        "location": Field(Access.AT_CREATION, required=True, example="westeurope"),
        "mode": Field(Access.EDITABLE, choices=("User", "System", "LB"), default="User"),
        "max_pods": Field(Access.AT_CREATION, low=1, high=250),
        "availability_zones": Field(Access.AT_CREATION),
        "node_image_version": Field(Access.AT_CREATION),
        "cloud_provider_profile": Field(Access.AT_CREATION),
        "count": Field(Access.EDITABLE, required=True, low=1, high=100, default=1),
        "min_count": Field(Access.EDITABLE, low=0, high=100),
        "max_count": Field(Access.EDITABLE, low=0, high=100),
    }

    def read(self, resource_id: str, raw: Json) -> PoolSpec:
        found = raw.get("properties", {}).get("cloudProviderProfile") or {}
        profile = CloudProviderProfile(
            tuple((found.get("infraNetworkProfile") or {}).get("vnetSubnetIds") or ()),
            tuple((found.get("infraStorageProfile") or {}).get("storageSpaceIds") or ()),
        )
        return replace(super().read(resource_id, raw), cloud_provider_profile=profile)

    def read_status(self, properties: Json) -> PoolStatus:
        status = properties.get("status") or {}
        error = (status.get("provisioningStatus") or {}).get("error") or {}
        return PoolStatus(
            properties.get("provisioningState") or "",
            status.get("readyReplicas"),
            error=status.get("errorMessage") or error.get("message") or "",
        )

    def request_body(self, live: Json, before: PoolSpec | None, after: PoolSpec) -> Json:
        body, profile = super().request_body(live, before, after), after.cloud_provider_profile
        if before is None and profile != CloudProviderProfile():
            body["properties"]["cloudProviderProfile"] = {
                "infraNetworkProfile": {"vnetSubnetIds": list(profile.vnet_subnet_ids)},
                "infraStorageProfile": {"storageSpaceIds": list(profile.storage_space_ids)},
            }
        return body
