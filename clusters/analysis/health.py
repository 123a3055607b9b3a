"""The health of one DaemonSet, from the states of its nodes. The first rule that matches wins."""

from collections import Counter
from collections.abc import Mapping
from operator import attrgetter

from clusters.analysis.counters import disagreement, judge_from_counters
from clusters.analysis.index import IndexedDaemonSet
from clusters.analysis.stalls import find_stall
from clusters.analysis.states import judge_nodes
from clusters.analysis.suspects import describe_suspect, suspects_among
from clusters.analysis.verdicts import Coverage, DaemonSetVerdict, NodeVerdict, Progress, Suspect
from clusters.analysis.vocabulary import BROKEN_STATES, Health, State
from clusters.analysis.wording import agree, count, listing

_RUNNING_STATES = (State.READY, State.OUTDATED, State.FAILING)


def coverage_of(states: Mapping[State, int], covered: int) -> Coverage:
    down = states.get(State.NODE_DOWN, 0)
    return Coverage(covered, sum(states.values()) - states.get(State.EXCLUDED, 0) - down, down)


def judge_daemonset(agent: IndexedDaemonSet) -> DaemonSetVerdict:
    missing = agent.index.observation.missing
    if lacking := " or ".join(kind for kind in ("nodes", "pods") if kind in missing):
        return judge_from_counters(agent, lacking)

    nodes = judge_nodes(agent)
    states = Counter(map(attrgetter("state"), nodes.values()))
    coverage = coverage_of(states, sum(map(attrgetter("covered"), nodes.values())))
    progress, old = _progress(agent, nodes)
    rolling = bool(old) and agent.daemonset.strategy == "RollingUpdate"
    stall = find_stall(agent, nodes, old, progress.desired) if rolling else None
    suspects = _suspects(agent, nodes) if states[State.FAILING] else ()

    if _all_down(nodes, coverage, progress):
        health, summary = Health.UNKNOWN, f"Every node that it should run on is down ({coverage.down})."
    elif stall:
        health, summary = Health.STALLED, stall.summary
    elif not BROKEN_STATES.isdisjoint(states):
        health, summary = Health.DEGRADED, _degraded_summary(nodes, coverage)
    else:
        health, summary = _untroubled(agent, states, progress, rolling)
        summary += _gaps(states)
    if suspects:
        summary += f" {describe_suspect(suspects[0])}"
    return DaemonSetVerdict(
        agent.daemonset,
        health,
        summary,
        coverage,
        progress,
        nodes,
        agent.revisions,
        agent.current_hash or "",
        blocking_nodes=stall.nodes if stall else (),
        suspects=suspects,
        notes=_notes(agent, nodes),
    )


def _progress(agent: IndexedDaemonSet, nodes: dict[str, NodeVerdict]) -> tuple[Progress, list[str]]:
    desired = updated = available = 0
    old = []
    for name, verdict in nodes.items():
        if not verdict.desired:
            continue
        desired += 1
        available += verdict.covered
        pods = agent.pods.get(name, ())
        if len(pods) == 1 and verdict.revision == agent.current_hash:
            updated += 1
            continue
        revisions = list(map(agent.is_updated, pods))
        updated += any(revisions)
        if not all(revisions) and verdict.state is not State.NODE_DOWN:
            old.append(name)
    return Progress(desired, updated, available, len(old)), old


def _all_down(nodes: dict[str, NodeVerdict], coverage: Coverage, progress: Progress) -> bool:
    if not coverage.down:
        return False
    # If every node that could run it is down, its health is unknown, even though tainted nodes are up.
    silent = all(not v.desired or v.state is State.NODE_DOWN for v in nodes.values())
    return not coverage.eligible or (silent and progress.desired > 0)


def commonest_problem(nodes: Mapping[str, NodeVerdict]) -> tuple[list[str], NodeVerdict]:
    """The broken nodes that share the most frequent reason, and the verdict of the first."""
    groups: dict[tuple[State, str], list[str]] = {}
    for name, verdict in nodes.items():
        if verdict.state in BROKEN_STATES:
            groups.setdefault((verdict.state, verdict.reason), []).append(name)
    names = max(groups.values(), key=len)
    return names, nodes[names[0]]


def _degraded_summary(nodes: dict[str, NodeVerdict], coverage: Coverage) -> str:
    names, first = commonest_problem(nodes)
    where = names[0] if len(names) == 1 else f"{len(names):,} of {count(coverage.eligible, 'node')}"
    summary = f"{first.state.capitalize()} on {where}. {first.detail}"
    others = [name for name, verdict in nodes.items() if verdict.state in BROKEN_STATES]
    if rest := sorted(set(others) - set(names)):
        summary += f" {listing(rest)} {agree(len(rest), 'has another problem', 'have other problems')}."
    return summary


def _untroubled(
    agent: IndexedDaemonSet, states: Counter[State], progress: Progress, rolling: bool
) -> tuple[Health, str]:
    daemonset = agent.daemonset
    if rolling:
        return (
            Health.PROGRESSING,
            f"Rolling out: {progress.updated:,} of {count(progress.desired, 'node')} updated.",
        )
    if states[State.STARTING]:
        return Health.PROGRESSING, f"Starting on {count(states[State.STARTING], 'node')}."
    if daemonset.status.observed_generation < daemonset.generation:
        return Health.PROGRESSING, "The controller has not seen the latest change yet."
    if progress.old:
        pods = f"{count(progress.old, 'old pod')} {agree(progress.old, 'awaits', 'await')}"
        return Health.WAITING, f"{pods} a restart: with OnDelete, nothing replaces them."
    if not progress.desired:
        return Health.IDLE, "No node is desired."
    ready = states[State.READY]
    return (
        Health.HEALTHY,
        f"Available on {agree(ready, 'the', 'all')} {count(ready, 'node')} where it is desired.",
    )


def _gaps(states: Counter[State]) -> str:
    parts = [
        f"{count(states[state], 'node')} {agree(states[state], 'is', 'are')} {word}"
        for state, word in (
            (State.UNCOVERED, "uncovered"),
            (State.STRANDED, "stranded"),
            (State.NODE_DOWN, "down"),
        )
        if states[state]
    ]
    return f" {listing(parts)}." if parts else ""


def _suspects(agent: IndexedDaemonSet, nodes: dict[str, NodeVerdict]) -> tuple[Suspect, ...]:
    # Compare pods of one revision only: a working old pod does not show that the new one would work.
    attributes, failing = agent.index.attributes, State.FAILING
    revision = Counter([v.revision for v in nodes.values() if v.state is failing]).most_common(1)[0][0]
    samples = [
        (verdict.state is failing, attributes[name])
        for name, verdict in nodes.items()
        if verdict.revision == revision and verdict.state in _RUNNING_STATES
    ]
    return suspects_among(Counter(samples))


def _notes(agent: IndexedDaemonSet, nodes: dict[str, NodeVerdict]) -> tuple[str, ...]:
    notes = [disagreement(agent, nodes)]
    if agent.daemonset.deleting:
        notes.append("The DaemonSet is being deleted.")
    if "controllerrevisions" in agent.index.observation.missing:
        notes.append("The data has no ControllerRevisions, so the current revision is taken from the pods.")
    return tuple(filter(None, notes))
