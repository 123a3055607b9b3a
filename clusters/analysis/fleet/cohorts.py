"""The unit of evidence: the nodes of one cluster that are alike and run one version of an agent."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from clusters.analysis.suspects import ATTRIBUTES
from clusters.kube.observation import Value

# Restarts a day. Each is four times the one before.
RESTART_RATES = (0.25, 1, 4, 16, 64)
POSITIONS = {attribute: position for position, attribute in enumerate(ATTRIBUTES)}


class Cohort(Value, frozen=True):
    # In the order of suspects.ATTRIBUTES.
    values: tuple[str, ...]
    working: int = 0
    failing: int = 0
    # Neither working nor failing yet, and so no evidence.
    starting: int = 0
    # Those of `failing` on which most other agents fail too.
    on_sick_nodes: int = 0
    # How many of `working` restart at least as often as each of RESTART_RATES. Empty if none does.
    restarting: tuple[int, ...] = ()
    # What tells the commonest cause of its failures from other causes, and that cause in words.
    cause_key: str = ""
    cause: str = ""

    @property
    def judged(self) -> int:
        return self.working + self.failing

    @property
    def nodes(self) -> int:
        return self.judged + self.starting

    def value_of(self, attribute: str) -> str:
        return self.values[POSITIONS[attribute]]


@lru_cache(maxsize=8192)
def attributes_in(values: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    return tuple(pair for pair in zip(ATTRIBUTES, values, strict=True) if pair[1])


class Sighting(NamedTuple):
    """A cohort, with where and what it is."""

    cluster: int
    version: str
    cohort: Cohort
    # False for what is remembered of nodes that have since moved on.
    is_current: bool = True


def remember_cohorts(
    remembered: Iterable[Cohort],
    before: Iterable[Cohort],
    now: Iterable[Cohort],
    is_wanted: bool,
    on_other_versions: Iterable[Cohort] = (),
) -> tuple[Cohort, ...]:
    """What a version showed on nodes that no longer run it. Each stands in for the cohort that is left.

    A rollout or a rollback replaces failing pods first, so a version on its way out (not `is_wanted`) would
    look better at every poll. It keeps the figures that it had before its nodes began to leave.
    """
    current = {cohort.values: cohort for cohort in now}
    earlier = {cohort.values: cohort for cohort in (*before, *remembered) if cohort.judged}
    yet_to_reach = {cohort.values for cohort in on_other_versions}
    kept = []
    for values, cohort in sorted(earlier.items()):
        left = current.get(values, Cohort(values))
        if is_wanted:
            # Nodes that came and went without trouble would pile up, and tell nothing.
            keep = not left.judged and cohort.failing > 0
            # A second try is no better until it has reached as many such nodes, or all that there are.
            keep |= values in yet_to_reach and left.judged < cohort.judged and left.failing < cohort.failing
        else:
            keep = left.judged < cohort.judged and left.failing <= cohort.failing
        if keep:
            kept.append(cohort)
    return tuple(kept)


def with_memory(sightings: Iterable[Sighting]) -> list[Sighting]:
    """Counts each node once: a remembered cohort replaces what is left of it."""
    sightings = list(sightings)
    remembered = {
        (each.cluster, each.version, each.cohort.values) for each in sightings if not each.is_current
    }
    return [
        each
        for each in sightings
        if not each.is_current or (each.cluster, each.version, each.cohort.values) not in remembered
    ]
