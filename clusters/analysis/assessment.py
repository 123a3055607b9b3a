"""The one entry point of the analysis: an Observation in, every verdict and finding out."""

from collections.abc import Sequence

from msgspec.structs import replace

from clusters.analysis.agent_findings import agent_findings
from clusters.analysis.causes.explaining import with_causes
from clusters.analysis.containing import judge_or_excuse
from clusters.analysis.fleet.risk import pair_findings
from clusters.analysis.index import ClusterIndex, IndexedDaemonSet
from clusters.analysis.memory import remember
from clusters.analysis.node_findings import node_findings
from clusters.analysis.policy import Policy
from clusters.analysis.states import podless_nodes
from clusters.analysis.verdicts import Assessment, DaemonSetVerdict, RecentHistory
from clusters.analysis.vocabulary import Code
from clusters.kube.observation import Observation

_NO_POLICY = Policy()
_NO_MEMORY = RecentHistory()


def assess(
    observation: Observation,
    policy: Policy = _NO_POLICY,
    memory: RecentHistory = _NO_MEMORY,
    previous: Observation | None = None,
) -> Assessment:
    """`memory` is that of the assessment of `previous`."""
    index = ClusterIndex(observation, policy, remember(memory, previous, observation), previous)
    agents = [IndexedDaemonSet(daemonset, index) for daemonset in observation.daemonsets]
    return conclude(index, agents, tuple(map(judge_or_excuse, agents)))


def conclude(
    index: ClusterIndex, agents: Sequence[IndexedDaemonSet], verdicts: tuple[DaemonSetVerdict, ...]
) -> Assessment:
    """Draws the causes and the findings from the verdict on each agent."""
    verdicts = with_causes(agents, verdicts, index)
    memory, observation = index.memory, index.observation
    podless_since = {}
    for agent, verdict in zip(agents, verdicts, strict=True):
        podless_since.update(podless_nodes(agent, verdict.nodes))
    findings = (
        *agent_findings(verdicts, index),
        *node_findings(verdicts, index),
        *pair_findings(verdicts, index),
    )
    drifting_since = {
        finding.subject: memory.drifting_since.get(finding.subject) or index.now
        for finding in findings
        if finding.code is Code.POOL_DRIFT
    }
    if "nodes" in observation.missing:
        drifting_since = memory.drifting_since
    return Assessment(
        verdicts,
        findings,
        index.pools,
        down_nodes=tuple(name for name in index.unready if index.liveness[name].is_down),
        memory=replace(index.memory, podless_since=podless_since, drifting_since=drifting_since),
    )
