"""Coverage matrices: agents against one cluster's pools, or against the fleet's clusters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Count, F

from clusters.analysis.vocabulary import Health, State
from clusters.models import Cluster, DaemonSet, NodeState
from dashboard.displays.inventory import UNSET
from dashboard.displays.node_map import worst_first

_DIGEST_SHOWN = 12
# A down node is counted beside the cell's state, and must not hide a gap.
_WORST_FOR_COVERAGE = (
    State.FAILING,
    State.MISSING,
    State.PENDING,
    State.UNCOVERED,
    State.STRANDED,
    State.STARTING,
    State.OUTDATED,
    State.READY,
    State.NODE_DOWN,
    State.EXCLUDED,
)
# Nodes served by an older revision: by DaemonSet, then pool, then revision hash.
_OldPods = Mapping[int, Mapping[str, Counter[str]]]


class Cell(NamedTuple):
    daemonset: DaemonSet
    pool: str
    # The worst state among the nodes, or "unknown".
    state: str
    covered: int
    eligible: int
    down: int
    versions: list[str]


class Row(NamedTuple):
    place: Cluster | str
    cells: list[Cell | None]


def image_version(image: str) -> str:
    """Gives ":tag", else the start of "@digest". A colon before the last slash is a registry's port."""
    name, _, digest = image.partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return f"@{digest.rpartition(':')[2][:_DIGEST_SHOWN]}" if digest and not tag else f":{tag or 'latest'}"


def pools_worst_first(daemonsets: Iterable[DaemonSet]) -> list[str]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for daemonset in daemonsets:
        for pool, numbers in daemonset.pool_counts.items():
            counts[pool].update(numbers)
    return sorted(counts, key=lambda pool: (worst_first(counts[pool]), pool))


def pool_rows(pools: Iterable[str], daemonsets: Sequence[DaemonSet]) -> list[Row]:
    old = _old_pods(daemonsets)
    return [Row(pool or UNSET, [_pool_cell(each, pool, old) for each in daemonsets]) for pool in pools]


def cluster_rows(clusters: Sequence[Cluster], agents: Sequence[tuple[str, str]]) -> list[Row]:
    named = DaemonSet.objects.current().filter(cluster__in=clusters, name__in=[name for _, name in agents])
    daemonsets = list(named.prefetch_related("cluster").defer("definition", "pool_counts", "blocking_nodes"))
    old = _old_pods(daemonsets)
    cells = {(each.cluster_id, each.namespace, each.name): _cluster_cell(each, old) for each in daemonsets}
    return [Row(cluster, [cells.get((cluster.pk, *agent)) for agent in agents]) for cluster in clusters]


def _pool_cell(daemonset: DaemonSet, pool: str, old: _OldPods) -> Cell | None:
    counts = daemonset.pool_counts.get(pool)
    return _cell(daemonset, pool or UNSET, counts, old[daemonset.pk][pool]) if counts else None


def _cluster_cell(daemonset: DaemonSet, old: _OldPods) -> Cell:
    counts = {**daemonset.state_counts, "covered": daemonset.covered, "eligible": daemonset.eligible}
    return _cell(daemonset, "", counts, sum(old[daemonset.pk].values(), Counter()))


def _cell(daemonset: DaemonSet, pool: str, counts: Mapping[str, int], old: Counter[str]) -> Cell:
    covered = counts.get("covered", 0)
    present = [state for state in _WORST_FOR_COVERAGE if counts.get(state)]
    # A dump without pods or nodes has a health, but no states.
    state = present[0] if present and daemonset.health != Health.UNKNOWN else daemonset.health
    images = {revision["hash"]: revision.get("images") for revision in daemonset.revisions}
    running = [images.get(revision) for revision, _ in old.most_common(2)]
    if covered > old.total():
        running.append(daemonset.images)
    versions = list(dict.fromkeys(image_version(each[0]) if each else "older" for each in running))
    down = counts.get(State.NODE_DOWN, 0)
    return Cell(daemonset, pool, state, covered, counts.get("eligible", 0), down, versions)


def _old_pods(daemonsets: Iterable[DaemonSet]) -> _OldPods:
    mixed = [each.pk for each in daemonsets if each.state_counts.get(State.READY, 0) < each.covered]
    states = NodeState.objects.filter(daemonset__in=mixed, covered=True).exclude(
        state__in=[State.READY, State.NODE_DOWN]
    )
    older = states.exclude(revision=F("daemonset__revision_hash"), state=State.STRANDED)
    old: dict[int, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for pk, pool, revision, number in older.values_list("daemonset", "node__pool", "revision").annotate(
        Count("pk")
    ):
        old[pk][pool][revision] = number
    return old
