"""Coverage matrices: agents against one cluster's pools, or against the fleet's clusters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from django.db.models import Count, F

from clusters.analysis.fleet.identity import main_position
from clusters.analysis.fleet.images import parse_image
from clusters.analysis.vocabulary import BROKEN_STATES, Health, State
from clusters.models import Cluster, DaemonSet, NodeState
from clusters.recording.daemonsets import SERVED_BY
from dashboard.displays.inventory import UNSET
from dashboard.displays.node_map import worst_first
from dashboard.displays.stakes import Stake, Stakes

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
_LACKING = (*BROKEN_STATES, State.UNCOVERED)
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


class Square(NamedTuple):
    """A cell, or its absence, with what the requirements make of it."""

    cell: Cell | None
    stake: Stake

    @property
    def tone(self) -> str:
        state, stake = self.cell.state if self.cell else "", self.stake
        if stake.missing and state != Health.UNKNOWN:
            return "critical"
        is_excused = stake.waived and (not stake.required or state == State.UNCOVERED)
        return "quiet" if is_excused and state in _LACKING else state


class Row(NamedTuple):
    place: Cluster | str
    cells: list[Cell | None]
    stakes: Sequence[Stake] = ()

    @property
    def squares(self) -> list[Square]:
        return list(map(Square, self.cells, self.stakes))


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
    cells, stakes = _Cells(daemonsets), Stakes({each.cluster_id for each in daemonsets})
    return [
        Row(
            pool or UNSET,
            [cells.in_pool(each, pool) for each in daemonsets],
            [stakes.of(each.cluster_id, each.subject, pool) for each in daemonsets],
        )
        for pool in pools
    ]


def cluster_rows(clusters: Sequence[Cluster], agents: Sequence[tuple[str, str]]) -> list[Row]:
    named = DaemonSet.objects.current().filter(cluster__in=clusters, name__in=[name for _, name in agents])
    cells = _Cells(list(named.prefetch_related("cluster").defer("blocking_nodes", "causes")))
    stakes, subjects = Stakes([cluster.pk for cluster in clusters]), list(map("/".join, agents))
    return [
        Row(
            cluster,
            [cells.in_cluster(cluster.pk, subject) for subject in subjects],
            [stakes.of(cluster.pk, subject) for subject in subjects],
        )
        for cluster in clusters
    ]


class _Cells:
    def __init__(self, daemonsets: Sequence[DaemonSet]) -> None:
        self.daemonsets = {(each.cluster_id, each.subject): each for each in daemonsets}
        self.old = _old_pods(daemonsets)
        self.versions = {each.pk: _versions_by_revision(each) for each in daemonsets}

    def in_pool(self, daemonset: DaemonSet, pool: str) -> Cell | None:
        counts = daemonset.pool_counts.get(pool)
        return self._cell(daemonset, pool or UNSET, counts, self.old[daemonset.pk][pool]) if counts else None

    def in_cluster(self, cluster_id: int, subject: str) -> Cell | None:
        if (daemonset := self.daemonsets.get((cluster_id, subject))) is None:
            return None
        counts = {**daemonset.state_counts, "covered": daemonset.covered, "eligible": daemonset.eligible}
        return self._cell(daemonset, "", counts, sum(self.old[daemonset.pk].values(), Counter()))

    def _cell(self, daemonset: DaemonSet, pool: str, counts: Mapping[str, int], old: Counter[str]) -> Cell:
        covered = counts.get("covered", 0)
        present = [state for state in _WORST_FOR_COVERAGE if counts.get(state)]
        # A dump without pods or nodes has a health, but no states.
        state = present[0] if present and daemonset.health != Health.UNKNOWN else daemonset.health
        running = [revision for revision, _ in old.most_common(2)]
        # With no states, only the counters can tell whether the template's version runs anywhere.
        if covered > old.total() and (present or daemonset.updated):
            running.append(daemonset.revision_hash)
        known = self.versions[daemonset.pk]
        versions = list(dict.fromkeys(known.get(revision, "older") for revision in running))
        down = counts.get(State.NODE_DOWN, 0)
        return Cell(daemonset, pool, state, covered, counts.get("eligible", 0), down, versions)


def _versions_by_revision(daemonset: DaemonSet) -> dict[str, str]:
    """Of the agent's own image, which need not be that of its first container."""
    if not daemonset.images:
        return {}
    main = daemonset.images[main_position(daemonset.spec)]
    repository = parse_image(main).repository
    versions = {}
    for revision in daemonset.revisions:
        if images := revision.get("images"):
            same = (image for image in images if parse_image(image).repository == repository)
            versions[revision["hash"]] = image_version(next(same, images[0]))
    return versions | {daemonset.revision_hash: image_version(main)}


def _old_pods(daemonsets: Sequence[DaemonSet]) -> _OldPods:
    mixed = [each.pk for each in daemonsets if each.state_counts.get(State.READY, 0) < each.covered]
    states = NodeState.objects.filter(daemonset__in=mixed, covered=True).exclude(
        state__in=[State.READY, State.NODE_DOWN]
    )
    older = states.exclude(revision=F("daemonset__revision_hash"))
    counted = older.values_list("daemonset", "node__pool", "revision").annotate(Count("pk"))
    old: dict[int, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for pk, pool, revision, number in counted:
        old[pk][pool][revision] = number
    for daemonset in daemonsets:
        for pool, counts in daemonset.pool_counts.items():
            for key in filter(lambda key: key.startswith(SERVED_BY), counts):
                old[daemonset.pk][pool][key.removeprefix(SERVED_BY)] += counts[key]
    return old
