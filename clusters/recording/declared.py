"""The pools that providers list, as the analysis compares nodes with them."""

from collections import Counter

import msgspec

from clusters.analysis.policy import DeclaredPool
from clusters.models import AgentPool, Cluster, PoolLink
from clusters.models.prepared import Prepared
from clusters.pools.marks import LabelsAndTaints

_links = Prepared(lambda pk: PoolLink.objects.filter(cluster=pk).order_by().values_list("pk"))


def listed_pools(cluster: Cluster) -> list[AgentPool]:
    rows = AgentPool.objects.filter(link__cluster=cluster).select_related("link")
    return list(rows.order_by("name", "link"))


def declared_pools(cluster: Cluster) -> tuple[DeclaredPool, ...]:
    """The analysis knows a pool by name alone, so a name that two sources use is left out."""
    # Most clusters have no link, and this is asked at every poll.
    rows = listed_pools(cluster) if _links(cluster.pk) else []
    uses = Counter(row.name for row in rows)
    return tuple(declared_pool(row) for row in rows if uses[row.name] == 1)


def declared_pool(row: AgentPool) -> DeclaredPool:
    marks, dropped = row.link.provider.declared(row.spec), msgspec.convert(row.dropped, LabelsAndTaints)
    return DeclaredPool(row.name, marks.labels, marks.taints, tuple(dropped.labels), dropped.taints)


# Its released name.
azure_pools = listed_pools
