"""Objects as a kubelet or a person would send them."""

import uuid
from datetime import UTC, datetime

CAPACITY = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"}
CRASHES = ("CrashLoopBackOff", "OOMKilled")


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(kind, status, reason=""):
    return {"type": kind, "status": status, "reason": reason, "lastTransitionTime": now()}


def taint(text):
    """From kubectl's key[=value]:Effect."""
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


def node(name, labels=None, taints=(), info=None, capacity=None, pool=None):
    standard = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    if pool:
        standard["kubernetes.azure.com/agentpool"] = pool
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
        "metadata": {"name": name, "labels": standard | (labels or {})},
        "spec": {"taints": [taint(each) if isinstance(each, str) else each for each in taints]},
        "status": {
            "capacity": CAPACITY | (capacity or {}),
            "allocatable": CAPACITY | (capacity or {}),
            "conditions": [condition("Ready", "True", "KubeletReady")],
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


def pod_status(containers, failure=None):
    """Running and Ready, or failing for a reason such as ImagePullBackOff, CrashLoopBackOff or OOMKilled."""
    ready = "False" if failure else "True"
    return {
        "phase": "Running" if failure in (None, *CRASHES) else "Pending",
        "startTime": now(),
        "conditions": [
            *(condition(kind, "True") for kind in ("PodScheduled", "Initialized")),
            *(condition(kind, ready) for kind in ("ContainersReady", "Ready")),
        ],
        "containerStatuses": [_container_status(container, failure) for container in containers],
    }


def _container_status(container, failure):
    status = {"name": container["name"], "image": container["image"], "imageID": "", "ready": not failure}
    if not failure:
        return status | {"restartCount": 0, "state": {"running": {"startedAt": now()}}}
    if failure not in CRASHES:
        message = f'Back-off pulling image "{container["image"]}"' if "Image" in failure else ""
        return status | {"restartCount": 0, "state": {"waiting": {"reason": failure, "message": message}}}
    ended = (
        {"exitCode": 137, "reason": failure} if failure == "OOMKilled" else {"exitCode": 1, "reason": "Error"}
    )
    return status | {
        "restartCount": 5,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": ended | {"finishedAt": now()}},
    }
