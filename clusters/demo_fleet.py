"""A made-up fleet for `make demo`, caught in the middle of a bad rollout: sensor 2.1 fails on one kernel."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from clusters.kube import observation as kube
from clusters.models import Cluster, Requirement, Waiver
from clusters.recording.recorder import record

LABEL = {"data": "made-up"}
_STEPS = 14
# The longest that still counts as observed, at the default interval.
_STEP = timedelta(seconds=90)
_OLD_KERNEL, _NEW_KERNEL = "6.1.141", "6.12.55"
_NEW_VERSION = "2.1.0"
_NEVER = 99
_ERROR = "cannot attach the eBPF probe: kernel symbol do_unlinkat was not found"


class _Site(NamedTuple):
    name: str
    env: str
    ring: str
    nodes: int
    # Its last nodes have the new kernel.
    new_kernels: int
    # The step at which it starts to roll out. Two nodes then follow at each step, until one fails.
    starts_at: int = _NEVER
    version: str = "2.0.4"
    subject: str = "security/sensor"
    repository: str = "registry.example.com/acme/sensor"


_MIRRORED = {"subject": "agents/acme-sensor", "repository": "mirror.example.net/acme/sensor"}
_SITES = (
    _Site("dev-eu", "dev", "0", 6, 0, starts_at=2),
    _Site("dev-us", "dev", "0", 6, 1, starts_at=3),
    _Site("shop-eu", "prod", "1", 10, 1, starts_at=6),
    _Site("shop-us", "prod", "1", 10, 1, starts_at=7),
    _Site("search-eu", "prod", "1", 8, 1, 7, "2.0.4", **_MIRRORED),
    _Site("search-us", "prod", "1", 8, 1, 8, "2.0.4", **_MIRRORED),
    _Site("payments-eu", "prod", "2", 12, 6, starts_at=12),
    _Site("payments-us", "prod", "2", 12, 4),
    _Site("warehouse", "prod", "2", 5, 0, version="1.9.2"),
    _Site("sandbox", "dev", "2", 3, 0, version=""),
)


def load_demo_fleet() -> list[Cluster]:
    """Makes nothing if any of its names is in use."""
    if Cluster.objects.filter(name__in=[site.name for site in _SITES]).exists():
        return []
    clusters = [
        Cluster.objects.create(
            name=site.name, source=Cluster.Source.DUMP, labels={"env": site.env, "ring": site.ring, **LABEL}
        )
        for site in _SITES
    ]
    _require_sensor(waived=clusters[-1])
    start = timezone.now().replace(microsecond=0) - _STEP * (_STEPS - 1)
    for step in range(_STEPS):
        for site, cluster in zip(_SITES, clusters, strict=True):
            record(cluster, _observe(site, start, step))
    return clusters


def _require_sensor(waived: Cluster) -> None:
    chosen = {"all_clusters": False, "cluster_selector": "data=made-up"}
    subjects = sorted({site.subject for site in _SITES})
    requirement, is_new = Requirement.objects.get_or_create(
        name="Sensor", defaults={"daemonsets": subjects, **chosen}
    )
    if is_new:
        terms = {"owner": "platform team", "reason": "It holds no customer data, and is rebuilt every night."}
        expires_at = timezone.now() + timedelta(days=90)
        Waiver.objects.create(requirement=requirement, cluster=waived, expires_at=expires_at, **terms)


def _observe(site: _Site, start: datetime, step: int) -> kube.Observation:
    at, long_ago = start + _STEP * step, start - timedelta(days=20)
    nodes = tuple(_node(site, number, long_ago) for number in range(site.nodes))
    if not site.version:
        return kube.Observation(at, at, "v1.34.3", nodes)
    pods, is_stuck = [], False
    for number, node in enumerate(nodes):
        turn = site.starts_at + number // 2
        if turn > step or is_stuck:
            pods.append(_pod(site, node, 1, long_ago))
        else:
            is_stuck = node.info.kernel_version == _NEW_KERNEL
            pods.append(_pod(site, node, 2, start + _STEP * turn, (step - turn + 3) * is_stuck))
    begun = (long_ago, start + _STEP * site.starts_at)[: 1 + (step >= site.starts_at)]
    revisions = tuple(
        kube.Revision(f"{site.name}-{number}", site.name, number, f"r{number}", when, _images(site, number))
        for number, when in enumerate(begun, start=1)
    )
    daemonset = _daemonset(site, len(revisions), pods, long_ago)
    return kube.Observation(at, at, "v1.34.3", nodes, (daemonset,), tuple(pods), revisions)


def _node(site: _Site, number: int, created_at: datetime) -> kube.Node:
    is_new = number >= site.nodes - site.new_kernels
    name = f"{site.name}-{number}"
    info = kube.NodeInfo(
        architecture="amd64",
        container_runtime_version="containerd://2.0.5",
        kernel_version=_NEW_KERNEL if is_new else _OLD_KERNEL,
        kubelet_version="v1.34.3",
        operating_system="linux",
        os_image="Debian GNU/Linux 12",
    )
    labels = {"agentpool": "next" if is_new else "general", "kubernetes.io/os": "linux"}
    ready = kube.Condition("Ready", "True", last_transition_time=created_at)
    return kube.Node(name, name, created_at, labels, conditions=(ready,), info=info)


def _images(site: _Site, revision: int) -> tuple[str, ...]:
    return (f"{site.repository}:{_NEW_VERSION if revision == 2 else site.version}",)


def _pod(site: _Site, node: kube.Node, revision: int, created_at: datetime, crashes: int = 0) -> kube.Pod:
    name, images = f"sensor-r{revision}-{node.name}", _images(site, revision)
    ended = kube.Exit(1, "Error", message=_ERROR)
    crashing = kube.Container(
        "sensor", images[0], restarts=crashes, waiting_reason="CrashLoopBackOff", last_exit=ended
    )
    return kube.Pod(
        uid=name,
        name=name,
        owner_uid=site.name,
        node_name=node.name,
        created_at=created_at,
        revision_hash=f"r{revision}",
        template_generation=str(revision),
        ready=not crashes,
        ready_changed_at=created_at,
        containers=(crashing,) if crashes else (),
        images=images,
    )


def _daemonset(site: _Site, revision: int, pods: list[kube.Pod], created_at: datetime) -> kube.DaemonSet:
    ready = sum(pod.ready for pod in pods)
    status = kube.DaemonSetStatus(
        current_number_scheduled=len(pods),
        desired_number_scheduled=len(pods),
        number_available=ready,
        number_ready=ready,
        number_unavailable=len(pods) - ready,
        updated_number_scheduled=sum(pod.template_generation == str(revision) for pod in pods),
        observed_generation=revision,
    )
    namespace, _, name = site.subject.partition("/")
    return kube.DaemonSet(
        uid=site.name,
        namespace=namespace,
        name=name,
        created_at=created_at,
        generation=revision,
        template_generation=str(revision),
        images=_images(site, revision),
        status=status,
        app="sensor",
    )
