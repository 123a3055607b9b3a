"""Carries from poll to poll what a single observation cannot show."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from operator import attrgetter

from clusters.analysis.nodes import is_ready, is_young, ready_condition
from clusters.analysis.verdicts import RecentHistory
from clusters.kube.observation import Container, Exit, Node, Observation, Pod

RESTART_WINDOW = timedelta(minutes=10)
RESTART_LIMIT = 3
REBOOT_WINDOW = timedelta(days=1)
DEATH_WINDOW = timedelta(days=1)
DEATH_LIMIT = 3
# After a run this long, the kubelet forgets a container's back-off.
SETTLED = timedelta(minutes=10)
# What the kubelet reports for containers that it lost in a reboot.
LOST = ("Unknown", "ContainerStatusUnknown")
_AROUND_REBOOT = timedelta(minutes=15)

_Restarted = list[tuple[Pod, Container]]


def restart_key(pod: Pod, container: Container) -> str:
    return f"{pod.uid}/{container.name}"


def remember(memory: RecentHistory, previous: Observation | None, current: Observation) -> RecentHistory:
    """Brings the memory up to `current`. The assessment renews `podless_since` and `drifting_since`."""
    now = current.cluster_time
    reboots = dict(_reboots(memory, previous, current))
    restarted = _restarted(current)
    return RecentHistory(
        restarts=dict(_restarts(memory, previous, current, restarted)),
        reboots=reboots,
        deaths=dict(_deaths(memory, current, restarted, reboots)),
        revised_at=dict(_revisions(memory, previous, current)),
        joined=tuple(
            node.uid
            for node in current.nodes
            if is_young(node, now) and (is_ready(node) or node.uid in memory.joined)
        ),
        podless_since=memory.podless_since,
        drifting_since=memory.drifting_since,
    )


def _restarted(observation: Observation) -> _Restarted:
    with_containers = filter(attrgetter("containers"), observation.pods)
    return [(pod, container) for pod in with_containers for container in pod.containers if container.restarts]


def _restarts(
    memory: RecentHistory, previous: Observation | None, current: Observation, restarted: _Restarted
) -> Iterator[tuple[str, tuple[datetime, ...]]]:
    now = current.cluster_time
    if previous and previous.pods == current.pods:
        before, known_pods = restarted, set()
    elif previous and restarted:
        before, known_pods = _restarted(previous), set(map(attrgetter("uid"), previous.pods))
    else:
        before, known_pods = [], set()
    counts = {restart_key(*pair): pair[1].restarts for pair in before}
    for pod, container in restarted:
        key = restart_key(pod, container)
        new = min(container.restarts - counts.get(key, 0), RESTART_LIMIT)
        # Only the last restart has a time. Date the others early, so that they cannot look like a loop.
        earliest = previous.cluster_time if previous and pod.uid in known_pods else pod.created_at
        latest = container.last_exit.finished_at if container.last_exit else None
        added = [*[earliest] * (new - 1), latest or earliest] if new > 0 else []
        recent = [at for at in (*memory.restarts.get(key, ()), *added) if at and now - at <= RESTART_WINDOW]
        if recent:
            yield key, tuple(recent[-RESTART_LIMIT:])


def run_length(ended: Exit) -> timedelta | None:
    return ended.finished_at - ended.started_at if ended.started_at and ended.finished_at else None


def is_death(ended: Exit, node: Node, reboots: Iterable[datetime] = ()) -> bool:
    """Whether a long run ended, and not because its node restarted. Short runs make a crash loop instead."""
    lasted, ready = run_length(ended), ready_condition(node)
    if ended.reason in LOST or ended.finished_at is None or (lasted is not None and lasted < SETTLED):
        return False
    upsets = (*reboots, ready.last_transition_time if ready else None)
    return not any(at and abs(at - ended.finished_at) <= _AROUND_REBOOT for at in upsets)


def _deaths(
    memory: RecentHistory,
    current: Observation,
    restarted: _Restarted,
    reboots: Mapping[str, tuple[datetime, ...]],
) -> Iterator[tuple[str, tuple[datetime, ...]]]:
    nodes = {node.name: node for node in current.nodes} if restarted else {}
    for pod, container in restarted:
        key, ended, node = restart_key(pod, container), container.last_exit, nodes.get(pod.node_name)
        times = set(memory.deaths.get(key, ()))
        if node and ended and ended.finished_at and is_death(ended, node, reboots.get(node.uid, ())):
            times.add(ended.finished_at)
        if recent := sorted(at for at in times if current.cluster_time - at < DEATH_WINDOW):
            yield key, tuple(recent[-DEATH_LIMIT:])


def _reboots(
    memory: RecentHistory, previous: Observation | None, current: Observation
) -> Iterator[tuple[str, tuple[datetime, ...]]]:
    if "nodes" in current.missing:
        yield from memory.reboots.items()
    if previous and previous.nodes == current.nodes and not memory.reboots:
        return
    now = current.cluster_time
    boot_ids = {node.uid: node.info.boot_id for node in previous.nodes} if previous else {}
    for node in current.nodes:
        times = tuple(at for at in memory.reboots.get(node.uid, ()) if now - at < REBOOT_WINDOW)
        if has_rebooted(boot_ids.get(node.uid, ""), node.info.boot_id):
            times += (now,)
        if times:
            yield node.uid, times


def has_rebooted(old_boot_id: str, new_boot_id: str) -> bool:
    return bool(old_boot_id and new_boot_id) and old_boot_id != new_boot_id


def _revisions(
    memory: RecentHistory, previous: Observation | None, current: Observation
) -> Iterator[tuple[str, datetime]]:
    generations = {ds.uid: ds.generation for ds in previous.daemonsets} if previous else {}
    for daemonset in current.daemonsets:
        if previous and generations.get(daemonset.uid, daemonset.generation) != daemonset.generation:
            # Date it at the previous poll, or a long gap between polls would give it a new grace period.
            yield daemonset.uid, previous.cluster_time
        elif daemonset.uid in memory.revised_at:
            yield daemonset.uid, memory.revised_at[daemonset.uid]
