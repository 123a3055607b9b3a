"""What the pool pages show beside a pool's own data."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Count

from clusters.analysis.costs import Cost, agent_costs
from clusters.analysis.drift import SOFTWARE_FIELDS, Drift
from clusters.analysis.policy import Policy
from clusters.analysis.preview import Effect
from clusters.analysis.vocabulary import State
from clusters.changes.inventory import Pool, PoolSummary
from clusters.kube.observation import Observation
from clusters.models import Cluster, DaemonSet, PoolLink
from clusters.pools.consequences import preview_edit
from clusters.pools.edits import plan_pool_edit
from clusters.pools.marks import uneven_taints
from clusters.pools.providers import LINKINGS
from clusters.pools.providers.links import Linking
from clusters.pools.spec import MARK_FIELDS, TITLES, field_lines
from dashboard.displays.node_map import by_state, worst_first

VERSION_ATTRIBUTES = (*SOFTWARE_FIELDS, "architecture")
_AGENTS_SHOWN, _UNEVEN_SHOWN = 60, 10
_LISTS = (*MARK_FIELDS, "tags", "cloud_provider_profile", "requirements")


class PoolRow(NamedTuple):
    pool: PoolSummary
    # How many agents select some of its nodes, and how many of those cover all that they select.
    agents: int
    covering: int


class PoolAgent(NamedTuple):
    daemonset: DaemonSet
    counts: Mapping[str, int]


class Agents(NamedTuple):
    shown: list[PoolAgent]
    total: int
    covering: int
    elsewhere: int


class Sources(NamedTuple):
    links: Sequence[PoolLink]
    # What the cluster could be linked to as well, and the links through which pools can be created.
    offered: list[Linking]
    creating: Sequence[PoolLink]


class Fact(NamedTuple):
    title: str
    lines: list[str]
    is_list: bool


def matching(pools: list[PoolSummary], text: str) -> list[PoolSummary]:
    words = text.casefold().split()
    described = ((pool, f"{pool.name} {pool.cluster.name} {pool.instance_type}".casefold()) for pool in pools)
    return [pool for pool, description in described if all(word in description for word in words)]


def _selects(counts: Mapping[str, int]) -> bool:
    return any(state is not State.EXCLUDED for state, _ in by_state(counts))


def _covers(counts: Mapping[str, int]) -> bool:
    return 0 < counts.get("eligible", 0) == counts.get("covered", 0)


def pool_rows(page: Iterable[PoolSummary]) -> list[PoolRow]:
    pools = list(page)
    agents: Counter[tuple[int, str]] = Counter()
    covering = agents.copy()
    daemonsets = DaemonSet.objects.current().filter(cluster__in={pool.cluster.pk for pool in pools})
    for cluster_id, by_pool in daemonsets.values_list("cluster", "pool_counts"):
        for name, counts in by_pool.items():
            agents[cluster_id, name] += _selects(counts)
            covering[cluster_id, name] += _covers(counts)
    return [
        PoolRow(pool, agents[pool.cluster.pk, pool.name], covering[pool.cluster.pk, pool.name])
        for pool in pools
    ]


def costs_of(pool: Pool, observation: Observation | None) -> list[Cost]:
    # Without the pods' requests, every share would read as 0%.
    if observation is None or "pods" in observation.missing:
        return []
    return agent_costs(pool.members, observation.pods, pool.cluster.pool_label)


def agents_on(pool: Pool) -> Agents:
    rows = pool.cluster.daemonsets.current().only("cluster", "namespace", "name", "pool_counts")
    everyone = [PoolAgent(row, row.pool_counts.get(pool.name, {})) for row in rows]
    here = [agent for agent in everyone if _selects(agent.counts)]
    here.sort(key=lambda agent: (worst_first(agent.counts), agent.daemonset.subject))
    covering = sum(_covers(agent.counts) for agent in here)
    return Agents(here[:_AGENTS_SHOWN], len(here), covering, len(everyone) - len(here))


def prospects_of(pool: Pool, observation: Observation | None) -> list[Effect]:
    """For a pool with no nodes, which DaemonSets its new ones would get. Those that they lack come first."""
    if pool.members or observation is None or not pool.resource_id:
        return []
    as_new = plan_pool_edit(pool.resource_id, None, pool.spec, ())
    return list(preview_edit(as_new, observation, Policy()).effects[:_AGENTS_SHOWN])


def spec_facts(pool: Pool) -> list[Fact]:
    provider = pool.provider
    facts = (
        Fact(provider.title_of(name), field_lines(pool.spec, name), name in _LISTS)
        for name in dict.fromkeys((*TITLES, *provider.fields))
        if name in provider.fields and name != "name"
    )
    return [fact for fact in facts if fact.lines or fact.is_list]


def sources_of(cluster: Cluster) -> Sources:
    links = cluster.pool_links.select_related("holder").annotate(pool_count=Count("pools")).order_by("pk")
    shown = [link for link in links if link.pool_count or link.error or not link.is_found]
    taken = [link.provider.linking for link in shown if not link.is_found]
    offered = [linking for linking in LINKINGS.values() if linking not in taken]
    return Sources(shown, offered, [link for link in shown if link.provider.creates_pools])


def drift_of(pool: Pool) -> list[Drift]:
    """With no spec to go by, a taint that only some nodes have is worth showing too."""
    uneven = [] if pool.row else uneven_taints(pool.members).most_common(_UNEVEN_SHOWN)
    total = len(pool.members)
    return [
        *(
            Drift(
                f"The taint {taint} is on only {number:,} of its {total:,} nodes.",
                tuple(node.name for node in pool.members if taint in node.taints),
            )
            for taint, number in uneven
        ),
        *pool.drift(),
    ]


# Its released name.
Agent = PoolAgent
