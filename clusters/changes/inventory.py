"""A cluster's pools: those that its nodes name, and those that Azure lists."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Count, Max, Q

from clusters.analysis.drift import Drift, pool_drift
from clusters.analysis.wording import listing
from clusters.errors import InputError
from clusters.kube import observation
from clusters.kube.pool_names import pool_of
from clusters.models import AgentPool, Cluster, Node
from clusters.pools.providers import provider_for
from clusters.pools.providers.base import Provider
from clusters.pools.providers.kubernetes import spec_from_nodes
from clusters.pools.spec import PoolSpec
from clusters.pools.syntax import quoted
from clusters.recording.declared import azure_pools as azure_pools
from clusters.recording.declared import declared_pool
from clusters.recording.declared import declared_pools as declared_pools
from clusters.recording.store import load_observation


@dataclass
class PoolSummary:
    cluster: Cluster
    name: str
    nodes: int = 0
    ready: int = 0
    # Empty if its nodes differ.
    instance_type: str = ""
    row: AgentPool | None = None

    @property
    def provider(self) -> Provider:
        return provider_for(self.row.link.resource_id if self.row else "")


@dataclass(frozen=True)
class Pool:
    cluster: Cluster
    spec: PoolSpec
    members: Sequence[observation.Node]
    # None for a pool that is known only from its nodes.
    row: AgentPool | None

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def resource_id(self) -> str:
        return self.row.link.resource_id if self.row else ""

    @property
    def provider(self) -> Provider:
        return provider_for(self.resource_id, self.cluster.pool_label)

    def drift(self) -> list[Drift]:
        return pool_drift(self.members, declared_pool(self.row) if self.row else None)


def pool_summaries(clusters: Iterable[Cluster]) -> list[PoolSummary]:
    """In order of cluster and name."""
    by_id = {cluster.pk: cluster for cluster in clusters}
    counted = (
        Node.objects.current()
        .filter(cluster__in=by_id)
        .exclude(pool="")
        .values_list("cluster", "pool")
        .annotate(Count("pk"), up=Count("pk", Q(ready=True)))
        .annotate(types=Count("instance_type", distinct=True), type=Max("instance_type"))
    )
    found = {
        (pk, name): PoolSummary(by_id[pk], name, nodes, ready, instance_type if types == 1 else "")
        for pk, name, nodes, ready, types, instance_type in counted
    }
    for row in AgentPool.objects.filter(link__cluster__in=by_id).select_related("link").defer("raw"):
        pk = row.link.cluster_id
        summary = found.setdefault((pk, row.name), PoolSummary(by_id[pk], row.name))
        summary.row, summary.instance_type = row, row.vm_size
    return sorted(found.values(), key=lambda each: (each.cluster.name, each.name))


def find_pool(cluster: Cluster, name: str, nodes: Sequence[observation.Node] | None = None) -> Pool:
    """Pass the cluster's nodes if they are loaded already."""
    if nodes is None:
        stored = load_observation(cluster)
        nodes = stored.nodes if stored else ()
    members = members_of(cluster, name, nodes)
    if row := next((row for row in azure_pools(cluster) if row.name == name), None):
        return Pool(cluster, row.spec, members, row)
    if not members:
        known = listing([pool.name for pool in pool_summaries([cluster])], 20) or "none"
        raise InputError(f"{cluster} has no pool named {quoted(name)}. Its pools: {known}.")
    return Pool(cluster, spec_from_nodes(name, members), members, None)


def members_of(cluster: Cluster, name: str, nodes: Iterable[observation.Node]) -> list[observation.Node]:
    return [node for node in nodes if pool_of(node, cluster.pool_label) == name] if name else []
