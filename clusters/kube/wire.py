"""The few fields of Kubernetes' JSON that Everynode reads. The decoder skips the rest unbuilt."""

import re
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import field

from clusters.kube.observation import AffinityTerm, Condition, DaemonSetStatus, NodeInfo, Taint, Toleration
from clusters.kube.quantities import Quantity
from clusters.kube.wire_base import Wire as Wire
from clusters.kube.wire_probes import Endpoint, Handler, Lifecycle
from clusters.kube.wire_security import Named, SecurityContext

_T = TypeVar("_T")
# An object of which every field is kept.
Json = dict[str, Any]
# Where `clusters.kube.decoding` notes, in an object's metadata, why the rest of it is lacking.
UNREADABLE = "everynode.io/unreadable"
# An escaped backslash and a whole pair come first, so that neither is taken for half of a pair.
_SURROGATES = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


class Owner(Wire, frozen=True):
    kind: str = ""
    uid: str = ""
    controller: bool = False


class NamedOwner(Owner, frozen=True):
    name: str = ""


class _Noted(Wire, frozen=True, kw_only=True):
    # By keyword, so that the fields of its subclasses stay in their released places.
    unreadable: str = field(default="", name=UNREADABLE)


class BriefMeta(_Noted, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    owner_references: tuple[Owner, ...] = ()

    @property
    def key(self) -> str:
        """The UID. A dump that was tidied for sharing may have none."""
        return self.uid or f"{self.namespace}/{self.name}"


class Meta(BriefMeta, frozen=True):
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class FieldManager(Wire, frozen=True):
    manager: str = ""


class ManagedMeta(Meta, frozen=True):
    owner_references: tuple[NamedOwner, ...] = ()
    managed_fields: tuple[FieldManager, ...] = ()


class RevisionLabels(Wire, frozen=True):
    hash: str = field(default="", name="controller-revision-hash")
    template_generation: str = field(default="", name="pod-template-generation")


class OwnedMeta(BriefMeta, frozen=True):
    labels: RevisionLabels = RevisionLabels()


class NodeSpec(Wire, frozen=True):
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class Allocatable(Wire, frozen=True):
    """A released name. NodeStatus keeps every resource."""

    pods: str | int = ""


class NodeStatus(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()
    node_info: NodeInfo = NodeInfo()
    allocatable: dict[str, Quantity] = {}


class Node(Wire, frozen=True):
    metadata: Meta
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class RequiredAffinity(Wire, frozen=True):
    node_selector_terms: tuple[AffinityTerm, ...] | None = None


class NodeAffinity(Wire, frozen=True):
    required: RequiredAffinity | None = field(
        default=None, name="requiredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()

    @property
    def terms(self) -> tuple[AffinityTerm, ...] | None:
        required = self.node_affinity.required
        return None if required is None else required.node_selector_terms or ()


class PodAffinity(Wire, frozen=True):
    required: Any = field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class TemplateAffinity(Affinity, frozen=True):
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Port(Wire, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = ""
    host_ip: str = field(default="", name="hostIP")


class Resources(Wire, frozen=True):
    requests: dict[str, Quantity] = {}
    limits: dict[str, Quantity] = {}


class Container(Wire, frozen=True):
    name: str = ""
    image: str = ""
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()
    resources: Resources = Resources()

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class Mount(Wire, frozen=True):
    name: str = ""
    mount_path: str = ""


class TemplateContainer(Container, frozen=True):
    # These three may hold secrets. See `clusters.kube.blueprints` for what is kept of them.
    command: tuple[Any, ...] = ()
    args: tuple[Any, ...] = ()
    env: tuple[Json, ...] = ()
    volume_mounts: tuple[Mount, ...] = ()
    security_context: SecurityContext = SecurityContext()
    liveness_probe: Handler = Handler()
    readiness_probe: Handler = Handler()
    startup_probe: Handler = Handler()
    lifecycle: Lifecycle = Lifecycle()


class PodSpec(Wire, frozen=True):
    node_name: str = ""
    affinity: Affinity = Affinity()
    init_containers: tuple[Container, ...] = ()
    containers: tuple[Container, ...] | None = None
    host_network: bool = False
    priority: int = 0
    overhead: dict[str, Quantity] | None = None
    # Of the whole pod.
    resources: Resources | None = None


class TemplateSpec(PodSpec, frozen=True):
    affinity: TemplateAffinity = TemplateAffinity()
    init_containers: tuple[TemplateContainer, ...] = ()
    containers: tuple[TemplateContainer, ...] | None = None
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    termination_grace_period_seconds: int = 30
    runtime_class_name: str = ""
    priority_class_name: str = ""
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")
    security_context: SecurityContext = SecurityContext()
    volumes: tuple[Json, ...] = ()
    os: Named = Named()
    service_account_name: str = ""
    dns_policy: str = ""
    image_pull_secrets: tuple[Named, ...] = ()
    scheduler_name: str = ""
    scheduling_gates: tuple[Named, ...] = ()


class TemplateMeta(Wire, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Template(Wire, frozen=True):
    spec: TemplateSpec = TemplateSpec()
    metadata: TemplateMeta = TemplateMeta()


class LabelSelector(Wire, frozen=True):
    match_labels: dict[str, str] = {}


class RollingUpdate(Wire, frozen=True):
    max_unavailable: int | str = 1
    max_surge: int | str = 0


class UpdateStrategy(Wire, frozen=True):
    type: str = ""
    rolling_update: RollingUpdate = RollingUpdate()


class DaemonSetSpec(Wire, frozen=True):
    template: Template = Template()
    update_strategy: UpdateStrategy = UpdateStrategy()
    min_ready_seconds: int = 0
    # Only in extensions/v1beta1.
    template_generation: int | None = None
    selector: LabelSelector = LabelSelector()


class DaemonSet(Wire, frozen=True):
    metadata: ManagedMeta
    spec: DaemonSetSpec
    status: DaemonSetStatus


class RevisionData(Wire, frozen=True):
    spec: DaemonSetSpec = DaemonSetSpec()


class ControllerRevision(Wire, frozen=True):
    metadata: OwnedMeta
    revision: int = 0
    # Any controller may keep anything here, so it is decoded only once the owner is known.
    data: msgspec.Raw = msgspec.Raw(b"null")


class Waiting(Wire, frozen=True):
    reason: str = ""
    message: str = ""


class Terminated(Wire, frozen=True):
    exit_code: int = 0
    reason: str = ""
    finished_at: datetime | None = None
    started_at: datetime | None = None
    message: str = ""


class Running(Wire, frozen=True):
    started_at: datetime | None = None


class ContainerState(Wire, frozen=True):
    waiting: Waiting = Waiting()
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    image: str = ""
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class PodStatus(Wire, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Wire, frozen=True):
    metadata: OwnedMeta
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class Reference(Wire, frozen=True):
    kind: str = ""
    uid: str = ""
    namespace: str = ""
    name: str = ""
    field_path: str = ""


class Series(Wire, frozen=True):
    last_observed_time: datetime | None = None
    count: int = 0


class Event(Wire, frozen=True):
    metadata: BriefMeta
    type: str = ""
    reason: str = ""
    event_time: datetime | None = None
    series: Series | None = None
    involved_object: Reference | None = None
    message: str = ""
    last_timestamp: datetime | None = None
    # The same three, as events.k8s.io spells them.
    regarding: Reference | None = None
    note: str = ""
    deprecated_last_timestamp: datetime | None = None
    count: int = 0
    source: Endpoint = Endpoint()
    # The same two, likewise.
    deprecated_count: int = 0
    deprecated_source: Endpoint = Endpoint()


class Namespace(Wire, frozen=True):
    metadata: Meta


class RuntimeScheduling(Wire, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class Overhead(Wire, frozen=True):
    pod_fixed: dict[str, Quantity] = {}


class RuntimeClass(Wire, frozen=True):
    metadata: ManagedMeta
    scheduling: RuntimeScheduling = RuntimeScheduling()
    overhead: Overhead = Overhead()


class PriorityClass(Wire, frozen=True):
    metadata: BriefMeta
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class ListMeta(Wire, frozen=True):
    resource_version: str = ""
    next_page: str = field(default="", name="continue")


class Page(Wire, Generic[_T], frozen=True):
    # Neither has a default: some other JSON must not pass for an empty list.
    metadata: ListMeta
    items: list[_T] | None


class WatchEvent(Wire, frozen=True):
    type: str
    object: msgspec.Raw


class Bookmark(Wire, frozen=True):
    metadata: BriefMeta


class Status(Wire, frozen=True):
    code: int = 0
    message: str = ""


class Version(Wire, frozen=True):
    git_version: str


def without_nul(body: bytes) -> bytes:
    """Replaces NULs, which PostgreSQL cannot store, and lone surrogates, which are not text."""
    body = body.replace(rb"\u0000", rb"\ufffd")
    if rb"\ud" in body or rb"\uD" in body:
        return _SURROGATES.sub(lambda found: found[1] or rb"\ufffd", body)
    return body
