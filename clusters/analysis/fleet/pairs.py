"""Bad pairs: a version of an agent and a node attribute that fail together, across clusters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import log
from typing import NamedTuple

from clusters.analysis.fleet.cohorts import POSITIONS, Cohort, Sighting, attributes_in
from clusters.analysis.fleet.exact import Split, pooled, stratified_log_p
from clusters.analysis.fleet.images import UNKNOWN_VERSION
from clusters.analysis.fleet.sameness import CommonCause, shared_cause
from clusters.analysis.suspects import ATTRIBUTES, FALSE_ALARM_RATE, significance_limit
from clusters.analysis.wording import count
from clusters.kube.observation import Value

FEWEST_FAILING = 3
# For the checks that follow the main test. They only ever take a pair away.
_CONFIRMED = log(0.05)
# A pair fails at least this many times as often as the other nodes, and as it must to be contradicted.
_CONTRAST = 4

Attribute = tuple[str, str]


class Witness(Value, frozen=True):
    """What one cluster shows of a pair."""

    split: Split
    cause_key: str = ""
    cause: str = ""


class Pair(NamedTuple):
    version: str
    attribute: str
    value: str
    # By cluster ID, so that a reader is shown only what their own clusters show.
    witnesses: Mapping[int, Witness]

    @property
    def split(self) -> Split:
        return pooled(witness.split for witness in self.witnesses.values())

    @property
    def failing_clusters(self) -> list[int]:
        return [cluster for cluster, witness in self.witnesses.items() if witness.split.failing_with]

    @property
    def shared_cause(self) -> CommonCause:
        witnesses = self.witnesses.values()
        return shared_cause(
            (CommonCause(each.cause_key, each.cause), each.split.failing_with) for each in witnesses
        )

    @property
    def cause(self) -> str:
        return self.shared_cause.words


def describe_attribute(attribute: str, value: str) -> str:
    return f"{ATTRIBUTES[attribute]} {value}"


def describe_pair(agent: str, pair: Pair) -> str:
    split = pair.split
    fails = "fails" if split.share_with >= 0.5 else "fails more often"
    return (
        f"{agent} {pair.version} {fails} on {describe_attribute(pair.attribute, pair.value)}: "
        f"{split.failing_with:,} of {count(split.total_with, 'node')} in "
        f"{count(len(pair.failing_clusters), 'cluster')}, "
        f"against {split.failing_without:,} of {split.total_without:,}."
    )


def find_pairs(sightings: Iterable[Sighting]) -> list[Pair]:
    by_version = defaultdict(list)
    for sighting in sightings:
        if sighting.cohort.judged and sighting.version != UNKNOWN_VERSION:
            by_version[sighting.version].append(sighting)
    troubled = {
        version: own
        for version, own in sorted(by_version.items())
        if sum(each.cohort.failing for each in own) >= FEWEST_FAILING
    }
    return [
        measure_pair(own, version, *attribute)
        for version, own in troubled.items()
        for attribute in _bad_attributes(own, versions_tried=len(troubled))
    ]


def measure_pair(sightings: Iterable[Sighting], version: str, attribute: str, value: str) -> Pair:
    splits = defaultdict(list)
    worst: dict[int, Cohort] = {}
    for cluster, own_version, cohort, _ in sightings:
        if own_version != version or not cohort.judged:
            continue
        if cohort.value_of(attribute) != value:
            splits[cluster].append(Split(0, 0, cohort.failing, cohort.judged))
            continue
        splits[cluster].append(Split(cohort.failing, cohort.judged))
        if cluster not in worst or cohort.failing > worst[cluster].failing:
            worst[cluster] = cohort
    causes = {cluster: (cohort.cause_key, cohort.cause) for cluster, cohort in worst.items()}
    witnesses = {
        cluster: Witness(pooled(own), *causes.get(cluster, ("", "")))
        for cluster, own in sorted(splits.items())
    }
    return Pair(version, attribute, value, witnesses)


def is_contradicted(then: Split, now: Split) -> bool:
    """Whether the nodes that have the pair now do clearly better than those that condemned it."""
    change = Split(then.failing_with, then.total_with, now.failing_with, now.total_with)
    return (
        now.total_with >= FEWEST_FAILING
        and now.share_with * _CONTRAST < then.share_with
        and change.log_p <= _CONFIRMED + 1e-9
    )


def _bad_attributes(sightings: Sequence[Sighting], versions_tried: int) -> list[Attribute]:
    splits = _splits(sightings)
    if not _candidates(splits, log(FALSE_ALARM_RATE)):
        return []
    whole = next(iter(splits.values()))
    # Attributes that split the nodes alike are one comparison.
    sizes = [split.total_with for split in _distinct(sightings, splits)]
    limit = significance_limit(sizes, whole.failing, whole.total) - log(versions_tried)

    chosen = []
    while candidates := _candidates(splits, limit):
        best = next((each for each in candidates if _holds_across_clusters(sightings, each)), None)
        if best is None:
            break
        chosen.append(best)
        # Another must stand out among the nodes that this one does not explain.
        sightings = [each for each in sightings if each.cohort.value_of(best[0]) != best[1]]
        splits = _splits(sightings)
    return chosen


def _splits(sightings: Sequence[Sighting]) -> dict[Attribute, Split]:
    alike = defaultdict(list)
    for sighting in sightings:
        alike[sighting.cohort.values].append(sighting.cohort)
    failing: Counter[Attribute] = Counter()
    judged: Counter[Attribute] = Counter()
    for values, cohorts in alike.items():
        own_failing, own_judged = sum(each.failing for each in cohorts), sum(each.judged for each in cohorts)
        for attribute in attributes_in(values):
            failing[attribute] += own_failing
            judged[attribute] += own_judged
    all_failing = sum(each.cohort.failing for each in sightings)
    all_judged = sum(each.cohort.judged for each in sightings)
    return {
        attribute: Split(failing[attribute], size, all_failing - failing[attribute], all_judged - size)
        for attribute, size in judged.items()
        if size < all_judged
    }


def _distinct(sightings: Sequence[Sighting], splits: Mapping[Attribute, Split]) -> Iterable[Split]:
    members = defaultdict(list)
    for index, values in enumerate({sighting.cohort.values for sighting in sightings}):
        for attribute in attributes_in(values):
            members[attribute].append(index)
    return {tuple(members[attribute]): split for attribute, split in splits.items()}.values()


def _candidates(splits: Mapping[Attribute, Split], limit: float) -> list[Attribute]:
    """Those that pass the suspects' test, best first."""
    surprise = {
        attribute: split.log_p
        for attribute, split in splits.items()
        if split.failing_with >= FEWEST_FAILING and split.share_with >= split.share_without * _CONTRAST
    }
    passing = [attribute for attribute in surprise if surprise[attribute] <= limit]
    return sorted(passing, key=lambda attribute: (surprise[attribute], POSITIONS[attribute[0]], attribute))


def _holds_across_clusters(sightings: Sequence[Sighting], attribute: Attribute) -> bool:
    """Nodes of one cluster fail together for the cluster's own reasons, so they are not separate proofs."""
    pair = measure_pair(sightings, sightings[0].version, *attribute)
    clusters = [witness.split for witness in pair.witnesses.values()]
    worst = max(clusters, key=lambda split: (split.failing_with, split.share_with))
    others = pair.split.minus(worst)
    # The worst cluster's working nodes stay in: they may be the only ones to compare with.
    without_worst = Split(others.failing_with, others.total_with, *pair.split[2:])
    if without_worst.log_p > _CONFIRMED:
        return False
    within_others = list(clusters)
    within_others.remove(worst)
    holds_within = stratified_log_p(clusters) <= log(0.002) and stratified_log_p(within_others) < log(0.5)
    return holds_within or _as_whole_clusters(clusters, pair.split).log_p <= log(0.01)


def _as_whole_clusters(clusters: Iterable[Split], whole: Split) -> Split:
    """Counts each cluster once on each side, as failing if it fails about as often as the pair does."""
    high = whole.share_with / 2
    return pooled(
        Split(
            int(each.share_with >= high),
            int(each.total_with > 0),
            int(each.share_without >= high),
            int(each.total_without > 0),
        )
        for each in clusters
    )
