"""Signs of failure in a pod that is bound to its node."""

from datetime import timedelta
from typing import NamedTuple

from clusters.analysis.index import ClusterIndex, latest
from clusters.analysis.memory import LOST, RESTART_LIMIT, restart_key
from clusters.analysis.restarts import is_looping
from clusters.analysis.wording import sentence
from clusters.kube.observation import Container, Exit, Pod

IMAGE_REASONS = frozenset(
    {
        "ErrImagePull",
        "ImagePullBackOff",
        "InvalidImageName",
        "ErrImageNeverPull",
        "ImageInspectError",
        "RegistryUnavailable",
        "SignatureValidationFailed",
    }
)
START_REASONS = frozenset(
    {
        "CreateContainerConfigError",
        "CreateContainerError",
        "RunContainerError",
        "PreCreateHookError",
        "PreStartHookError",
        "PostStartHookError",
    }
)
_STUCK_EVENTS = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
_EXPLAINING_EVENTS = (*_STUCK_EVENTS, "NetworkNotReady", "Unhealthy")
# A new node's first mounts and sandboxes often fail once. These causes do not pass by themselves.
_LASTING_CAUSES = ("not found", "hostPath type check failed", "no runtime for")
_PERSISTENCE = timedelta(minutes=2)


class Cause(NamedTuple):
    reason: str
    detail: str


def own_failure(pod: Pod, scene: ClusterIndex) -> Cause | None:
    """A failure of the pod's containers, as opposed to something that the node did to it."""
    if pod.gone_by or pod.phase == "Failed":
        return None
    for container in pod.containers:
        if cause := _container_failure(container):
            return cause
        finished = container.init and not container.sidecar and container.exit is not None
        if not finished and len(scene.memory.restarts.get(restart_key(pod, container), ())) >= RESTART_LIMIT:
            problem = f"restarted {RESTART_LIMIT} or more times in 10 minutes{_last_exit(container)}"
            return Cause("Restarting", f"{_named(container)} {problem}.")
        if is_looping(container, scene.clock):
            return Cause("CrashLoopBackOff", f"{_named(container)} keeps crashing{_last_exit(container)}.")
    return None


def _container_failure(container: Container) -> Cause | None:
    name, reason, ended = _named(container), container.waiting_reason, container.exit
    said = f": {container.waiting_message}" if container.waiting_message else ""
    if reason in IMAGE_REASONS:
        return Cause(reason, sentence(f"{name} cannot pull its image {container.image}".rstrip() + said))
    if reason in START_REASONS:
        return Cause(reason, sentence(f"{name} cannot start{said or f' ({reason})'}"))
    if reason == "CrashLoopBackOff":
        return Cause(reason, f"{name} keeps crashing{_last_exit(container)}.")
    if ended and ended.code != 0 and ended.reason not in LOST:
        return Cause(ended.reason or "Error", f"{name} exited with {_describe(ended)}.")
    return None


def node_failure(pod: Pod, scene: ClusterIndex) -> Cause | None:
    """The kubelet refused or evicted the pod, or cannot set it up."""
    if pod.gone_by:
        return None
    if pod.phase == "Failed":
        said = pod.message or pod.reason or "it gave no reason"
        return Cause(pod.reason or "PodFailed", sentence(f"The kubelet rejected or stopped the pod: {said}"))
    started = any(container.running or container.exit for container in pod.containers)
    if pod.phase == "Pending" and not started and (event := scene.last_event(pod.uid, _STUCK_EVENTS)):
        persists = latest(event.last_seen_at) - (pod.created_at or scene.now) >= _PERSISTENCE
        if persists or any(cause in event.message for cause in _LASTING_CAUSES):
            return Cause(event.reason, sentence(f"The pod cannot be set up: {event.message}"))
    return None


def why_unready(pod: Pod, scene: ClusterIndex) -> Cause:
    """The best explanation for a pod that shows no failure, yet is not available long after it should be."""
    if pod.gone_by:
        return Cause("StuckTerminating", "The pod is still terminating, long after it should have gone.")
    if event := scene.last_event(pod.uid, _EXPLAINING_EVENTS):
        return Cause(event.reason, sentence(f"The pod is not ready: {event.message}"))
    for container in pod.containers:
        if container.waiting_reason:
            return Cause(
                container.waiting_reason, f"{_named(container)} is stuck in {container.waiting_reason}."
            )
        if container.running and container.init and not container.sidecar:
            return Cause("InitNotFinished", f"{_named(container)} has not finished.")
    if running := next((container for container in pod.containers if container.running), None):
        return Cause(
            "NotReady", f"{_named(running)} is running, but the pod is not ready{_last_exit(running)}."
        )
    return Cause("NotReady", "The pod has not become ready, and reports no cause.")


def _named(container: Container) -> str:
    kind = "Sidecar" if container.sidecar else "Init container" if container.init else "Container"
    return f"{kind} {container.name}"


def _last_exit(container: Container) -> str:
    return f"; it last exited with {_describe(container.last_exit)}" if container.last_exit else ""


def _describe(ended: Exit) -> str:
    return f"code {ended.code} ({ended.reason})" if ended.reason else f"code {ended.code}"
