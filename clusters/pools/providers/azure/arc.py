"""AKS on Azure Local, managed through Azure Arc."""

from collections.abc import Iterator, Sequence

from clusters.kube.wire import Json
from clusters.pools.providers.azure.common import COMMON_FIELDS, AzureProvider
from clusters.pools.providers.base import Access, Field, Problem, Reach
from clusters.pools.spec import PoolSpec, PoolStatus

_MOST_POOLS, _MOST_NODES = 16, 200


class Arc(AzureProvider):
    key = "arc"
    title = "AKS on Azure Local"
    resource_type = "Microsoft.Kubernetes/connectedClusters"
    api_version = "2024-01-01"
    pools_path = "/providers/Microsoft.HybridContainerService/provisionedClusterInstances/default/agentPools"
    name_pattern = r"[a-z][a-z0-9]{2,11}"
    name_rule = "3 to 12 lower-case letters or digits, starting with a letter"
    labels_reach = Reach.PROBABLY
    taints_reach = Reach.PROBABLY
    read_only = (*AzureProvider.read_only, "kubernetesVersion")
    fields = COMMON_FIELDS | {
        "max_pods": Field(Access.AT_CREATION, low=1, high=250, default=110),
        "autoscaling": Field(Access.EDITABLE),
        "count": Field(Access.EDITABLE, required=True, low=1, high=64, default=1),
        "min_count": Field(Access.EDITABLE, low=1, high=64),
        "max_count": Field(Access.EDITABLE, low=1, high=64),
    }

    def read_status(self, properties: Json) -> PoolStatus:
        status = properties.get("status") or {}
        groups = status.get("readyReplicas")
        return PoolStatus(
            properties.get("provisioningState") or "",
            None if groups is None else sum(group.get("count") or 0 for group in groups),
            error=status.get("errorMessage") or "",
        )

    def problems(
        self, before: PoolSpec | None, after: PoolSpec | None, others: Sequence[PoolSpec]
    ) -> Iterator[Problem]:
        yield from super().problems(before, after, others)
        if before is None and len(others) >= _MOST_POOLS:
            yield Problem("name", f"A cluster can have at most {_MOST_POOLS} pools.")
        if after and _largest(after) > (_largest(before) if before else 0):
            total = sum(map(_largest, (after, *others)))
            if total > _MOST_NODES:
                rule = f"A cluster can have at most {_MOST_NODES} nodes, and this allows {total}."
                yield Problem("max_count" if after.autoscaling else "count", rule)


def _largest(spec: PoolSpec) -> int:
    return (spec.max_count if spec.autoscaling else spec.count) or 0
