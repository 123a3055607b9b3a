"""Findings about DaemonSets and required agents."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from clusters.analysis.fixes import add_tolerations, command, fix_for
from clusters.analysis.health import commonest_problem
from clusters.analysis.index import ClusterIndex
from clusters.analysis.near_miss import find_near_miss
from clusters.analysis.nodes import Liveness
from clusters.analysis.policy import RequiredAgent
from clusters.analysis.required import required_nodes, uncovered_nodes
from clusters.analysis.suspects import ATTRIBUTES
from clusters.analysis.taints import is_lasting, is_reservation
from clusters.analysis.verdicts import DaemonSetVerdict, Finding
from clusters.analysis.vocabulary import BROKEN_STATES, Code, Health, Severity, State, SubjectKind
from clusters.analysis.wording import agree, count, listing
from clusters.kube.observation import Taint

TaintsByNode = dict[str, list[Taint]]


def agent_findings(verdicts: Sequence[DaemonSetVerdict], index: ClusterIndex) -> Iterator[Finding]:
    required = {
        subject for agent in index.policy.required if not _waived(agent) for subject in agent.daemonsets
    }
    for verdict in verdicts:
        yield from _health_findings(verdict, verdict.daemonset.subject in required)
        yield from _placement_findings(verdict, index)
    for agent in index.policy.required:
        if not _waived(agent):
            yield from _requirement_findings(agent, verdicts, index)


def _waived(agent: RequiredAgent) -> bool:
    return any(not waiver.node_selector.strip() for waiver in agent.waivers)


def _finding(
    verdict: DaemonSetVerdict, code: Code, severity: Severity, message: str, fix: str, nodes: Iterable[str]
) -> Finding:
    return Finding(
        code, severity, SubjectKind.DAEMONSET, verdict.daemonset.subject, message, fix, tuple(nodes)
    )


def _health_findings(verdict: DaemonSetVerdict, required: bool) -> Iterator[Finding]:
    if verdict.health is Health.STALLED:
        severity = Severity.CRITICAL if required else Severity.WARNING
        fix = _unblock(verdict)
        yield _finding(verdict, Code.ROLLOUT_STALLED, severity, verdict.summary, fix, verdict.blocking_nodes)
    elif verdict.health is Health.DEGRADED:
        broken = [name for name, node in verdict.nodes.items() if node.state in BROKEN_STATES]
        # Judged from the counters, there is a number but no names.
        affected = len(broken) or verdict.progress.desired - verdict.progress.available
        widespread = affected * 2 > verdict.coverage.eligible
        severity = Severity.CRITICAL if required or widespread else Severity.WARNING
        yield _finding(verdict, Code.DAEMONSET_DEGRADED, severity, verdict.summary, _mend(verdict), broken)
    elif verdict.health is Health.WAITING:
        old = [name for name, node in verdict.nodes.items() if node.state is State.OUTDATED]
        fix = "Delete the old pods one at a time when it is safe, or change the strategy to RollingUpdate."
        yield _finding(verdict, Code.AWAITING_RESTART, Severity.INFO, verdict.summary, fix, old)


def _unblock(verdict: DaemonSetVerdict) -> str:
    daemonset = verdict.daemonset
    if not verdict.blocking_nodes:
        describe = command("describe", "-n", daemonset.namespace, "daemonset", daemonset.name)
        return f"Check that the controller manager is running, and read the events: {describe}."
    name = verdict.blocking_nodes[0]
    fix = fix_for(daemonset, name, verdict.nodes[name])
    if verdict.nodes[name].state is State.NODE_DOWN:
        return f"{fix} Or raise maxUnavailable, so that the rollout goes around it."
    undo = command("rollout", "undo", "-n", daemonset.namespace, f"daemonset/{daemonset.name}")
    return f"{fix} Or roll back: {undo}."


def _mend(verdict: DaemonSetVerdict) -> str:
    if not verdict.nodes:
        return "Import a dump that includes nodes and pods, to see where and why."
    names, first = commonest_problem(verdict.nodes)
    fix = fix_for(verdict.daemonset, names[0], first)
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
        fix = f"{add_tolerations(daemonset, _tally(stranded))} Or remove the taint."
        yield _finding(verdict, Code.STRANDED_PODS, Severity.WARNING, message, fix, stranded)
    if gap := _lasting_taints(verdict, State.UNCOVERED, index):
        cause = f"it does not tolerate {_name_taints(gap)}."
        fix = add_tolerations(daemonset, _tally(gap))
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
        yield _finding(verdict, Code.RUNS_NOWHERE, Severity.WARNING, message, fix, miss.nodes)


def _requirement_findings(
    agent: RequiredAgent, verdicts: Sequence[DaemonSetVerdict], index: ClusterIndex
) -> Iterator[Finding]:
    variants = [verdict for verdict in verdicts if verdict.daemonset.subject in agent.daemonsets]
    wanted = " or ".join(agent.daemonsets)
    if not variants:
        names = [node.name for node in required_nodes(agent, index.nodes.values())]
        if index.nodes and not names:
            return
        message, fix = f"This cluster has no {wanted}.", f"Install {wanted}."
    elif not variants[0].nodes:
        if not index.nodes and "nodes" not in index.observation.missing:
            return
        names = []
        message = f"The data lacks nodes or pods, so the coverage of {wanted} cannot be confirmed."
        fix = "Import a dump that includes nodes and pods."
    elif names := uncovered_nodes(agent, variants, index):
        message, fix = _explain_gap(names, variants)
    else:
        return
    yield Finding(
        Code.REQUIRED_AGENT_MISSING,
        Severity.CRITICAL,
        SubjectKind.REQUIREMENT,
        agent.name,
        message,
        f"{fix} If this is intended, add a waiver.",
        tuple(names),
    )


def _explain_gap(names: list[str], variants: list[DaemonSetVerdict]) -> tuple[str, str]:
    first = names[0]
    # The variant that was meant for the node explains best.
    variant = min(variants, key=lambda variant: variant.nodes[first].state is State.EXCLUDED)
    daemonset, verdict = variant.daemonset, variant.nodes[first]
    message = f"Not running on {count(len(names), 'node')}. On {first}: {verdict.detail}"
    if verdict.state is State.EXCLUDED:
        return message, f"Widen the selector of {daemonset.subject}, or add a variant for these nodes."
    if verdict.taints and verdict.state is not State.FAILING:
        return message, add_tolerations(daemonset, (t for name in names for t in variant.nodes[name].taints))
    return message, fix_for(daemonset, first, verdict)
