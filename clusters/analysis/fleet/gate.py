"""Is one version of an agent doing worse than the others?"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from math import log
from typing import NamedTuple

from clusters.analysis.fleet.cohorts import POSITIONS, RESTART_RATES, Cohort, Sighting, attributes_in
from clusters.analysis.fleet.exact import Split, pooled, stratified_log_p
from clusters.analysis.fleet.pairs import FEWEST_FAILING, describe_attribute
from clusters.analysis.fleet.sameness import CommonCause, shared_cause
from clusters.analysis.wording import count

# The fewest nodes on which a version can pass, and the fewest to compare it with.
FEWEST_NODES = 10
FEWEST_OTHERS = 5
# The chances of blocking a harmless version, which each test is allowed.
_OVERALL = log(0.008)
_ON_ONE_ATTRIBUTE = log(0.004)
_FOR_RESTARTS = log(0.001)
# Where the others never fail, this many failures are judged as if this many more nodes had worked.
_MANY_FAILING = 5
_BENEFIT_OF_DOUBT = 100
# Short of proof, either of these keeps a version from passing.
_SUSPICIOUS = log(0.1)
_SUSPICIOUS_SHARE = 0.05
_THROUGHOUT = 0.6
_CLUSTER = "cluster"
# Failures on one of these, in one cluster, cannot be told from that cluster being broken.
_COME_WITH_THE_CLUSTER = ("pool", "zone", "kubeletVersion")

Place = tuple[str, str]


class Outcome(StrEnum):
    PASS = "pass"
    WORSE = "worse"
    TOO_LITTLE_EVIDENCE = "too-little-evidence"


class Decision(NamedTuple):
    outcome: Outcome
    sentence: str
    # The version's failing nodes against the others'.
    split: Split


class _Group(NamedTuple):
    """A cohort, as one test counts it."""

    cluster: int
    values: tuple[str, ...]
    # A Split's four numbers. A large fleet has 20,000 groups, and plain tuples are quicker to make.
    counts: tuple[int, int, int, int]

    @property
    def places(self) -> tuple[Place, ...]:
        return (_CLUSTER, str(self.cluster)), *attributes_in(self.values)


def decide(
    subject: str, own: Sequence[Sighting], others: Sequence[Sighting], fewest_nodes: int = FEWEST_NODES
) -> Decision:
    """`subject` names the agent and the version. Remembered nodes can block it, but never pass it."""
    groups = _groups(own, others, _failing, _failing)
    whole = _total(groups)
    clusters = len({each.cluster for each in own if each.cohort.judged})
    figures = (
        f"fails on {whole.failing_with:,} of {count(whole.total_with, 'node')} "
        f"in {count(clusters, 'cluster')}, "
        f"against {whole.failing_without:,} of {whole.total_without:,} for other versions"
    )
    if reason := _why_worse(own, others, groups, figures):
        if _may_be_one_cluster(own, others):
            doubt = "one cluster accounts for that, and no other version has been seen there"
            sentence = f"Too little evidence on {subject}: it {figures}, but {doubt}."
            return Decision(Outcome.TOO_LITTLE_EVIDENCE, sentence + _shared_cause(own), whole)
        return Decision(Outcome.WORSE, f"{subject} is worse: it {reason}.{_shared_cause(own)}", whole)
    if reason := _why_unsure(own, others, groups, figures, fewest_nodes):
        return Decision(Outcome.TOO_LITTLE_EVIDENCE, f"Too little evidence on {subject}: {reason}.", whole)
    sentence = f"{subject} is doing no worse: it {figures}."
    if whole.share_with > whole.share_without:
        sentence += " Among like nodes, the difference is within chance."
    return Decision(Outcome.PASS, sentence, whole)


def without_bad_versions(sightings: Sequence[Sighting]) -> list[Sighting]:
    """A version that did worse than the rest, in clusters where they ran too, is no standard to meet."""
    by_version = defaultdict(list)
    for each in sightings:
        by_version[each.version].append(each)
    splits = {version: pooled(Split(*_failing(e.cohort)) for e in own) for version, own in by_version.items()}
    kept: list[Sighting] = []
    # The best comes first, so that two bad versions cannot vouch for each other.
    for version in sorted(splits, key=lambda version: (splits[version].share_with, version)):
        own = by_version[version]
        struck = {each.cluster for each in own if each.cohort.failing}
        is_comparable = any(each.cluster in struck and each.cohort.judged for each in kept)
        is_suspect = is_comparable and splits[version].failing_with >= FEWEST_FAILING
        if not (is_suspect and decide("", own, kept).outcome is Outcome.WORSE):
            kept += own
    return kept


def _why_worse(
    own: Sequence[Sighting], others: Sequence[Sighting], groups: list[_Group], figures: str
) -> str:
    if not any(each.cohort.judged for each in others):
        return ""
    if any(each.cohort.on_sick_nodes for each in own):
        groups = _groups(own, others, _failing_alone, _failing)
    strata = _like_with_like(groups)
    if _fails_more(_totals(strata)):
        return f"{figures}{_on_one_attribute(strata[-1], ', and ') or _in_the_rest(strata)}"
    if where := _on_one_attribute(strata[-1], ""):
        return where
    for rate, splits in _restart_splits(own, others):
        whole = pooled(splits)
        if whole.failing_with >= FEWEST_FAILING and stratified_log_p(splits) <= _FOR_RESTARTS:
            return _describe_restarts(rate, whole)
    return ""


def _may_be_one_cluster(own: Sequence[Sighting], others: Sequence[Sighting]) -> bool:
    """True if it fails throughout a cluster with no other version, and works on like nodes elsewhere."""
    failing: Counter[int] = Counter()
    judged: Counter[int] = Counter()
    for each in own:
        failing[each.cluster] += each.cohort.failing
        judged[each.cluster] += each.cohort.judged
    (worst, _), *rest = failing.most_common()
    if any(number >= max(judged[cluster] * _THROUGHOUT, FEWEST_FAILING) for cluster, number in rest):
        return False
    there = [each.cohort for each in own if each.cluster == worst]
    elsewhere = [each for each in own if each.cluster != worst]
    if not failing[worst] or failing[worst] < judged[worst] * _THROUGHOUT:
        return False
    if any(each.cluster == worst and each.cohort.judged for each in others):
        return False
    working = [each.cohort for each in elsewhere if each.cohort.working]
    shared = set.intersection(*(set(attributes_in(each.values)) for each in there if each.failing))
    telling = {place for place in shared if place[0] not in _COME_WITH_THE_CLUSTER}
    unproven = telling.difference(*(attributes_in(cohort.values) for cohort in working))
    if unproven or sum(cohort.working for cohort in working) < FEWEST_NODES:
        return False
    return not _why_worse(elsewhere, others, _groups(elsewhere, others, _failing, _failing), "")


def _why_unsure(
    own: Sequence[Sighting], others: Sequence[Sighting], groups: list[_Group], figures: str, fewest_nodes: int
) -> str:
    whole = _total(groups)
    running = sum(each.cohort.judged for each in own if each.is_current)
    if running < fewest_nodes:
        failing = f", and it has failed on {whole.failing_with:,}" if whole.failing_with else ""
        return (
            f"it can now be judged on {count(running, 'node')}, where a pass needs {fewest_nodes:,}{failing}"
        )
    if whole.total_without < min(FEWEST_OTHERS, fewest_nodes):
        return f"it {figures}, which is too few to compare with"
    if whole.share_with > 0.5:
        return f"it {figures}, so it works on too few to judge"
    strata = _totals(_like_with_like(groups))
    if _is_suspicious(strata):
        sick = sum(each.cohort.on_sick_nodes for each in own)
        doubt = f"other agents fail on {sick:,} of those nodes too" if sick else "that could be chance"
        return f"it {figures}, but {doubt}"
    for rate, splits in _restart_splits(own, others):
        if pooled(splits).failing_with > 1 and _is_suspicious(splits):
            return f"it {_describe_restarts(rate, pooled(splits))}, but that could be chance"
    return ""


def _failing(cohort: Cohort) -> tuple[int, int]:
    return cohort.failing, cohort.judged


def _failing_alone(cohort: Cohort) -> tuple[int, int]:
    """Leaves out the nodes where most agents fail, which say more about the node than the version."""
    return cohort.failing - cohort.on_sick_nodes, cohort.judged - cohort.on_sick_nodes


def _restarting(level: int) -> Callable[[Cohort], tuple[int, int]]:
    return lambda cohort: (cohort.restarting[level] if cohort.restarting else 0, cohort.working)


def _groups(
    own: Iterable[Sighting],
    others: Iterable[Sighting],
    count_own: Callable[[Cohort], tuple[int, int]],
    count_others: Callable[[Cohort], tuple[int, int]],
) -> list[_Group]:
    groups = [_Group(each.cluster, each.cohort.values, (*count_own(each.cohort), 0, 0)) for each in own]
    groups += [
        _Group(each.cluster, each.cohort.values, (0, 0, *count_others(each.cohort))) for each in others
    ]
    return [group for group in groups if any(group.counts)]


def _total(groups: Iterable[_Group]) -> Split:
    return pooled([group.counts for group in groups])


def _by_cluster(groups: Iterable[_Group]) -> dict[Place, Split]:
    members = defaultdict(list)
    for group in groups:
        members[group.cluster].append(group)
    return {(_CLUSTER, str(cluster)): _total(own) for cluster, own in members.items()}


def _by_attribute(groups: Iterable[_Group]) -> dict[Place, Split]:
    alike = defaultdict(list)
    for group in groups:
        alike[group.values].append(group)
    splits = defaultdict(list)
    for values, own in alike.items():
        total = _total(own)
        for place in attributes_in(values):
            splits[place].append(total)
    return {place: pooled(own) for place, own in splits.items()}


def _like_with_like(groups: list[_Group]) -> list[list[_Group]]:
    """Sets apart each cluster or attribute where every version does badly. The last stratum is the rest."""
    strata: list[list[_Group]] = []
    while places := _bad_for_all(groups):
        # The worst, and with it every bad cluster if it is one: clusters do not overlap.
        chosen = (
            [place for place in places if place[0] == _CLUSTER] if places[0][0] == _CLUSTER else places[:1]
        )
        apart = defaultdict(list)
        wanted = set(chosen)
        for group in groups:
            apart[next((place for place in group.places if place in wanted), None)].append(group)
        groups = apart.pop(None, [])
        strata.extend(apart.values())
    return [*strata, groups]


def _bad_for_all(groups: list[_Group]) -> list[Place]:
    """Worst first."""
    whole = _total(groups)
    if not whole.failing_without:
        return []
    surprise = {}
    for place, inside in (_by_cluster(groups) | _by_attribute(groups)).items():
        if inside.failing_without and inside.share_without * 3 >= inside.share_with:
            outside = whole.minus(inside)
            surprise[place] = Split(inside.failing, inside.total, outside.failing, outside.total).log_p
    return sorted((place for place in surprise if surprise[place] <= log(0.01)), key=surprise.__getitem__)


def _totals(strata: Iterable[list[_Group]]) -> list[Split]:
    return [_total(stratum) for stratum in strata]


def _fails_more(strata: list[Split]) -> bool:
    if pooled(strata).failing_with < FEWEST_FAILING:
        return False
    if stratified_log_p(strata) <= _OVERALL:
        return True
    # Late in a rollout, too few nodes are left on other versions for the test above ever to pass.
    rest = strata[-1]
    if rest.failing_without or rest.failing_with < _MANY_FAILING or not rest.total_without:
        return False
    return rest._replace(total_without=rest.total_without + _BENEFIT_OF_DOUBT).log_p <= log(0.04)


def _on_one_attribute(groups: list[_Group], prefix: str) -> str:
    """A version that fails on one kernel can be lost among the many nodes where it works."""
    whole = _total(groups)
    if whole.failing_with < FEWEST_FAILING:
        return ""
    places = _by_attribute(groups)
    tried = {place: split for place, split in places.items() if split.total_with >= FEWEST_FAILING}
    surprise = {}
    for place, inside in tried.items():
        if inside.failing_with >= FEWEST_FAILING and inside.share_with > inside.share_without * 3:
            failing, total = inside.failing_with, inside.total_with
            surprise[place] = Split(failing, total, whole.failing - failing, whole.total - total).log_p
    best = min(surprise, key=lambda place: (surprise[place], POSITIONS[place[0]]), default=None)
    if best is None or surprise[best] > _ON_ONE_ATTRIBUTE - log(len(tried)):
        return ""
    inside = tried[best]
    if inside.total_with == whole.total_with and prefix:
        return ""
    there = f"{inside.failing_with:,} of {count(inside.total_with, 'node')} with {describe_attribute(*best)}"
    against = f"other versions fail on {inside.failing_without:,} of {inside.total_without:,}"
    return f"{prefix}fails on {there}, where {against if inside.total_without else 'no other version runs'}"


def _in_the_rest(strata: list[list[_Group]]) -> str:
    """The totals alone can seem to say the opposite."""
    rest = _total(strata[-1])
    if len(strata) == 1 or rest.share_with <= rest.share_without:
        return ""
    return (
        f", and apart from where those fail too, on {rest.failing_with:,} of {rest.total_with:,} "
        f"against {rest.failing_without:,} of {rest.total_without:,}"
    )


def _restart_splits(own: Sequence[Sighting], others: Sequence[Sighting]) -> list[tuple[float, list[Split]]]:
    """Young pods have noisy rates, so each rate is set against a quarter of it for the other versions."""
    return [
        (rate, _totals(_like_with_like(_groups(own, others, _restarting(level), _restarting(level - 1)))))
        for level, rate in reversed(list(enumerate(RESTART_RATES)))
        if level and any(each.cohort.restarting and each.cohort.restarting[level] for each in own)
    ]


def _describe_restarts(rate: float, split: Split) -> str:
    often = "daily" if rate == 1 else f"{rate:g} times a day"
    return (
        f"restarts {often} or more on {split.failing_with:,} of {count(split.total_with, 'working node')}, "
        f"while other versions reach a quarter of that "
        f"on {split.failing_without:,} of {split.total_without:,}"
    )


def _is_suspicious(strata: list[Split]) -> bool:
    excess = sum(each.failing_with - each.total_with * each.share_without for each in strata)
    rest = strata[-1]
    return (
        stratified_log_p(strata) <= _SUSPICIOUS
        or excess >= pooled(strata).total_with * _SUSPICIOUS_SHARE > 0
        or (rest.failing_with >= _MANY_FAILING and not rest.failing_without)
    )


def _shared_cause(own: Iterable[Sighting]) -> str:
    cohorts = (each.cohort for each in own if each.cohort.failing)
    cause = shared_cause((CommonCause(each.cause_key, each.cause), each.failing) for each in cohorts)
    return cause.words and f" {cause.words}"
