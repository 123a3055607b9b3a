"""Containers that look well at the moment of a poll, and keep dying between polls."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from clusters.analysis.clock import Clock
from clusters.analysis.index import ClusterIndex, IndexedDaemonSet
from clusters.analysis.memory import DEATH_LIMIT, LOST, SETTLED, is_death, restart_key, run_length
from clusters.analysis.verdicts import DaemonSetVerdict
from clusters.analysis.vocabulary import State
from clusters.kube.observation import Container, Event, Pod

# The kubelet waits 40 s before the fourth start in a row.
_LONG_BACK_OFF = timedelta(seconds=35)
# A container that has outlived its last run this many times over has probably recovered.
_OUTLIVED = 3
_SHORTEST_PROOF = timedelta(minutes=2)
_LONGEST_LIFE = timedelta(hours=8)
_MANY_RESTARTS = 10
_JUDGED_STATES = (State.READY, State.OUTDATED, State.STARTING, State.FAILING, State.MISSING)


def is_looping(container: Container, clock: Clock) -> bool:
    """Whether it is between two crashes of a loop. At the longest back-off those are over 5 minutes apart."""
    ended = container.exit or container.last_exit
    if ended is None or ended.reason in LOST or container.has_finished or container.restarts < DEATH_LIMIT:
        return False
    lasted = run_length(ended)
    if lasted is not None and lasted >= SETTLED:
        return False
    if container.exit:
        return lasted is not None
    if not (container.started_at and ended.finished_at) or (container.init and ended.code == 0):
        return False
    proof = SETTLED if lasted is None else min(max(lasted * _OUTLIVED, _SHORTEST_PROOF), SETTLED)
    was_held_back = container.started_at - ended.finished_at >= _LONG_BACK_OFF
    return was_held_back and clock.is_within(container.started_at, proof)


def stumbling_nodes(agent: IndexedDaemonSet) -> tuple[str, ...]:
    clock = agent.index.clock
    names = {
        pod.node_name
        for pod in agent.all_pods()
        if pod.containers and not pod.gone_by
        for container in pod.containers
        if container.last_exit
        and container.last_exit.code
        and clock.is_within(container.started_at, _SHORTEST_PROOF)
        and clock.is_within(pod.created_at, SETTLED)
    }
    return tuple(sorted(names))


def keeps_dying(pod: Pod, container: Container, index: ClusterIndex) -> bool:
    """By the deaths that polls have seen or, for a first poll or a dump, by its count and its last run."""
    deaths = index.memory.deaths.get(restart_key(pod, container), ())
    if len(deaths) >= DEATH_LIMIT:
        usual_life = (deaths[-1] - deaths[0]) / (len(deaths) - 1)
        return index.clock.is_within(deaths[-1], max(usual_life * _OUTLIVED, timedelta(hours=1)))
    ended, node = container.exit or container.last_exit, index.nodes[pod.node_name]
    if container.restarts < DEATH_LIMIT or not ended or not ended.finished_at or not pod.created_at:
        return False
    # The count includes the restarts at each reboot.
    if container.has_finished or not is_death(ended, node) or index.memory.reboots.get(node.uid):
        return False
    average_life = (ended.finished_at - pod.created_at) / container.restarts
    life = run_length(ended) or average_life
    is_habit = average_life <= _LONGEST_LIFE or container.restarts >= _MANY_RESTARTS
    return is_habit and life <= _LONGEST_LIFE and index.clock.is_within(ended.finished_at, life * _OUTLIVED)


def restarting_nodes(
    agent: IndexedDaemonSet, verdict: DaemonSetVerdict, events: Mapping[str, Sequence[Event]]
) -> list[str]:
    """`events` are by node. A pod that is evicted is replaced, so its count of restarts shows nothing."""
    dying = {
        pod.node_name
        for pod in agent.all_pods()
        if pod.containers and not pod.gone_by
        for container in pod.containers
        if keeps_dying(pod, container, agent.index)
    }
    for name, on_node in events.items():
        evicted = {
            e.object_uid for e in on_node if e.reason == "Evicted" and "had condition" not in e.message
        }
        if len(evicted) >= DEATH_LIMIT - 1 and name in verdict.nodes:
            dying.add(name)
    return sorted(name for name in dying if verdict.nodes[name].state in _JUDGED_STATES)
