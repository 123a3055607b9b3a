"""The one entry point of the analysis: an Observation in, every verdict and finding out."""

from msgspec.structs import replace

from clusters.analysis.agent_findings import agent_findings
from clusters.analysis.health import judge_daemonset
from clusters.analysis.memory import remember
from clusters.analysis.node_findings import node_findings
from clusters.analysis.policy import Policy
from clusters.analysis.scene import Agent, Scene
from clusters.analysis.verdicts import Assessment, Memory
from clusters.analysis.vocabulary import Code
from clusters.kube.observation import Observation

_NO_POLICY = Policy()
_NO_MEMORY = Memory()


def assess(
    observation: Observation,
    policy: Policy = _NO_POLICY,
    memory: Memory = _NO_MEMORY,
    previous: Observation | None = None,
) -> Assessment:
    """`memory` is that of the assessment of `previous`."""
    scene = Scene(observation, policy, remember(memory, previous, observation), previous)
    verdicts = tuple(judge_daemonset(Agent(daemonset, scene)) for daemonset in observation.daemonsets)
    findings = (*agent_findings(verdicts, scene), *node_findings(verdicts, scene))
    drifting_since = {
        finding.subject: memory.drifting_since.get(finding.subject, scene.now)
        for finding in findings
        if finding.code is Code.POOL_DRIFT
    }
    return Assessment(
        verdicts,
        findings,
        scene.pools,
        down_nodes=tuple(name for name, liveness in scene.liveness.items() if liveness.is_down),
        memory=replace(scene.memory, podless_since=scene.podless_since, drifting_since=drifting_since),
    )
