"""Small Observations, written out by hand. Everything is long settled unless a test says otherwise."""

from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from clusters.kube.observation import (
    Condition,
    Container,
    DaemonSet,
    DaemonSetStatus,
    Event,
    Exit,
    Node,
    NodeInfo,
    Observation,
    Pod,
    Revision,
    Scheduling,
    Taint,
)

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
OLD = NOW - timedelta(days=400)
UNREACHABLE = ("node.kubernetes.io/unreachable:NoSchedule", "node.kubernetes.io/unreachable:NoExecute")


def ago(**amount):
    return NOW - timedelta(**amount)


def later(**amount):
    return NOW + timedelta(**amount)


def taint(text):
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return Taint(key, value, effect)


def node(name, pool="general", labels=None, taints=(), ready="True", since=None, info=None, **fields):
    """`ready` is the Ready condition's status, and `since` is when it last changed."""
    created_at = fields.pop("created_at", OLD)
    system = {
        "architecture": "amd64",
        "boot_id": f"boot-{name}",
        "container_runtime_version": "containerd://2.0.0",
        "kernel_version": "5.15.0",
        "kubelet_version": "v1.34.3",
        "machine_id": f"machine-{name}",
        "operating_system": "linux",
        "os_image": "Ubuntu 22.04",
        "system_uuid": f"uuid-{name}",
    } | (info or {})
    return Node(
        fields.pop("uid", f"uid-{name}"),
        name,
        created_at,
        labels={
            "kubernetes.io/os": system["operating_system"],
            **({"agentpool": pool} if pool else {}),
            **(labels or {}),
        },
        taints=tuple(map(taint, taints)),
        conditions=(Condition("Ready", ready, last_transition_time=since or created_at),),
        info=NodeInfo(**system),
        **fields,
    )


def nodes(count, pool="general", **fields):
    return [node(f"{pool}-{index}", pool, **fields) for index in range(count)]


def dead(name, **fields):
    return node(name, ready="Unknown", taints=UNREACHABLE, **{"since": ago(hours=1)} | fields)


def daemonset(name="agent", version=1, selector=None, tolerations=(), affinity=None, **fields):
    """Version N has generation N, revision hash vN and image NAME:N."""
    defaults = {
        "uid": f"uid-{name}",
        "namespace": "agents",
        "created_at": OLD,
        "generation": version,
        "template_generation": str(version),
        "images": (f"{name}:{version}",),
        "scheduling": Scheduling("", selector or {}, affinity, tuple(tolerations)),
        "status": DaemonSetStatus(observed_generation=version),
    }
    return DaemonSet(name=name, **defaults | fields)


def pod(owner, on, version=None, **fields):
    version = version or owner.generation
    created_at = fields.get("created_at", OLD)
    defaults = {
        "uid": f"uid-{owner.name}-{on.name}-v{version}",
        "name": f"{owner.name}-{on.name}-v{version}",
        "created_at": created_at,
        "revision_hash": f"v{version}",
        "template_generation": str(version),
        "ready": True,
        "ready_changed_at": created_at,
    }
    return Pod(owner_uid=owner.uid, node_name=on.name, **defaults | fields)


def pods(owner, on, version=None, **fields):
    """One on each of these nodes, whether or not it belongs there."""
    return [pod(owner, each, version, **fields) for each in on]


def waiting(owner, on, reason="CrashLoopBackOff", message="", **fields):
    last_exit = Exit(1, "Error") if reason == "CrashLoopBackOff" else None
    container = Container(
        "main", owner.images[0], waiting_reason=reason, waiting_message=message, last_exit=last_exit
    )
    return pod(owner, on, ready=False, containers=(container,), **fields)


def unscheduled(owner, on, message, **fields):
    turned_away = {"unscheduled_reason": "Unschedulable", "unscheduled_message": message}
    return pod(owner, on, bound=False, phase="Pending", ready=False, **turned_away, **fields)


def event(about, reason, message, at=NOW):
    return Event(f"event-{about.uid}-{reason}", about.uid, reason, message, at)


def observe(nodes=(), daemonsets=(), pods=None, at=NOW, revised_at=OLD, on=None, **fields):
    """Give the `pods`, or the nodes `on` which every DaemonSet has a healthy one.

    With neither, that is every node, as long as there is no taint or selector to make it a question.
    The product's placement is never asked, or a mistake in it would agree with its own test data.
    """
    if pods is None:
        running_on = _every_node(nodes, daemonsets) if on is None else on
        pods = [pod(owner, each) for owner in daemonsets for each in running_on]
    revisions = tuple(
        Revision(
            f"{owner.uid}-r{number}",
            owner.uid,
            number,
            f"v{number}",
            revised_at if number == owner.generation else OLD,
            (f"{owner.name}:{number}",),
        )
        for owner in daemonsets
        for number in range(max(owner.generation - 9, 1), owner.generation + 1)
    )
    observation = Observation(at, at, "v1.34.3", tuple(nodes), tuple(daemonsets), tuple(pods), revisions)
    return replace(observation, **fields)


def _every_node(nodes, daemonsets):
    for owner in daemonsets:
        scheduling = owner.scheduling
        chooses = scheduling.node_name or scheduling.node_selector or scheduling.affinity is not None
        if chooses or any(each.taints for each in nodes):
            raise TypeError(
                "With taints or selectors, tell observe() where the pods are: on=[nodes] or pods="
            )
    return nodes
