"""Findings about required agents and their waivers."""

from collections.abc import Iterator, Sequence

from clusters.analysis.endings import why_left_out
from clusters.analysis.fixes import add_tolerations, fix_for
from clusters.analysis.index import ClusterIndex
from clusters.analysis.ownership import with_owner
from clusters.analysis.policy import RequiredAgent
from clusters.analysis.required import count_matching, is_waived_everywhere, required_nodes, uncovered_nodes
from clusters.analysis.stakes import broken_nodes
from clusters.analysis.verdicts import DaemonSetVerdict, Finding
from clusters.analysis.vocabulary import Code, Severity, State, SubjectKind
from clusters.analysis.wording import agree, count, listing

_OR_WAIVE = "If this is intended, add a waiver."
_CHECK_SELECTOR = "Compare it with the labels on the Nodes page, and correct it."


def requirement_findings(verdicts: Sequence[DaemonSetVerdict], index: ClusterIndex) -> Iterator[Finding]:
    for agent in index.policy.required:
        if is_waived_everywhere(agent):
            continue
        variants = [verdict for verdict in verdicts if verdict.daemonset.subject in agent.daemonsets]
        gap = _gap_finding(agent, variants, index)
        if gap:
            yield gap
        yield from _idle_waivers(agent, index, Severity.WARNING if gap else Severity.INFO)


def matches_nothing(name: str, node_selector: str) -> Finding:
    """No one cluster's assessment can tell this, so the recorder asks for it."""
    return Finding(
        Code.REQUIREMENT_MATCHES_NOTHING,
        Severity.WARNING,
        SubjectKind.REQUIREMENT,
        name,
        f"Its node selector, {node_selector}, matches no node in any of its clusters, so it checks nothing.",
        _CHECK_SELECTOR,
    )


def _idle_waivers(agent: RequiredAgent, index: ClusterIndex, severity: Severity) -> Iterator[Finding]:
    selectors = dict.fromkeys(waiver.node_selector for waiver in agent.waivers)
    idle = [selector for selector in selectors if not count_matching(selector, index.nodes.values())]
    if idle and index.nodes:
        waivers = agree(len(idle), "The waiver for {} matches", "The waivers for {} match")
        message = f"{waivers.format(listing(idle))} no node in this cluster, so nothing is excused."
        fix = "Compare the selector with the labels on the Nodes page, then remove the waiver or add it anew."
        yield Finding(
            Code.REQUIREMENT_MATCHES_NOTHING, severity, SubjectKind.WAIVER, agent.name, message, fix
        )


def _gap_finding(
    agent: RequiredAgent, variants: list[DaemonSetVerdict], index: ClusterIndex
) -> Finding | None:
    wanted, missing = " or ".join(agent.daemonsets), index.observation.missing
    names = [node.name for node in required_nodes(agent, index.nodes.values())]
    if index.nodes and not names:
        return None
    if "daemonsets" in missing:
        return _unconfirmed(agent, "The data lacks DaemonSets")
    if not variants:
        absence = _missing(agent, f"This cluster has no {wanted}.", f"Install {wanted}.", names)
        return _left_out(agent, variants, index, names) or absence
    if "nodes" in missing or "pods" in missing:
        return _unconfirmed(agent, "The data lacks nodes or pods")
    judged = [variant for variant in variants if variant.nodes]
    if not index.nodes:
        return None
    if not judged:
        return _unconfirmed(
            agent, "The DaemonSet cannot be judged", "See the reason on the DaemonSet's page."
        )
    # Where a pod is broken, the DaemonSet's own finding tells of it, and names this requirement.
    explained = {name for variant in judged for name in broken_nodes(variant)}
    names = [name for name in uncovered_nodes(agent, judged, index) if name not in explained]
    if not names:
        return None
    return _left_out(agent, variants, index, names) or _missing(
        agent, *_explain_gap(names, judged, index), names
    )


def _left_out(
    agent: RequiredAgent, variants: list[DaemonSetVerdict], index: ClusterIndex, names: Sequence[str]
) -> Finding | None:
    """If one of its DaemonSets may exist, and a partial dump would not show it."""
    for subject in sorted(set(agent.daemonsets) - {variant.daemonset.subject for variant in variants}):
        if reason := why_left_out(index.observation, subject):
            fix = f"If a whole dump lacks it too, install {subject}."
            return _missing(agent, f"No {subject} was seen, so it cannot be confirmed. {reason}", fix, names)
    return None


def _missing(agent: RequiredAgent, message: str, fix: str, names: Sequence[str] = ()) -> Finding:
    return Finding(
        Code.REQUIRED_AGENT_MISSING,
        Severity.CRITICAL,
        SubjectKind.REQUIREMENT,
        agent.name,
        message,
        f"{fix} {_OR_WAIVE}",
        tuple(names),
    )


def _unconfirmed(
    agent: RequiredAgent, cause: str, fix: str = "Import a dump that includes nodes, DaemonSets and pods."
) -> Finding:
    return _missing(
        agent, f"{cause}, so the coverage of {' or '.join(agent.daemonsets)} cannot be confirmed.", fix
    )


def _explain_gap(names: list[str], variants: list[DaemonSetVerdict], index: ClusterIndex) -> tuple[str, str]:
    first = names[0]
    # Of several variants, report the state of the one that selects this node.
    variant = min(variants, key=lambda variant: variant.nodes[first].state is State.EXCLUDED)
    daemonset, verdict = variant.daemonset, variant.nodes[first]
    message = f"Not running on {count(len(names), 'node')}. On {first}: {verdict.detail}"
    if verdict.state is State.EXCLUDED:
        widen = f"Widen the selector of {daemonset.subject}, or add a variant for these nodes."
        return message, with_owner(widen, daemonset)
    if verdict.taints:
        taints = (taint for name in names for taint in variant.nodes[name].taints)
        return message, with_owner(add_tolerations(daemonset, taints), daemonset)
    return message, fix_for(daemonset, first, verdict, index.policy.context)
