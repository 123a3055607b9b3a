"""Where a required agent has to run, and where it does not."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from clusters.analysis.index import ClusterIndex
from clusters.analysis.nodes import Liveness, is_leaving, runs_daemonsets
from clusters.analysis.policy import RequiredAgent
from clusters.analysis.selectors import parse_selector, selects
from clusters.analysis.verdicts import DaemonSetVerdict, NodeVerdict
from clusters.analysis.vocabulary import State
from clusters.kube.observation import Node

# A start-up taint that is still there after this long is not going by itself.
_LONGEST_START = timedelta(minutes=30)


def required_nodes(agent: RequiredAgent, nodes: Iterable[Node]) -> list[Node]:
    selector = parse_selector(agent.node_selector)
    waived = [parse_selector(waiver.node_selector) for waiver in agent.waivers]
    return [
        node
        for node in nodes
        if selects(selector, node.labels)
        and runs_daemonsets(node)
        and not any(selects(waiver, node.labels) for waiver in waived)
    ]


def waived_nodes(agent: RequiredAgent, nodes: Iterable[Node]) -> list[Node]:
    waived = [parse_selector(waiver.node_selector) for waiver in agent.waivers]
    return [node for node in nodes if any(selects(waiver, node.labels) for waiver in waived)]


def is_waived_everywhere(agent: RequiredAgent) -> bool:
    return any(not waiver.node_selector.strip() for waiver in agent.waivers)


def count_matching(node_selector: str, nodes: Iterable[Node]) -> int:
    selector = parse_selector(node_selector)
    return sum(selects(selector, node.labels) for node in nodes)


def uncovered_nodes(
    agent: RequiredAgent, variants: Sequence[DaemonSetVerdict], scene: ClusterIndex
) -> list[str]:
    """Leaves out nodes that are down, joining or leaving: the agent is not at fault there."""
    return [
        node.name
        for node in required_nodes(agent, scene.nodes.values())
        if _lacks_agent(node, [variant.nodes[node.name] for variant in variants], scene)
    ]


def _lacks_agent(node: Node, verdicts: list[NodeVerdict], index: ClusterIndex) -> bool:
    if any(verdict.covered or verdict.state is State.STARTING for verdict in verdicts) or is_leaving(node):
        return False
    if index.liveness[node.name] is not Liveness.READY:
        return any(verdict.state is State.FAILING for verdict in verdicts)
    held_back = any(verdict.reason == "TemporaryTaint" for verdict in verdicts)
    return not (held_back and index.is_young(node, _LONGEST_START))
