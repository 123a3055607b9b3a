"""Findings about DaemonSets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from clusters.analysis.fixes import add_tolerations, fix_for
from clusters.analysis.health import commonest_problem
from clusters.analysis.index import ClusterIndex
from clusters.analysis.kubectl import kubectl
from clusters.analysis.near_miss import find_near_miss
from clusters.analysis.nodes import Liveness
from clusters.analysis.ownership import roll_back, with_owner
from clusters.analysis.requirement_findings import requirement_findings
from clusters.analysis.stakes import broken_nodes, stakes_of
from clusters.analysis.suspects import ATTRIBUTES
from clusters.analysis.taints import is_lasting, is_reservation
from clusters.analysis.verdicts import DaemonSetVerdict, Finding
from clusters.analysis.vocabulary import CauseCode, Code, Health, Severity, State, SubjectKind
from clusters.analysis.wording import agree, count, listing
from clusters.kube.observation import Taint

TaintsByNode = dict[str, list[Taint]]


def agent_findings(verdicts: Sequence[DaemonSetVerdict], scene: ClusterIndex) -> Iterator[Finding]:
    for verdict in verdicts:
        yield from _health_findings(verdict, verdicts, scene)
        yield from _restart_findings(verdict)
        yield from _placement_findings(verdict, scene)
    yield from requirement_findings(verdicts, scene)


def _finding(
    verdict: DaemonSetVerdict, code: Code, severity: Severity, message: str, fix: str, nodes: Iterable[str]
) -> Finding:
    return Finding(
        code, severity, SubjectKind.DAEMONSET, verdict.daemonset.subject, message, fix, tuple(nodes)
    )


def _health_findings(
    verdict: DaemonSetVerdict, verdicts: Sequence[DaemonSetVerdict], index: ClusterIndex
) -> Iterator[Finding]:
    context = index.policy.context
    if verdict.health in (Health.STALLED, Health.DEGRADED):
        stakes = stakes_of(verdict, verdicts, index)
        nodes: Sequence[str]
        if verdict.health is Health.STALLED:
            code, fix, nodes = Code.ROLLOUT_STALLED, _unblock(verdict, context), verdict.blocking_nodes
        else:
            code, fix, nodes = Code.DAEMONSET_DEGRADED, _mend(verdict, context), broken_nodes(verdict)
        finding = _finding(verdict, code, stakes.severity, verdict.summary, fix, nodes)
        yield replace(finding, requirements=stakes.requirements)
    elif verdict.health is Health.WAITING:
        old = [name for name, node in verdict.nodes.items() if node.state is State.OUTDATED]
        fix = "Delete the old pods one at a time when it is safe, or change the strategy to RollingUpdate."
        yield _finding(verdict, Code.AWAITING_RESTART, Severity.INFO, verdict.summary, fix, old)


def _restart_findings(verdict: DaemonSetVerdict) -> Iterator[Finding]:
    dying = set(verdict.restarting_nodes)
    # Where the same cause keeps other nodes broken, their finding tells of it.
    lasting = {cause.gist for cause in verdict.causes if not dying.issuperset(cause.nodes)}
    causes = [each for each in verdict.causes if each.gist not in lasting]
    if causes:
        # A poll may catch a pod in the moment of its death, and the finding must outlast that.
        cause = max(causes, key=lambda each: each.is_intermittent)
        nodes = sorted({name for each in causes for name in each.nodes})
        yield _finding(verdict, Code.FREQUENT_RESTARTS, Severity.WARNING, cause.sentence, cause.fix, nodes)


def _unblock(verdict: DaemonSetVerdict, context: str) -> str:
    daemonset = verdict.daemonset
    if not verdict.blocking_nodes:
        describe = kubectl(context, "describe daemonset", daemonset.name, namespace=daemonset.namespace)
        return f"Check that the controller manager is running, and read the events: {describe}."
    name = verdict.blocking_nodes[0]
    cause = next((cause for cause in verdict.causes if name in cause.nodes), None)
    fix = cause.fix if cause else fix_for(daemonset, name, verdict.nodes[name], context)
    if verdict.nodes[name].state is State.NODE_DOWN:
        return with_owner(f"{fix} Or raise maxUnavailable, so that the rollout goes around it.", daemonset)
    undo = roll_back(daemonset, context)
    return fix if undo in fix else f"{fix} Or {undo}."


def _mend(verdict: DaemonSetVerdict, context: str) -> str:
    if not verdict.nodes:
        return "Import a dump that includes nodes and pods, to see where and why."
    if verdict.causes and verdict.causes[0].code is not CauseCode.UNEXPLAINED:
        return verdict.causes[0].fix
    names, first = commonest_problem(verdict.nodes)
    fix = verdict.causes[0].fix if verdict.causes else fix_for(verdict.daemonset, names[0], first, context)
    for suspect in verdict.suspects[:1]:
        fix += f" Check that this version supports {ATTRIBUTES[suspect.attribute]} {suspect.value}."
    return fix


def _lasting_taints(verdict: DaemonSetVerdict, state: State, index: ClusterIndex) -> TaintsByNode:
    return {
        name: lasting
        for name, node in verdict.nodes.items()
        if node.state is state
        # A joining node may carry a start-up taint that we do not know by name.
        and index.liveness[name] is not Liveness.JOINING
        and (lasting := [taint for taint in node.taints if is_lasting(taint)])
    }


def _tally(taints: TaintsByNode) -> Counter[Taint]:
    return Counter(taint for node_taints in taints.values() for taint in node_taints)


def _name_taints(taints: TaintsByNode) -> str:
    tally = _tally(taints)
    if len(tally) == 1:
        return str(next(iter(tally)))
    return listing([f"{taint} ({count(number, 'node')})" for taint, number in tally.most_common()], 5)


def _placement_findings(verdict: DaemonSetVerdict, index: ClusterIndex) -> Iterator[Finding]:
    daemonset = verdict.daemonset
    nowhere = verdict.health is Health.IDLE and not verdict.coverage.covered
    if stranded := _lasting_taints(verdict, State.STRANDED, index):
        message = (
            f"Its {agree(len(stranded), 'pod', 'pods')} on {listing(stranded)} will be lost at the next "
            f"rollout or restart, as it does not tolerate {_name_taints(stranded)}."
        )
        fix = f"{with_owner(add_tolerations(daemonset, _tally(stranded)), daemonset)} Or remove the taint."
        yield _finding(verdict, Code.STRANDED_PODS, Severity.WARNING, message, fix, stranded)
    if gap := _lasting_taints(verdict, State.UNCOVERED, index):
        cause = f"it does not tolerate {_name_taints(gap)}."
        fix = with_owner(add_tolerations(daemonset, _tally(gap)), daemonset)
        if nowhere:
            message = (
                f"Runs nowhere: {count(len(gap), 'node')} {agree(len(gap), 'matches', 'match')}, but {cause}"
            )
            yield _finding(verdict, Code.RUNS_NOWHERE, Severity.WARNING, message, fix, gap)
        else:
            reserved = all(any(map(is_reservation, taints)) for taints in gap.values())
            severity = Severity.INFO if reserved else Severity.WARNING
            message = f"Does not run on {count(len(gap), 'node')}, as {cause}"
            yield _finding(verdict, Code.COVERAGE_GAP, severity, message, fix, gap)
    elif nowhere and not verdict.coverage.eligible:
        yield from _near_miss_findings(verdict, index)


def _near_miss_findings(verdict: DaemonSetVerdict, index: ClusterIndex) -> Iterator[Finding]:
    if miss := find_near_miss(verdict.daemonset.scheduling, index.nodes.values()):
        nodes = f"{count(len(miss.nodes), 'node')} {agree(len(miss.nodes), 'has', 'have')}"
        message = f"Runs nowhere: it selects {miss.wanted}, and {nodes} {miss.actual}."
        fix = f"Change {miss.wanted} to {miss.actual} in the template of {verdict.daemonset.subject}."
        fix = with_owner(fix, verdict.daemonset)
        yield _finding(verdict, Code.RUNS_NOWHERE, Severity.WARNING, message, fix, miss.nodes)
