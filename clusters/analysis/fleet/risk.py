"""Whether a cluster is in the way of a bad pair that is known from elsewhere."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from clusters.analysis.fleet.cohorts import POSITIONS, Cohort
from clusters.analysis.fleet.identity import main_image, signature_of
from clusters.analysis.fleet.images import is_newer, numbers_in
from clusters.analysis.fleet.pairs import describe_attribute
from clusters.analysis.fleet.summary import summarise
from clusters.analysis.index import ClusterIndex
from clusters.analysis.placement import Placer
from clusters.analysis.policy import KnownPair
from clusters.analysis.suspects import attributes_of
from clusters.analysis.verdicts import DaemonSetVerdict, Finding
from clusters.analysis.vocabulary import BROKEN_STATES, Code, Severity, SubjectKind
from clusters.analysis.wording import agree, count, listing
from clusters.kube.observation import DaemonSet, Observation
from clusters.kube.pool_names import pool_of

# What a pool's upgrade changes. Its zones and instance types are mixed for good.
UPGRADED = ("kernelVersion", "osImage", "containerRuntimeVersion", "kubeletVersion")


class Risk(NamedTuple):
    reason: str
    # Whether it is on its way to the pair, and not merely one step from it.
    is_moving: bool
    # The attributes of the nodes that are next.
    kinds: frozenset[tuple[str, ...]]


def risk_of(pair: KnownPair, wanted: str, running: Iterable[tuple[str, Cohort]]) -> Risk | None:
    """For one DaemonSet, from the version in its template and each cohort with the version that it runs."""
    running = list(running)
    where = describe_attribute(pair.attribute, pair.value)
    with_value = [(version, each) for version, each in running if each.value_of(pair.attribute) == pair.value]
    not_yet = [(version, each) for version, each in with_value if version not in pair.versions]
    if wanted in pair.versions:
        if not_yet:
            nodes = count(sum(cohort.nodes for _, cohort in not_yet), "node")
            reason = f"It is rolling out {pair.version}, which has yet to reach {nodes} with {where}."
            return Risk(reason, True, frozenset(cohort.values for _, cohort in not_yet))
        return _pool_risk(pair, [cohort for _, cohort in running])
    older = [(version, each) for version, each in not_yet if not is_newer(version, pair.version)]
    if not older or is_newer(wanted, pair.version):
        return None
    versions = listing(sorted({version for version, _ in older}))
    nodes = count(sum(cohort.nodes for _, cohort in older), "node")
    reason = f"It runs {versions} on {nodes} with {where}, where {pair.version} has failed."
    return Risk(reason, False, frozenset(cohort.values for _, cohort in older))


def _pool_risk(pair: KnownPair, cohorts: Sequence[Cohort]) -> Risk | None:
    if pair.attribute not in UPGRADED:
        return None
    arrived = {each.value_of("pool") for each in cohorts if each.value_of(pair.attribute) == pair.value}
    behind = [
        each
        for each in cohorts
        if each.value_of("pool") in arrived - {""} and _precedes(each.value_of(pair.attribute), pair.value)
    ]
    if not behind:
        return None
    pools = sorted({each.value_of("pool") for each in behind})
    reason = (
        f"It runs {pair.version}, and {agree(len(pools), 'pool', 'pools')} {listing(pools)} "
        f"{agree(len(pools), 'is', 'are')} moving to {describe_attribute(pair.attribute, pair.value)}, "
        f"with {count(sum(each.nodes for each in behind), 'node')} to go."
    )
    return Risk(reason, True, frozenset(each.values for each in behind))


def _precedes(value: str, other: str) -> bool:
    return bool(value) and numbers_in(value) < numbers_in(other)


def pair_findings(all_verdicts: Sequence[DaemonSetVerdict], index: ClusterIndex) -> Iterator[Finding]:
    """Their words name no other cluster, and count nothing there: the reader may see only this one."""
    pairs, observation = index.policy.pairs, index.observation
    subjects = {subject for pair in pairs for subject in pair.subjects}
    verdicts = {each.daemonset.subject: each for each in all_verdicts if each.daemonset.subject in subjects}
    if not verdicts:
        return
    for summary in summarise(observation, list(verdicts.values()), index.pools):
        running = [(each.version, cohort) for each in summary.versions for cohort in each.cohorts]
        own = (pair for pair in pairs if summary.subject in pair.subjects)
        risks = ((pair, risk_of(pair, summary.wanted, running)) for pair in own)
        ahead = [(pair, risk) for pair, risk in risks if risk and risk.is_moving]
        if not ahead:
            continue
        kinds = {kind for _, risk in ahead for kind in risk.kinds}
        states = verdicts[summary.subject].nodes
        nodes = sorted(
            node.name
            for node in observation.nodes
            if attributes_of(node, index.pools.get(node.name, "")) in kinds
            and states[node.name].pod
            and states[node.name].state not in BROKEN_STATES
        )
        message = " ".join(f"{known_to_fail(pair)} {risk.reason}" for pair, risk in ahead)
        first = ahead[0][0]
        fix = (
            f"Keep {first.version} off nodes with {describe_attribute(first.attribute, first.value)}: hold "
            f"the rollout or the pool's upgrade, or move {summary.subject} to another version. "
            "The agent's page has the evidence."
        )
        yield Finding(
            Code.BAD_PAIR_AHEAD,
            Severity.WARNING,
            SubjectKind.DAEMONSET,
            summary.subject,
            message,
            fix,
            tuple(nodes),
        )


def known_to_fail(pair: KnownPair) -> str:
    """It gives no counts, so it claims only what holds of every pair: most such nodes may still work."""
    where = describe_attribute(pair.attribute, pair.value)
    return f"Across the fleet, version {pair.version} fails far more often on {where} than elsewhere."


def pair_warnings(before: Observation, after: Observation, pairs: Sequence[KnownPair]) -> list[str]:
    """For a preview: the bad pairs that a change would put on more nodes than have them now."""
    warnings = []
    for pair in pairs:
        already = _exposed(before, pair)
        for subject, nodes in _exposed(after, pair).items():
            if nodes > already[subject]:
                warnings.append(
                    f"{subject}: {known_to_fail(pair)} It would run on {count(nodes, 'such node')}."
                )
    return warnings


def _exposed(observation: Observation, pair: KnownPair) -> Counter[str]:
    """By DaemonSet, the nodes that its template would give the pair."""
    position = POSITIONS[pair.attribute]
    nodes = [n for n in observation.nodes if attributes_of(n, pool_of(n, "") or "")[position] == pair.value]
    exposed: Counter[str] = Counter()
    for daemonset in observation.daemonsets:
        if _has_version(daemonset, pair):
            placer = Placer(daemonset.scheduling)
            exposed[daemonset.subject] = sum(placer(node).desired for node in nodes)
    return exposed


def _has_version(daemonset: DaemonSet, pair: KnownPair) -> bool:
    is_agent = daemonset.subject in pair.subjects or signature_of(daemonset).software in pair.software
    return is_agent and main_image(daemonset).version in pair.versions
