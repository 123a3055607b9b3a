"""Gives what `assess` would, by judging again only what a change touches and what time has overtaken.

A verdict is kept only if it is settled: it follows from its node, its pods and its DaemonSet's template,
and no time will change it. The others are few, and are judged again whenever anything is.
"""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from clusters.analysis.assessment import conclude
from clusters.analysis.containing import judge_or_excuse
from clusters.analysis.index import ClusterIndex, IndexedDaemonSet
from clusters.analysis.memory import remember
from clusters.analysis.nodes import Liveness
from clusters.analysis.policy import Policy
from clusters.analysis.states import judge_node, placer_of
from clusters.analysis.verdicts import Assessment, DaemonSetVerdict, NodeVerdict, RecentHistory
from clusters.analysis.vocabulary import State
from clusters.kube.differences import changed_objects, same_objects
from clusters.kube.observation import DaemonSetStatus, Event, Observation

_SETTLED_STATES = frozenset({State.READY, State.OUTDATED, State.EXCLUDED, State.UNCOVERED, State.STRANDED})
# A DaemonSet that is settled on every node does not depend on these, but for its own pods, revisions and
# refusals. Its causes do, and those are always drawn again.
_OTHERS_BUSINESS = ("pods", "daemonsets", "revisions", "workloads", "events", "logs", "probe_kills")
_NO_STATUS = DaemonSetStatus()


class _Agent(NamedTuple):
    verdict: DaemonSetVerdict
    # All that a settled verdict takes from the DaemonSet.
    terms: tuple[object, ...]
    # The names of the nodes where its verdict is not settled.
    unsettled: frozenset[str]
    is_timeless: bool
    failed_create: Event | None


class Judgement(Struct, frozen=True):
    """An Assessment, with what it was made from."""

    observation: Observation
    assessment: Assessment
    index: ClusterIndex
    # By the UID of the DaemonSet.
    agents: dict[str, _Agent]
    # By the cluster's clock: when it was made, and for how long it holds if nothing changes.
    made_at: datetime
    lifetime: timedelta


class _Touched(NamedTuple):
    # The names of the nodes that are new, changed or gone.
    nodes: set[str]
    # By the UID of the DaemonSet, the names of the nodes where one of its pods is.
    pods: dict[str, set[str]]
    # Whether anything else has changed that a settled DaemonSet's verdict may depend on.
    surroundings: bool


def reassess(
    observation: Observation,
    policy: Policy,
    memory: RecentHistory,
    previous: Observation | None,
    earlier: Judgement | None,
) -> Judgement:
    """`earlier` may be any judgement at all. The closer it is, the less work is left."""
    now = observation.cluster_time
    memory = remember(memory, previous, observation)
    if earlier and (now < earlier.made_at or observation.missing != earlier.observation.missing):
        earlier = None
    if earlier and _still_holds(earlier, observation, policy, memory):
        return replace(earlier, observation=observation)
    index = ClusterIndex(observation, policy, memory, previous, earlier.index if earlier else None)
    touched = _touched(earlier, index) if earlier else _Touched(set(), {}, True)
    indexed = [IndexedDaemonSet(daemonset, index) for daemonset in observation.daemonsets]
    before = earlier.agents if earlier else {}
    agents = [_judge_agent(each, before.get(each.daemonset.uid), touched) for each in indexed]
    assessment = conclude(index, indexed, tuple(agent.verdict for agent in agents))
    by_uid = {agent.verdict.daemonset.uid: agent for agent in agents}
    lifetime = min(index.clock.lifetimes, default=timedelta.max)
    return Judgement(observation, assessment, index, by_uid, now, lifetime)


def _still_holds(earlier: Judgement, observation: Observation, policy: Policy, memory: RecentHistory) -> bool:
    return (
        observation.cluster_time - earlier.made_at < earlier.lifetime
        and (policy, memory) == (earlier.index.policy, earlier.assessment.memory)
        and same_objects(earlier.observation, observation)
    )


def _touched(earlier: Judgement, index: ClusterIndex) -> _Touched:
    before, after = earlier.observation, index.observation
    changed, gone = changed_objects(before.nodes, after.nodes)
    nodes = {node.name for node in (*changed, *gone)} | (index.nodes.keys() ^ earlier.index.nodes.keys())
    pods = defaultdict(set)
    for pod in index.changed_pods:
        pods[pod.owner_uid].add(pod.node_name)
    # A pod that has restarted is never settled.
    memory = replace(earlier.assessment.memory, restarts=index.memory.restarts, deaths=index.memory.deaths)
    is_same = (index.policy, index.memory) == (earlier.index.policy, memory)
    return _Touched(nodes, pods, not (is_same and same_objects(before, after, but_for=_OTHERS_BUSINESS)))


def _judge_agent(agent: IndexedDaemonSet, before: _Agent | None, touched: _Touched) -> _Agent:
    daemonset, lifetimes = agent.daemonset, agent.index.clock.lifetimes
    terms = (replace(daemonset, status=_NO_STATUS), agent.project_selector, agent.current_hash)
    names, known = set(agent.index.nodes), {}
    if before and before.terms == terms and before.verdict.nodes:
        names = touched.nodes.union(before.unsettled, touched.pods.get(daemonset.uid, ()))
        known = before.verdict.nodes
        is_same = (before.verdict.daemonset, before.verdict.revisions) == (daemonset, agent.revisions)
        is_same = is_same and before.failed_create == agent.failed_create
        if is_same and before.is_timeless and not (names or touched.surroundings):
            return before
    asked = len(lifetimes)
    unsettled = frozenset(agent.index.nodes)
    # The full judgement meets the same fault, and reports it.
    with suppress(Exception):
        agent.judged_nodes, unsettled = _judge_nodes(agent, known, names, bool(touched.nodes))
    verdict = judge_or_excuse(agent)
    return _Agent(
        verdict, terms, unsettled, is_timeless=len(lifetimes) == asked, failed_create=agent.failed_create
    )


def _judge_nodes(
    agent: IndexedDaemonSet, known: dict[str, NodeVerdict], names: set[str], have_nodes_changed: bool
) -> tuple[dict[str, NodeVerdict], frozenset[str]]:
    """Judges the named nodes, and takes the rest from `known`. Also gives those that are not settled."""
    index, placer = agent.index, placer_of(agent)
    lifetimes = index.clock.lifetimes
    judged, unsettled = {}, set()
    for name in sorted(names & index.nodes.keys()):
        node, asked = index.nodes[name], len(lifetimes)
        verdict = judged[name] = judge_node(agent, node, placer(node))
        if len(lifetimes) > asked or not _is_settled(agent, name, verdict):
            unsettled.add(name)
    if not known:
        return judged, frozenset(unsettled)
    if have_nodes_changed:
        return {name: judged.get(name) or known[name] for name in index.nodes}, frozenset(unsettled)
    return known | judged, frozenset(unsettled)


def _is_settled(agent: IndexedDaemonSet, name: str, verdict: NodeVerdict) -> bool:
    if verdict.state not in _SETTLED_STATES or agent.index.liveness[name] is not Liveness.READY:
        return False
    # Only a container with something to explain is kept, and its story goes on in events, logs and memory.
    return not [pod for pod in agent.pods.get(name, ()) if pod.containers or not pod.ready]
