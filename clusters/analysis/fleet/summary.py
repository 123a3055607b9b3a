"""Reduces one DaemonSet's verdict to the little that the fleet's questions need."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from clusters.analysis.fleet.cohorts import RESTART_RATES, Cohort
from clusters.analysis.fleet.identity import Signature, main_image, main_position, signature_of
from clusters.analysis.fleet.images import UNKNOWN_VERSION, Image, parse_image
from clusters.analysis.fleet.sameness import CommonCause, causes_by_node, common_cause
from clusters.analysis.suspects import attributes_of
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


class _Surroundings(NamedTuple):
    """What all the DaemonSets of one reading share."""

    now: datetime
    # By node name.
    attributes: Mapping[str, tuple[str, ...]]
    sick_nodes: frozenset[str]
    # By the UID of the DaemonSet, then the pod's name.
    pods: Mapping[str, Mapping[str, Pod]]


def summarise(
    observation: Observation, verdicts: Sequence[DaemonSetVerdict], pools: Mapping[str, str]
) -> list[InstallSummary]:
    pods: dict[str, dict[str, Pod]] = defaultdict(dict)
    for pod in observation.pods:
        pods[pod.owner_uid][pod.name] = pod
    attributes = {node.name: attributes_of(node, pools.get(node.name, "")) for node in observation.nodes}
    around = _Surroundings(observation.cluster_time, attributes, _sick_nodes(verdicts), pods)
    has_nodes_and_pods = {"nodes", "pods"}.isdisjoint(observation.missing)
    return [
        InstallSummary(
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
    images: dict[tuple[object, ...], Image] = {}
    members: dict[str, list[_Member]] = defaultdict(list)
    digests: dict[str, str] = {}
    for name, node in verdict.nodes.items():
        pod = pods.get(node.pod)
        # A node that is down tells nothing. One whose pod was refused counts against the template.
        if node.state is State.NODE_DOWN or not (pod or node.state is State.MISSING):
            continue
        kind = (pod.images, pod.revision_hash) if pod else ()
        if kind not in images:
            image = images[kind] = running_image(verdict, pod)
            digests[image.version] = max(image.digest, digests.get(image.version, ""))
        members[images[kind].version].append(_Member(name, node, pod))
    causes = causes_by_node(verdict)
    for version, own in sorted(members.items()):
        dated = [(node.restarts, pod.created_at) for _, node, pod in own if pod and pod.created_at]
        yield VersionSummary(
            version,
            digests[version],
            _cohorts(own, causes, around),
            restarts=sum(restarts for restarts, _ in dated),
            pods=len(dated),
            born=sum(int(created_at.timestamp()) for _, created_at in dated),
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


def _cohorts(
    members: list[_Member], causes: Mapping[str, CommonCause], around: _Surroundings
) -> tuple[Cohort, ...]:
    alike = defaultdict(list)
    for member in members:
        alike[around.attributes[member.name]].append(member)
    return tuple(_cohort(values, own, causes, around) for values, own in sorted(alike.items()))


def _cohort(
    values: tuple[str, ...], members: list[_Member], causes: Mapping[str, CommonCause], around: _Surroundings
) -> Cohort:
    failing = [member.name for member in members if member.verdict.state in BROKEN_STATES]
    working = [member for member in members if _works(member.verdict)]
    rates = [_restart_rate(each, around.now) for each in working if each.verdict.restarts >= _FEWEST_RESTARTS]
    restarting = tuple(sum(rate >= level for rate in rates) for level in RESTART_RATES)
    commonest = Counter(causes[name] for name in failing if name in causes).most_common(1)
    cause = commonest[0][0] if commonest else CommonCause()
    return Cohort(
        values,
        working=len(working),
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
