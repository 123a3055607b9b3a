"""The `Killing` events that show a probe to have stopped a container.

They are of type Normal, so the list of warnings lacks them. They are fetched only while a probe is failing.
"""

from clusters.errors import ClusterError
from clusters.kube import reduce, wire
from clusters.kube.api import KubeApi, decode
from clusters.kube.observation import Event, Observation

_KILLING_PROBES = ("Liveness probe", "Startup probe")
_QUERY: dict[str, object] = {"fieldSelector": "reason=Killing", "limit": 500}
_BYTE_LIMIT = 1_000_000
_SECONDS = 1.5


def read_probe_kills(
    api: KubeApi, observation: Observation, previous: Observation | None
) -> tuple[Event, ...]:
    suspects = _suspected_kills(observation)
    if not suspects:
        return ()
    if previous and suspects == _suspected_kills(previous):
        return previous.probe_kills
    namespaces = {namespace for namespace, _ in suspects.values()}
    scope = f"/namespaces/{namespaces.pop()}" if len(namespaces) == 1 else ""
    try:
        body = api.read_start(f"/api/v1{scope}/events", _QUERY, _BYTE_LIMIT, _SECONDS)
        page = decode(body, wire.Page[wire.Event])
    except ClusterError:
        # The probe's own warnings still show the kill, with less certainty.
        return previous.probe_kills if previous else ()
    events = (reduce.event(source, "v1") for source in page.items or ())
    return tuple(event for event in events if event and event.object_uid in suspects)


def _suspected_kills(observation: Observation) -> dict[str, tuple[str, int]]:
    """By pod UID: its namespace, and its restarts, which change with each kill."""
    probed = {event.object_uid for event in observation.events if event.message.startswith(_KILLING_PROBES)}
    if not probed:
        return {}
    namespaces = {daemonset.uid: daemonset.namespace for daemonset in observation.daemonsets}
    return {
        pod.uid: (namespaces[pod.owner_uid], restarts)
        for pod in observation.pods
        if pod.uid in probed
        and pod.owner_uid in namespaces
        and (restarts := sum(container.restarts for container in pod.containers))
    }
