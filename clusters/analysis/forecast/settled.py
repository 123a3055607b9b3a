"""The cluster once a change has settled, and the findings that it would open there."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from clusters.analysis.assessment import assess
from clusters.analysis.fleet.risk import pair_warnings
from clusters.analysis.forecast.empty_nodes import TooSmall
from clusters.analysis.forecast.hazards import LostCoverage, name_pools, stall_of, trouble_of
from clusters.analysis.forecast.moves import Fate, Mover
from clusters.analysis.forecast.room import surges
from clusters.analysis.index import LONG_AGO, latest
from clusters.analysis.placement import place
from clusters.analysis.policy import Policy
from clusters.analysis.taints import is_reservation
from clusters.analysis.verdicts import Finding
from clusters.analysis.vocabulary import Code, Severity, SubjectKind
from clusters.analysis.wording import count, listing
from clusters.kube.observation import DaemonSet, Node, Observation, Pod, Taint

_MAKE_ROOM = "Lower its requests, give it a PriorityClass that can preempt, or make room on those nodes."
_FREE_PORT = "Give it another hostPort, or keep one of the two pods off those nodes."
_WIDEN = "Keep it to the nodes that this selector allows, or change the selector."
_ADMIT = "Change the template, or what its namespace and the cluster admit, before this is applied."
_SEVERITIES = list(Severity)

# By code and subject.
_Findings = dict[tuple[Code, str], Finding]


def settled_pods(mover: Mover, fates: Sequence[Fate]) -> list[Pod]:
    """Fresh pods that find room are taken to work, and pods that are left alone to go on as they are."""
    gone: dict[str, set[str]] = {}
    made = []
    for fate in fates:
        blocked = {*fate.effect.no_room, *fate.effect.refused}
        # A preempted pod is made again, though nothing else about its DaemonSet changes.
        fresh = fate.fresh | (blocked - fate.deferred)
        if surges(fate):
            fresh -= blocked & fate.replacing
        gone[fate.daemonset.uid] = fate.removed | fresh
        pod = _fresh_pod(fate.daemonset, mover)
        pending = replace(pod, bound=False, phase="Pending", ready=False, unscheduled_reason="Unschedulable")
        for name in fresh.difference(fate.effect.refused):
            model = pending if name in blocked else pod
            made.append(replace(model, uid=f"{pod.uid}/{name}", node_name=name))
    left = mover.nodes.keys() - mover.after.replaced_nodes
    kept = [
        pod
        for pod in mover.before.pods
        if pod.node_name in left and pod.node_name not in gone.get(pod.owner_uid, ())
    ]
    return [*kept, *made]


def _current_hash(daemonset: DaemonSet, before: Observation) -> str:
    """Fresh pods must not look outdated beside those that stay, or a stall would be foreseen."""
    if revisions := [each for each in before.revisions if each.owner_uid == daemonset.uid]:
        return max(revisions, key=lambda each: each.number).hash
    if daemonset.template_generation:
        return ""
    pods = (pod for pod in before.pods if pod.owner_uid == daemonset.uid)
    newest = max(pods, key=lambda pod: (latest(pod.created_at), pod.name), default=None)
    return newest.revision_hash if newest else ""


def _fresh_pod(daemonset: DaemonSet, mover: Mover) -> Pod:
    return Pod(
        uid=daemonset.uid,
        name=f"{daemonset.name}-new",
        owner_uid=daemonset.uid,
        node_name="",
        created_at=LONG_AGO,
        revision_hash=_current_hash(daemonset, mover.before),
        template_generation=daemonset.template_generation,
        ready=True,
        ready_changed_at=LONG_AGO,
        claim=mover.admission.claim(daemonset),
    )


def findings_opened(
    mover: Mover,
    fates: Sequence[Fate],
    pods: Sequence[Pod],
    lost: Sequence[LostCoverage],
    cramped: Sequence[TooSmall],
    policy: Policy,
) -> tuple[Finding, ...]:
    """Worst first. A finding that is open already counts if it would spread or grow more severe."""
    touched = [fate for fate in fates if fate.effect.is_felt or fate.has_new_template or fate.is_deleted]
    required = {subject for agent in policy.required for subject in agent.daemonsets}
    was, becomes = _before_and_after(mover, fates, pods, policy)
    opened = {key: finding for key, finding in becomes.items() if _is_news(finding, was.get(key))}
    for fate in touched:
        for finding in _foreseen(fate, mover, fate.daemonset.subject in required):
            key = (finding.code, finding.subject)
            # The settled pods give the severity. Only the preview knows why they are as they are.
            if key in opened:
                opened[key] = replace(finding, severity=opened[key].severity)
            elif key not in was or set(finding.nodes) - set(was[key].nodes):
                opened[key] = finding
    for finding in _bad_pairs(mover, policy):
        opened.setdefault((finding.code, finding.subject), finding)
    for finding in (*_on_new_nodes(touched, lost, mover), *_without_room(cramped, required)):
        opened.setdefault((finding.code, finding.subject), finding)
    return tuple(sorted(opened.values(), key=lambda each: (_SEVERITIES.index(each.severity), each.subject)))


def _before_and_after(
    mover: Mover, fates: Sequence[Fate], pods: Sequence[Pod], policy: Policy
) -> tuple[_Findings, _Findings]:
    """Judging is the dearest step, so it leaves out the agents whose pods end up just where they are."""
    moved = [fate for fate in fates if fate.effect.is_felt or fate.old is None or fate.is_deleted]
    subjects = {fate.daemonset.subject for fate in moved}
    if not (subjects or mover.changed_pairs):
        return {}, {}
    required = [
        each for each in policy.required if mover.changed_pairs or subjects.intersection(each.daemonsets)
    ]
    subjects.update(subject for agent in required for subject in agent.daemonsets)
    # The pools' specs are about to change too, so drift from them means nothing.
    policy = replace(policy, required=tuple(required), pools=(), pairs=())
    settled = replace(mover.after.cluster, pods=tuple(pods))
    return _findings(mover.before, subjects, policy), _findings(settled, subjects, policy)


def _bad_pairs(mover: Mover, policy: Policy) -> Iterator[Finding]:
    fix = "Use another version, or keep this one off those nodes. The agent's page has the evidence."
    for warning in pair_warnings(mover.before, mover.after.cluster, policy.pairs):
        subject, _, message = warning.partition(": ")
        yield Finding(Code.BAD_PAIR_AHEAD, Severity.WARNING, SubjectKind.DAEMONSET, subject, message, fix)


def _findings(cluster: Observation, subjects: set[str], policy: Policy) -> _Findings:
    daemonsets = tuple(each for each in cluster.daemonsets if each.subject in subjects)
    uids = {each.uid for each in daemonsets}
    pods = tuple(pod for pod in cluster.pods if pod.owner_uid in uids)
    findings = assess(replace(cluster, daemonsets=daemonsets, pods=pods), policy).findings
    return {(each.code, each.subject): each for each in findings if each.code is not Code.POOL_DRIFT}


def _is_news(finding: Finding, earlier: Finding | None) -> bool:
    if earlier is None or set(finding.nodes) - set(earlier.nodes):
        return True
    return _SEVERITIES.index(finding.severity) < _SEVERITIES.index(earlier.severity)


def _foreseen(fate: Fate, mover: Mover, is_required: bool) -> Iterator[Finding]:
    """What shows only on the way to the settled cluster, or after it."""
    effect = fate.effect
    severity = Severity.CRITICAL if is_required else Severity.WARNING
    fix = _ADMIT if effect.refused else _way_in(effect.why_no_room)

    def finding(code: Code, severity: Severity, message: str, fix: str, nodes: Iterable[str]) -> Finding:
        return Finding(
            code, severity, SubjectKind.DAEMONSET, effect.subject, message, fix, tuple(sorted(nodes))
        )

    blocked = {*effect.refused, *effect.no_room}
    if blocked - (fate.replacing if surges(fate) else set()):
        yield finding(Code.DAEMONSET_DEGRADED, severity, trouble_of(fate), fix, blocked)
    if stall := stall_of(fate, mover):
        if not blocked.intersection(stall.nodes):
            fix = "Repair or remove the nodes that are down, or raise maxUnavailable."
        elif surges(fate) and not effect.refused:
            fix = "Roll out with maxUnavailable in place of maxSurge, or make room for two pods on each node."
        yield finding(Code.ROLLOUT_STALLED, severity, stall.summary, fix, stall.nodes)
    if fate.has_new_template and fate.deferred:
        message = f"Under OnDelete, {count(len(fate.deferred), 'old pod')} will wait to be deleted."
        fix = "Delete the old pods one at a time when it is safe."
        yield finding(Code.AWAITING_RESTART, Severity.INFO, message, fix, fate.deferred)


def _way_in(obstacle: str) -> str:
    if "hostPort" in obstacle:
        return _FREE_PORT
    return _WIDEN if "node selector" in obstacle else _MAKE_ROOM


def _on_new_nodes(fates: Sequence[Fate], lost: Sequence[LostCoverage], mover: Mover) -> Iterator[Finding]:
    """These open as soon as a pool makes a node."""
    for agent, _, pools in lost:
        if pools:
            message = f"It will not run on new nodes of {name_pools(pools)}."
            fix = (
                f"Let {' or '.join(agent.daemonsets)} run on those nodes. If this is intended, add a waiver."
            )
            code = Code.REQUIRED_AGENT_MISSING
            yield Finding(code, Severity.CRITICAL, SubjectKind.REQUIREMENT, agent.name, message, fix)
    made = {each.pool: each.after for each in mover.after.new_nodes}
    for fate in fates:
        effect = fate.effect
        # Stranded pods have a finding of their own, for the same taints.
        if fate.is_deleted or effect.stranded:
            continue
        lacking = [each.pool for each in effect.new_nodes if each.is_loss or each.before is None]
        gaps = {pool: taints for pool in lacking if (taints := _kept_off_by(fate.daemonset, made[pool]))}
        if gaps:
            kinds = [taints for of_pool in gaps.values() for taints in of_pool]
            is_reserved = all(any(map(is_reservation, taints)) for taints in kinds)
            named = listing(sorted({str(taint) for taints in kinds for taint in taints}))
            yield Finding(
                Code.COVERAGE_GAP,
                Severity.INFO if is_reserved else Severity.WARNING,
                SubjectKind.DAEMONSET,
                effect.subject,
                f"Will not run on new nodes of {name_pools(list(gaps))}, as it does not tolerate {named}.",
                f"Add a toleration to {effect.subject} first, if it should run there.",
            )


def _without_room(cramped: Sequence[TooSmall], required: set[str]) -> Iterator[Finding]:
    fix = "Give the pool a larger instance type, or keep the agent off it."
    for subject, sentence in cramped:
        severity = Severity.CRITICAL if subject in required else Severity.WARNING
        yield Finding(Code.DAEMONSET_DEGRADED, severity, SubjectKind.DAEMONSET, subject, sentence, fix)


def _kept_off_by(daemonset: DaemonSet, nodes: Iterable[Node]) -> list[tuple[Taint, ...]]:
    return [taints for node in nodes if (taints := place(daemonset.scheduling, node).taints)]
