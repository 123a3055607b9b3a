"""For how long each node has been part of a finding, when nodes leave it and come back."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

# This many spells of a problem, each within the gap of the one before, count as one.
FLAP_SPELLS = 3
FLAP_GAP = timedelta(minutes=30)


class Absence(NamedTuple):
    """A node that has lately left the finding. Times are in Unix seconds."""

    left_at: int
    spells: int
    affected_for: int


class Stays(NamedTuple):
    # For each node now affected, when its count began.
    times: list[int]
    absences: dict[str, Absence]


def follow_nodes(
    before: Mapping[str, int], absences: Mapping[str, Absence], nodes: Sequence[str], now: int
) -> Stays:
    """`before` is when each node's count began. From its third spell on, a node's spells are added up."""
    gap = FLAP_GAP.total_seconds()
    kept = {name: each for name, each in absences.items() if name in before or now - each.left_at <= gap}
    for name in before.keys() - set(nodes):
        _, spells, earlier = kept.get(name, Absence(now, 0, 0))
        uncounted = 0 if _is_flapping(spells) else earlier
        kept[name] = Absence(now, spells + 1, uncounted + now - before[name])
    times = []
    for name in nodes:
        absence = kept.get(name)
        head_start = absence.affected_for if absence and _is_flapping(absence.spells) else 0
        times.append(before.get(name, now - head_start))
    return Stays(times, kept)


def _is_flapping(spells_ended: int) -> bool:
    return spells_ended + 1 >= FLAP_SPELLS
