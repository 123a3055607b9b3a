"""The events that show a kubelet to have stopped a container: for a failed probe, or with its sandbox.

They are of type Normal, so the list of warnings lacks them. They are fetched only when a restart may be one.
"""

from clusters.errors import ClusterError
from clusters.kube import reduce, wire
from clusters.kube.api import KubeApi, decode
from clusters.kube.observation import Container, Event, Observation

_KILLING_PROBES = ("Liveness probe", "Startup probe")
_STOPPED_CODES = (0, 2, 137, 143)
_BYTE_LIMIT = 1_000_000
_SECONDS = 1.5

# By pod UID: its namespace, and its restarts, which change with each kill.
_Suspects = dict[str, tuple[str, int]]


def read_probe_kills(
    api: KubeApi, observation: Observation, previous: Observation | None
) -> tuple[Event, ...]:
    before = _suspected_kills(previous) if previous else {}
    known = previous.probe_kills if previous else ()
    kills: list[Event] = []
    for reason, suspects in _suspected_kills(observation).items():
        fresh = None if suspects == before.get(reason) else _fetch(api, reason, suspects)
        events = known if fresh is None else fresh
        kills += (event for event in events if event.reason == reason and event.object_uid in suspects)
    return tuple(kills)


def _fetch(api: KubeApi, reason: str, suspects: _Suspects) -> list[Event] | None:
    namespaces = {namespace for namespace, _ in suspects.values()}
    scope = f"/namespaces/{namespaces.pop()}" if len(namespaces) == 1 else ""
    query: dict[str, object] = {"fieldSelector": f"reason={reason}", "limit": 500}
    try:
        body = api.read_start(f"/api/v1{scope}/events", query, _BYTE_LIMIT, _SECONDS)
        page = decode(body, wire.Page[wire.Event])
    except ClusterError:
        # A probe's own warnings still show the kill, with less certainty.
        return None
    return [event for source in page.items or () if (event := reduce.event(source, "v1"))]


def _suspected_kills(observation: Observation) -> dict[str, _Suspects]:
    """By the reason of the event that would confirm them."""
    probed = {event.object_uid for event in observation.events if event.message.startswith(_KILLING_PROBES)}
    namespaces = {daemonset.uid: daemonset.namespace for daemonset in observation.daemonsets}
    found: dict[str, _Suspects] = {}
    for pod in observation.pods:
        restarts = sum(container.restarts for container in pod.containers) if pod.containers else 0
        if not restarts or pod.owner_uid not in namespaces:
            continue
        if pod.uid in probed or any(map(_keeps_being_stopped, pod.containers)):
            reason = "Killing" if pod.uid in probed else "SandboxChanged"
            found.setdefault(reason, {})[pod.uid] = namespaces[pod.owner_uid], restarts
    return found


def _keeps_being_stopped(container: Container) -> bool:
    ended = container.exit or container.last_exit
    if ended is None or container.restarts < 3 or container.has_finished:
        return False
    return ended.code in _STOPPED_CODES and ended.reason != "OOMKilled"
