"""Reduces one DaemonSet's verdict to the little that the fleet's questions need."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from clusters.analysis.fleet.cohorts import RESTART_RATES, Cohort
from clusters.analysis.fleet.identity import Signature, main_image, main_position, signature_of
from clusters.analysis.fleet.images import UNKNOWN_VERSION, Image, parse_image
from clusters.analysis.fleet.sameness import CommonCause, causes_by_node, common_cause
from clusters.analysis.suspects import attributes_by_node
from clusters.analysis.verdicts import DaemonSetVerdict, NodeVerdict
from clusters.analysis.vocabulary import BROKEN_STATES, State
from clusters.kube.observation import DaemonSet, Observation, Pod, Value

# Fewer restarts than this are no habit, however young the pod.
_FEWEST_RESTARTS = 3
# A pod's first hours would otherwise give it an enormous rate.
_SHORTEST_LIFE = timedelta(hours=6)
_DAY = timedelta(days=1)
_NO_IMAGE = Image("", UNKNOWN_VERSION, "")


class VersionSummary(Value, frozen=True):
    """Holds no age, so that it stays the same while nothing happens."""

    version: str
    digest: str
    cohorts: tuple[Cohort, ...]
    # Of the pods whose age is known: their restarts, their number, and the sum of their Unix times of birth.
    restarts: int
    pods: int
    born: int


class InstallSummary(Value, frozen=True):
    """One agent, as one DaemonSet of one cluster runs it."""

    subject: str
    signature: Signature
    # The version in its template.
    wanted: str
    versions: tuple[VersionSummary, ...]
    # False where the reading lacks its nodes or pods.
    is_seen: bool
    # Its worst cause, if it has one.
    cause: CommonCause


class _Member(NamedTuple):
    name: str
    verdict: NodeVerdict
    pod: Pod | None


@dataclass(slots=True)
class _Run:
    """One version, on the nodes of one DaemonSet."""

    digest: str = ""
    # Of the pods whose age is known.
    restarts: int = 0
    births: list[datetime] = field(default_factory=list)
    # The names of the nodes where it simply works. They are nearly all, and are only counted.
    untroubled: list[str] = field(default_factory=list)
    others: list[_Member] = field(default_factory=list)


class _Surroundings(NamedTuple):
    """What all the DaemonSets of one reading share."""

    now: datetime
    # By node name.
    attributes: Mapping[str, tuple[str, ...]]
    sick_nodes: frozenset[str]
    # By the UID of the DaemonSet, then the pod's name.
    pods: Mapping[str, Mapping[str, Pod]]


def summarise(
    observation: Observation,
    verdicts: Sequence[DaemonSetVerdict],
    pools: Mapping[str, str],
    known: Mapping[str, InstallSummary] = {},
    attributes: Mapping[str, tuple[str, ...]] | None = None,
) -> list[InstallSummary]:
    """A caller may have worked out the nodes' `attributes`, and some summaries: `known` is by UID."""
    pods: dict[str, dict[str, Pod]] = defaultdict(dict)
    for pod in observation.pods:
        if pod.owner_uid not in known:
            pods[pod.owner_uid][pod.name] = pod
    attributes = attributes or attributes_by_node(observation.nodes, pools)
    around = _Surroundings(observation.cluster_time, attributes, _sick_nodes(verdicts), pods)
    has_nodes_and_pods = {"nodes", "pods"}.isdisjoint(observation.missing)
    return [
        known.get(verdict.daemonset.uid)
        or InstallSummary(
            verdict.daemonset.subject,
            signature_of(verdict.daemonset),
            main_image(verdict.daemonset).version if verdict.daemonset.images else UNKNOWN_VERSION,
            tuple(_versions(verdict, around)),
            is_seen=has_nodes_and_pods and bool(verdict.nodes or not observation.nodes),
            cause=next(
                (common_cause(each) for each in verdict.causes if not each.is_intermittent), CommonCause()
            ),
        )
        for verdict in verdicts
    ]


def _sick_nodes(verdicts: Sequence[DaemonSetVerdict]) -> frozenset[str]:
    """Where a failing agent has two or more others failing beside it, and they are most of the others."""
    broken = Counter(
        name
        for verdict in verdicts
        if verdict.causes
        for name, node in verdict.nodes.items()
        if node.state in BROKEN_STATES
    )

    def agents_on(name: str) -> int:
        return sum(verdict.nodes[name].desired for verdict in verdicts if name in verdict.nodes)

    return frozenset(
        name for name, number in broken.items() if number > 2 and (number - 1) * 2 > agents_on(name) - 1
    )


def _versions(verdict: DaemonSetVerdict, around: _Surroundings) -> Iterator[VersionSummary]:
    pods = around.pods.get(verdict.daemonset.uid, {})
    runs: dict[str, _Run] = defaultdict(_Run)
    run_of: dict[tuple[object, ...], _Run] = {}
    down, missing, ready = State.NODE_DOWN, State.MISSING, State.READY
    for name, node in verdict.nodes.items():
        pod = pods.get(node.pod)
        # A node that is down tells nothing. One whose pod was refused counts against the template.
        if node.state is down or not (pod or node.state is missing):
            continue
        kind = (pod.images, pod.revision_hash) if pod else ()
        if (run := run_of.get(kind)) is None:
            image = running_image(verdict, pod)
            run = run_of[kind] = runs[image.version]
            run.digest = max(image.digest, run.digest)
        if pod and pod.created_at:
            run.restarts += node.restarts
            run.births.append(pod.created_at)
        if node.state is ready and node.covered and node.restarts < _FEWEST_RESTARTS:
            run.untroubled.append(name)
        else:
            run.others.append(_Member(name, node, pod))
    causes = causes_by_node(verdict)
    for version, run in sorted(runs.items()):
        born = sum(map(int, map(datetime.timestamp, run.births)))
        yield VersionSummary(
            version, run.digest, _cohorts(run, causes, around), run.restarts, len(run.births), born
        )


def running_image(verdict: DaemonSetVerdict, pod: Pod | None) -> Image:
    """The main container's image in this pod, or in the template if there is no pod."""
    daemonset = verdict.daemonset
    of_revision = {revision.hash: revision.images for revision in verdict.revisions}
    of_revision.setdefault(verdict.revision_hash, daemonset.images)
    if pod is None:
        return _main_of(daemonset.images, daemonset)
    written = _main_of(of_revision.get(pod.revision_hash, ()), daemonset)
    if not pod.images:
        return written
    running = _main_of(pod.images, daemonset)
    # A webhook that pins images to their digests drops the tag, which the pod's revision still has.
    if running.digest and not running.tag and running.name == written.name and not written.digest:
        return running._replace(tag=written.tag)
    return running


def _main_of(references: Sequence[str], daemonset: DaemonSet) -> Image:
    if not references or not daemonset.images:
        return _NO_IMAGE
    candidates = [parse_image(reference) for reference in references]
    # An older revision may order its containers otherwise, and a webhook may add one in front.
    likeliest = candidates[min(main_position(daemonset), len(candidates) - 1)]
    name = main_image(daemonset).name
    return next((each for each in (likeliest, *candidates) if each.name == name), likeliest)


def _cohorts(run: _Run, causes: Mapping[str, CommonCause], around: _Surroundings) -> tuple[Cohort, ...]:
    untroubled = Counter(map(around.attributes.__getitem__, run.untroubled))
    alike = defaultdict(list)
    for member in run.others:
        alike[around.attributes[member.name]].append(member)
    kinds = sorted(untroubled.keys() | alike.keys())
    return tuple(_cohort(values, untroubled[values], alike[values], causes, around) for values in kinds)


def _cohort(
    values: tuple[str, ...],
    untroubled: int,
    members: list[_Member],
    causes: Mapping[str, CommonCause],
    around: _Surroundings,
) -> Cohort:
    failing = [member.name for member in members if member.verdict.state in BROKEN_STATES]
    working = [member for member in members if _works(member.verdict)]
    rates = [_restart_rate(each, around.now) for each in working if each.verdict.restarts >= _FEWEST_RESTARTS]
    restarting = tuple(sum(rate >= level for rate in rates) for level in RESTART_RATES)
    commonest = Counter(causes[name] for name in failing if name in causes).most_common(1)
    cause = commonest[0][0] if commonest else CommonCause()
    return Cohort(
        values,
        working=untroubled + len(working),
        failing=len(failing),
        starting=len(members) - len(working) - len(failing),
        on_sick_nodes=len(around.sick_nodes.intersection(failing)),
        restarting=restarting if any(restarting) else (),
        cause_key=cause.key,
        cause=cause.words,
    )


def _works(verdict: NodeVerdict) -> bool:
    # During a surge, the old pod covers a node whose new pod is still starting.
    return verdict.covered and verdict.state not in BROKEN_STATES and verdict.state is not State.STARTING


def _restart_rate(member: _Member, now: datetime) -> float:
    if member.pod is None or member.pod.created_at is None:
        return 0
    return member.verdict.restarts / (max(now - member.pod.created_at, _SHORTEST_LIFE) / _DAY)
