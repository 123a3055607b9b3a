"""The pools that a provider lists, as the analysis compares nodes with them."""

import msgspec

from clusters.analysis.policy import DeclaredPool
from clusters.models import AgentPool, Cluster
from clusters.pools.marks import LabelsAndTaints


def azure_pools(cluster: Cluster) -> list[AgentPool]:
    return list(AgentPool.objects.filter(link__cluster=cluster).select_related("link").order_by("name"))


def declared_pools(cluster: Cluster) -> tuple[DeclaredPool, ...]:
    return tuple(map(declared_pool, azure_pools(cluster)))


def declared_pool(row: AgentPool) -> DeclaredPool:
    spec, dropped = row.spec, msgspec.convert(row.dropped, LabelsAndTaints)
    return DeclaredPool(spec.name, spec.node_labels, spec.node_taints, tuple(dropped.labels), dropped.taints)
