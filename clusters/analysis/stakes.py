"""How much a DaemonSet's trouble matters, given the requirements and waivers that name it."""

from collections.abc import Collection
from typing import NamedTuple

from clusters.analysis.index import ClusterIndex
from clusters.analysis.policy import RequiredAgent
from clusters.analysis.required import is_waived_everywhere, required_nodes, uncovered_nodes, waived_nodes
from clusters.analysis.verdicts import DaemonSetVerdict
from clusters.analysis.vocabulary import BROKEN_STATES, Severity


class Stakes(NamedTuple):
    severity: Severity
    # The names of the requirements that are unmet because of this trouble.
    requirements: tuple[str, ...] = ()


def broken_nodes(verdict: DaemonSetVerdict) -> list[str]:
    return [name for name, node in verdict.nodes.items() if node.state in BROKEN_STATES]


def stakes_of(
    verdict: DaemonSetVerdict, verdicts: Collection[DaemonSetVerdict], index: ClusterIndex
) -> Stakes:
    """Critical where the agent is required, or on most nodes. A waived node counts towards neither."""
    naming = [agent for agent in index.policy.required if verdict.daemonset.subject in agent.daemonsets]
    broken = set(broken_nodes(verdict))
    affected = [index.nodes[name] for name in broken.union(verdict.blocking_nodes)]
    if not affected:
        return _without_names(verdict, naming)
    binding = [agent for agent in naming if required_nodes(agent, affected)]
    if binding:
        unmet = [agent.name for agent in binding if not broken.isdisjoint(_gap(agent, verdicts, index))]
        return Stakes(Severity.CRITICAL, tuple(unmet))
    waived = {node.name for agent in naming for node in waived_nodes(agent, affected)}
    is_widespread = len(broken - waived) * 2 > verdict.coverage.eligible
    return Stakes(Severity.CRITICAL if is_widespread else Severity.WARNING)


def _without_names(verdict: DaemonSetVerdict, naming: list[RequiredAgent]) -> Stakes:
    """Judged from the counters, or stalled with no node to blame."""
    if naming and all(map(is_waived_everywhere, naming)):
        return Stakes(Severity.WARNING)
    unavailable = verdict.progress.desired - verdict.progress.available
    is_widespread = unavailable * 2 > verdict.coverage.eligible
    return Stakes(Severity.CRITICAL if naming or is_widespread else Severity.WARNING)


def _gap(agent: RequiredAgent, verdicts: Collection[DaemonSetVerdict], index: ClusterIndex) -> list[str]:
    variants = [each for each in verdicts if each.daemonset.subject in agent.daemonsets and each.nodes]
    return uncovered_nodes(agent, variants, index)
