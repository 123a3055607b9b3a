"""Objects as a kubelet or a person would send them. tests/realnodes compares them with real kubelets'."""

import uuid
from datetime import UTC, datetime

CAPACITY = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"}
# A crash loop has three faces. The container has just ended, waits out its back-off, or runs again.
# With no readiness probe, it is Ready for as long as it runs.
JUST_CRASHED, BETWEEN_CRASHES = "JustCrashed", "BetweenCrashes"
CRASHES = (JUST_CRASHED, "CrashLoopBackOff", BETWEEN_CRASHES, "OOMKilled")
_SOME_POD = {"name": "agent", "namespace": "default", "uid": str(uuid.UUID(int=0))}
_WELL = {
    "MemoryPressure": ("False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    "DiskPressure": ("False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    "PIDPressure": ("False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
    "Ready": ("True", "KubeletReady", "kubelet is posting ready status"),
}
_SILENT = ("Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(kind, status, reason="", message=""):
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": now()}


def node_conditions(alive=True):
    return [
        condition(kind, *(well if alive else _SILENT)) | {"lastHeartbeatTime": now()}
        for kind, well in _WELL.items()
    ]


def taint(text):
    """From kubectl's key[=value]:Effect."""
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


def node(name, labels=None, taints=(), info=None, capacity=None, pool=None):
    standard = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    standard |= labels or {}
    for kind in ("os", "arch"):
        standard.setdefault(f"beta.kubernetes.io/{kind}", standard[f"kubernetes.io/{kind}"])
    if pool:
        standard.setdefault("kubernetes.azure.com/agentpool", pool)
    system = {
        "architecture": "amd64",
        "bootID": str(uuid.uuid4()),
        "containerRuntimeVersion": "containerd://1.7.28-1",
        "kernelVersion": "5.15.0-1092-azure",
        "kubeProxyVersion": "",
        "kubeletVersion": "v1.34.1",
        "machineID": uuid.uuid4().hex,
        "operatingSystem": "linux",
        "osImage": "Ubuntu 22.04.5 LTS",
        "systemUUID": str(uuid.uuid4()),
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": standard},
        "spec": {"taints": [taint(each) if isinstance(each, str) else each for each in taints]},
        "status": {
            "capacity": CAPACITY | (capacity or {}),
            "allocatable": CAPACITY | (capacity or {}),
            "conditions": node_conditions(),
            "nodeInfo": system | (info or {}),
        },
    }


def daemonset(name, namespace="default", image=None, spec=None, **pod_spec):
    """`spec` adds to the DaemonSet's spec; keywords such as nodeSelector add to its pods' spec."""
    container = {"name": "agent", "image": image or f"registry.invalid/{name}:1"}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]} | pod_spec}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template} | (spec or {}),
    }


def pod_status(containers, failure=None, pod=None):
    """Running and Ready, or failing. `pod` is its metadata, which a back-off's message names.

    `failure` is a reason to wait, such as ImagePullBackOff, or one of CRASHES.
    """
    statuses = [_container_status(container, failure, pod or _SOME_POD) for container in containers]
    readiness = {"status": "True"}
    if unready := [status["name"] for status in statuses if not status["ready"]]:
        message = f"containers with unready status: [{' '.join(unready)}]"
        readiness = {"status": "False", "reason": "ContainersNotReady", "message": message}
    return {
        "phase": "Running" if failure in (None, *CRASHES) else "Pending",
        "startTime": now(),
        "conditions": [
            *(condition(kind, "True") for kind in ("PodReadyToStartContainers", "Initialized")),
            *(condition(kind, **readiness) for kind in ("Ready", "ContainersReady")),
            condition("PodScheduled", "True"),
        ],
        "containerStatuses": statuses,
    }


def _container_status(container, failure, pod):
    runs = failure in (None, BETWEEN_CRASHES)
    crashes = failure in CRASHES
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "ready": runs,
        "started": runs,
        "restartCount": 5 if crashes else 0,
        "state": {"running": {"startedAt": now()}} if runs else _stopped(container, failure, pod),
        "lastState": _terminated(failure) if crashes else {},
    }


def _stopped(container, failure, pod):
    if failure == JUST_CRASHED:
        return _terminated(failure)
    if failure in CRASHES:
        where = f"container={container['name']} pod={pod['name']}_{pod['namespace']}({pod['uid']})"
        return {
            "waiting": {"reason": "CrashLoopBackOff", "message": f"back-off 2m40s restarting failed {where}"}
        }
    image = container["image"]
    not_found = (
        f'rpc error: code = NotFound desc = failed to pull and unpack image "{image}": '
        f'failed to resolve reference "{image}": {image}: not found'
    )
    messages = {
        "ErrImagePull": not_found,
        "ImagePullBackOff": f'Back-off pulling image "{image}": ErrImagePull: {not_found}',
    }
    return {"waiting": {"reason": failure, "message": messages.get(failure, "")}}


def _terminated(failure):
    code, reason = (137, failure) if failure == "OOMKilled" else (1, "Error")
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": now(), "finishedAt": now()}}
