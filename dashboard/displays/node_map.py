"""A DaemonSet's nodes by pool. The worst are drawn one by one, and the rest are only counted."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db.models import F, Window
from django.db.models.functions import RowNumber

from clusters.analysis.vocabulary import State
from clusters.models import DaemonSet, Node
from clusters.models.ordering import rank
from clusters.recording.excluded import with_state
from dashboard.displays.inventory import UNSET

CELLS_SHOWN = 360
POOLS_SHOWN = 24
WORST_STATE_FIRST = rank("state", State)


class Cell(NamedTuple):
    node_id: int
    name: str
    state: str


class MapRow(NamedTuple):
    pool: str
    counts: Mapping[str, int]
    cells: list[Cell]
    undrawn: int


class NodeMap(NamedTuple):
    rows: list[MapRow]
    other_pools: int


def by_state(counts: Mapping[str, int]) -> list[tuple[State, int]]:
    return [(state, counts[state]) for state in State if counts.get(state)]


def worst_first(counts: Mapping[str, int]) -> list[int]:
    """A sort key for counts by state."""
    return [-counts.get(state, 0) for state in State]


def node_map(daemonset: DaemonSet) -> NodeMap:
    counts = daemonset.pool_counts
    pools = sorted(counts, key=lambda pool: (worst_first(counts[pool]), pool))[:POOLS_SHOWN]
    sizes = {pool: sum(number for _, number in by_state(counts[pool])) for pool in pools}
    place = Window(RowNumber(), partition_by=F("pool"), order_by=[WORST_STATE_FIRST, F("name")])
    drawn = (
        with_state(Node.objects.current().filter(cluster=daemonset.cluster_id, pool__in=pools), daemonset)
        .annotate(place=place)
        .filter(place__lte=cells_per_pool(list(sizes.values())))
        .order_by("place")
        .values_list("pool", "pk", "name", "state")
    )
    cells: dict[str, list[Cell]] = {pool: [] for pool in pools}
    for pool, *cell in drawn:
        cells[pool].append(Cell(*cell))
    rows = [
        MapRow(pool or UNSET, counts[pool], cells[pool], sizes[pool] - len(cells[pool])) for pool in pools
    ]
    return NodeMap(rows, len(counts) - len(pools))


def cells_per_pool(sizes: list[int]) -> int:
    """The largest share that fits. What small pools leave over goes to the large ones."""
    left = CELLS_SHOWN
    for place, size in enumerate(sorted(sizes)):
        share = left // (len(sizes) - place)
        if size > share:
            return share
        left -= size
    return CELLS_SHOWN
