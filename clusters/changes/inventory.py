"""A cluster's pools: those that its nodes name, and those that its providers list."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db.models import Count, Max, Q
from msgspec.structs import replace

from clusters.analysis.drift import Drift, pool_drift
from clusters.analysis.wording import listing
from clusters.errors import InputError
from clusters.kube import observation
from clusters.models import AgentPool, Cluster, Node
from clusters.pools.providers import PROVIDERS, provider_for
from clusters.pools.providers.base import Provider
from clusters.pools.providers.kubernetes import spec_from_nodes
from clusters.pools.spec import PoolSpec
from clusters.pools.syntax import quoted
from clusters.recording.declared import azure_pools as azure_pools
from clusters.recording.declared import declared_pool, listed_pools
from clusters.recording.declared import declared_pools as declared_pools
from clusters.recording.store import load_observation


@dataclass
class PoolSummary:
    cluster: Cluster
    name: str
    nodes: int = 0
    ready: int = 0
    # Empty if the pool's nodes do not agree on it.
    instance_type: str = ""
    row: AgentPool | None = None
    # Its provider's key, if another source has a pool of the same name.
    source: str = ""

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
    # Its provider's key, if another source has a pool of the same name.
    source: str = ""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def resource_id(self) -> str:
        return self.row.link.resource_id if self.row else ""

    @property
    def provider(self) -> Provider:
        return provider_for(self.resource_id, self.cluster.pool_label)

    @property
    def unseen_provider(self) -> Provider | None:
        """For a pool that is known only from its nodes: who defines it, going by their labels."""
        if self.row or not self.members:
            return None
        first = self.members[0]
        return next((each for each in PROVIDERS if each.made(first)), None)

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
    rows = list(AgentPool.objects.filter(link__cluster__in=by_id).select_related("link").defer("raw"))
    uses = Counter((row.link.cluster_id, row.name) for row in rows)
    listed = []
    for row in rows:
        pk = row.link.cluster_id
        summary = found.pop((pk, row.name), None) or PoolSummary(by_id[pk], row.name)
        summary.row, summary.instance_type = row, row.vm_size or summary.instance_type
        if uses[pk, row.name] > 1:
            _count_apart(summary)
        listed.append(summary)
    return sorted([*listed, *found.values()], key=lambda each: (each.cluster.name, each.name, each.source))


def _count_apart(summary: PoolSummary) -> None:
    """A node's row holds only its pool's name, which does not tell namesakes apart."""
    summary.source = summary.provider.key
    names = {node.name for node in find_pool(summary.cluster, summary.name, source=summary.source).members}
    ready = summary.cluster.nodes.current().filter(pool=summary.name, ready=True)
    summary.nodes, summary.ready = len(names), len(names.intersection(ready.values_list("name", flat=True)))


def find_pool(
    cluster: Cluster, name: str, nodes: Sequence[observation.Node] | None = None, source: str = ""
) -> Pool:
    """Pass the cluster's nodes if they are loaded already. `source` is a provider's key, for namesakes."""
    if nodes is None:
        stored = load_observation(cluster)
        nodes = stored.nodes if stored else ()
    namesakes = [row for row in listed_pools(cluster) if row.name == name]
    rows = [row for row in namesakes if source in ("", row.link.provider.key)]
    if len(rows) > 1 and not source:
        keys = " or ".join(row.link.provider.key for row in rows)
        raise InputError(f"{cluster} has several pools named {quoted(name)}. Name the provider: {keys}.")
    if rows:
        row, spec = rows[0], rows[0].spec
        members = members_of(cluster, name, nodes, row.link.resource_id)
        if not row.link.provider.reports_count:
            spec = replace(spec, count=len(members))
        return Pool(cluster, spec, members, row, source if len(namesakes) > 1 else "")
    members = members_of(cluster, name, nodes)
    if namesakes or not members or source not in ("", provider_for("").key):
        known = listing([pool.name for pool in pool_summaries([cluster])], 20) or "none"
        through = f" through {quoted(source)}" if source else ""
        raise InputError(f"{cluster} has no pool named {quoted(name)}{through}. Its pools: {known}.")
    return Pool(cluster, spec_from_nodes(name, members), members, None)


def members_of(
    cluster: Cluster, name: str, nodes: Iterable[observation.Node], resource_id: str = ""
) -> list[observation.Node]:
    provider = provider_for(resource_id)
    return [node for node in nodes if provider.has_node(name, node, cluster.pool_label)] if name else []
