"""How a required agent stands in one cluster: on how many nodes it is required, waived and missing."""

from collections import Counter, defaultdict
from typing import NamedTuple

from clusters.analysis.nodes import runs_daemonsets
from clusters.analysis.policy import RequiredAgent
from clusters.analysis.required import required_nodes
from clusters.analysis.selectors import parse_selector, selects
from clusters.analysis.verdicts import Assessment
from clusters.analysis.vocabulary import Code
from clusters.kube.observation import Observation


class Standing(NamedTuple):
    # The nodes that its selector matches, waived or not.
    matching: int
    # {pool: {"required", "waived" or "missing": count}}. The missing nodes are among the required.
    pools: dict[str, dict[str, int]]


def standing_of(agent: RequiredAgent, observation: Observation, assessment: Assessment) -> Standing:
    selector = parse_selector(agent.node_selector)
    matching = [node for node in observation.nodes if selects(selector, node.labels)]
    required = {node.name for node in required_nodes(agent, matching)}
    missing = _reported(agent, assessment) & required
    for verdict in assessment.daemonsets:
        if verdict.nodes and verdict.daemonset.subject in agent.daemonsets:
            missing = {name for name in missing if not verdict.nodes[name].covered}
    pools: dict[str, Counter[str]] = defaultdict(Counter)
    for node in filter(runs_daemonsets, matching):
        counts = pools[assessment.pools.get(node.name, "")]
        counts["required" if node.name in required else "waived"] += 1
        if node.name in missing:
            counts["missing"] += 1
    return Standing(len(matching), {pool: dict(counts) for pool, counts in pools.items()})


def _reported(agent: RequiredAgent, assessment: Assessment) -> set[str]:
    """Taken from the findings, so that the numbers and the findings cannot disagree."""
    return {
        name
        for finding in assessment.findings
        if agent.name in finding.requirements
        or (finding.code is Code.REQUIRED_AGENT_MISSING and finding.subject == agent.name)
        for name in finding.nodes
    }
