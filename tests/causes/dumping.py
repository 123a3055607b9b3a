"""Writes an incident as `kubectl cluster-info dump --output-directory` would."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)
NAMESPACE = "agents"


def ago(seconds):
    return (NOW - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Container:
    """`log` is what every pod prints, `well` follows it on working pods, and `ill` on failing ones.

    A failing one has an `exit` code, or is `waiting` with (reason, message), or is merely `unready`.
    """

    name: str = "agent"
    log: str = ""
    well: str = ""
    ill: str = ""
    exit: int | None = None
    waiting: tuple[str, str] | None = None
    unready: bool = False
    ended_at: int = 100
    # It logs `ill` on the failing nodes, and yet counts as ready.
    hangs: bool = False
    spec: dict = field(default_factory=dict)


@dataclass
class Incident:
    """The first `failing` nodes fail, and `odd` says how they differ. A right summary matches `needs`."""

    report: str
    answer: str
    needs: tuple[str, ...]
    nodes: int
    failing: int
    containers: list[Container]
    odd: dict = field(default_factory=dict)
    events: tuple[tuple[str, str, int], ...] = ()
    pod_spec: dict = field(default_factory=dict)
    new_revision: bool = False
    not_ready: bool = False
    never: tuple[str, ...] = ()
    # Words that the fix must hold.
    fix: str = ""


def write(incident, folder):
    names = [f"node-{index}" for index in range(incident.nodes)]
    pods = [_pod(incident, name, index < incident.failing) for index, name in enumerate(names)]
    events = [_event(pod, *event) for pod in pods[: incident.failing] for event in incident.events]
    _list(folder / "nodes.json", "Node", [_node(incident, index) for index in range(incident.nodes)])
    _list(folder / NAMESPACE / "daemonsets.json", "DaemonSet", [_daemonset(incident)])
    _list(folder / NAMESPACE / "pods.json", "Pod", pods)
    _list(folder / NAMESPACE / "events.json", "Event", events)
    for index, pod in enumerate(pods):
        name = pod["metadata"]["name"]
        parts = [_log(each, name, index, index < incident.failing) for each in incident.containers]
        (folder / NAMESPACE / name).mkdir(exist_ok=True)
        (folder / NAMESPACE / name / "logs.txt").write_text("".join(parts))


def _list(path, kind, items):
    path.parent.mkdir(parents=True, exist_ok=True)
    version = "apps/v1" if kind == "DaemonSet" else "v1"
    path.write_text(json.dumps({"kind": f"{kind}List", "apiVersion": version, "items": items}))


def _log(container, pod, index, fails):
    text = container.log + (
        container.ill if fails and (_is_ill(container) or container.hangs) else container.well
    )
    if fails and container.waiting:
        text = f'Request log error: container "{container.name}" in pod "{pod}" is waiting to start\n'
    lines = [
        line.replace("@T", f"11:58:{(index + number) % 60:02}.{(index + 3) * (number + 7) * 977:06}"[:15])
        .replace("@NODE", f"node-{index}")
        .replace("@IP", f"10.20.0.{index + 11}")
        for number, line in enumerate(text.splitlines())
        if line
    ]
    title = f"logs for container {container.name} of pod {NAMESPACE}/{pod}"
    return "\n".join([f"==== START {title} ====", *lines, f"==== END {title} ====", ""])


def _node(incident, index):
    fails = index < incident.failing
    odd = incident.odd if fails else {}
    info = {
        "kernelVersion": "6.8.0-51-generic",
        "osImage": "Ubuntu 24.04.1 LTS",
        "containerRuntimeVersion": "containerd://1.7.27",
        "kubeletVersion": "v1.32.4",
        "operatingSystem": "linux",
        "architecture": "amd64",
        "machineID": f"machine-{index}",
    } | {key: value for key, value in odd.items() if "/" not in key}
    labels = {
        "kubernetes.io/hostname": f"node-{index}",
        "kubernetes.io/os": info["operatingSystem"],
        "kubernetes.io/arch": info["architecture"],
        "topology.kubernetes.io/zone": f"zone-{index % 3}",
        "node.kubernetes.io/instance-type": "m8",
    } | {key: value for key, value in odd.items() if "/" in key}
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": ago(3000)}
    spec = {}
    if fails and incident.not_ready:
        message = (
            "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady "
            "message:Network plugin returns error: cni plugin not initialized"
        )
        ready |= {"status": "False", "reason": "KubeletNotReady", "message": message}
        spec = {"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]}
    born = 3000 if fails and incident.not_ready else 40 * 86400
    return {
        "metadata": {
            "name": f"node-{index}",
            "uid": f"n{index}",
            "creationTimestamp": ago(born),
            "labels": labels,
        },
        "spec": spec,
        "status": {
            "allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110"},
            "conditions": [ready | {"lastHeartbeatTime": ago(5)}],
            "nodeInfo": info,
        },
    }


def _pod_spec(incident, is_new):
    version = "2.0.0" if is_new else "1.9.4"
    containers = [
        {"name": each.name, "image": f"registry.example.com/{each.name}:{version}"} | each.spec
        for each in incident.containers
    ]
    return {"containers": containers, "tolerations": [{"operator": "Exists"}]} | incident.pod_spec


def _daemonset(incident):
    generation, ready = 1 + incident.new_revision, incident.nodes - incident.failing
    return {
        "metadata": {
            "name": "agent",
            "namespace": NAMESPACE,
            "uid": "agent",
            "generation": generation,
            "creationTimestamp": ago(30 * 86400),
            "annotations": {"deprecated.daemonset.template.generation": str(generation)},
        },
        "spec": {
            "selector": {"matchLabels": {"app": "agent"}},
            "template": {
                "metadata": {"labels": {"app": "agent"}},
                "spec": _pod_spec(incident, incident.new_revision),
            },
            "updateStrategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"maxUnavailable": incident.failing},
            },
        },
        "status": {
            "observedGeneration": generation,
            "desiredNumberScheduled": incident.nodes,
            "currentNumberScheduled": incident.nodes,
            "updatedNumberScheduled": incident.failing if incident.new_revision else incident.nodes,
            "numberReady": ready,
            "numberAvailable": ready,
            "numberUnavailable": incident.failing,
        },
    }


def _is_ill(container):
    return container.exit is not None or container.waiting or container.unready


def _status(container, fails):
    status = {"name": container.name, "ready": True, "started": True, "restartCount": 0}
    status["state"] = {"running": {"startedAt": ago(2900)}}
    if not fails or not _is_ill(container):
        return status
    if container.unready:
        return status | {"ready": False}
    reason, message = container.waiting or ("CrashLoopBackOff", "back-off 5m0s restarting failed container")
    status |= {"ready": False, "started": False, "state": {"waiting": {"reason": reason, "message": message}}}
    if container.exit is not None:
        ended = {"exitCode": container.exit, "reason": "Error" if container.exit else "Completed"}
        ended |= {"startedAt": ago(container.ended_at + 20), "finishedAt": ago(container.ended_at)}
        status |= {"restartCount": 14, "lastState": {"terminated": ended}}
    return status


def _pod(incident, node, fails):
    is_new = fails and incident.new_revision
    owner = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "name": "agent",
        "uid": "agent",
        "controller": True,
    }
    labels = {
        "controller-revision-hash": "new" if is_new else "old",
        "pod-template-generation": str(1 + is_new),
    }
    return {
        "metadata": {
            "name": f"agent-{node[5:]}x7k",
            "namespace": NAMESPACE,
            "uid": f"pod-{node}",
            "creationTimestamp": ago(2950),
            "labels": labels | {"app": "agent"},
            "ownerReferences": [owner],
        },
        "spec": _pod_spec(incident, is_new) | {"nodeName": node},
        "status": {
            "phase": "Pending" if fails and any(each.waiting for each in incident.containers) else "Running",
            "startTime": ago(2950),
            "conditions": [
                {"type": "PodScheduled", "status": "True", "lastTransitionTime": ago(2950)},
                {"type": "Ready", "status": str(not fails), "lastTransitionTime": ago(2890)},
            ],
            "containerStatuses": [_status(each, fails) for each in incident.containers],
        },
    }


def _event(pod, reason, message, last_seconds_ago):
    about = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
    name = f"{about['name']}.{reason}{last_seconds_ago}"
    return {
        "metadata": {"name": name, "namespace": NAMESPACE, "uid": name},
        "involvedObject": about | {"kind": "Pod", "apiVersion": "v1"},
        "type": "Normal" if reason in ("Killing", "Pulled", "SandboxChanged") else "Warning",
        "reason": reason,
        "message": message,
        "count": 1 if last_seconds_ago > 1000 else 14,
        "firstTimestamp": ago(2900),
        "lastTimestamp": ago(last_seconds_ago),
        "source": {"component": "kubelet", "host": pod["spec"]["nodeName"]},
    }
