"""A cluster's pools: those that its nodes name, and those that Azure lists."""

import msgspec

from clusters.analysis.policy import DeclaredPool
from clusters.models import AgentPool, Cluster
from clusters.pools.marks import Marks


def declared_pools(cluster: Cluster) -> tuple[DeclaredPool, ...]:
    return tuple(map(declared, AgentPool.objects.filter(link__cluster=cluster).select_related("link")))


def declared(row: AgentPool) -> DeclaredPool:
    spec, dropped = row.spec, msgspec.convert(row.dropped, Marks)
    return DeclaredPool(spec.name, spec.node_labels, spec.node_taints, tuple(dropped.labels), dropped.taints)
