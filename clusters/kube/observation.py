"""One moment of one cluster, reduced to what Everynode judges.

Nothing here can hold a pod's environment, arguments or template, so an Observation is safe to store.
Every time in it is by the cluster's own clock, except `Observation.observed_at`.
"""

from datetime import datetime

import msgspec

from clusters.kube.pod_facts import Blueprint as Blueprint
from clusters.kube.pod_facts import Breach as Breach
from clusters.kube.pod_facts import Claim as Claim
from clusters.kube.pod_facts import ContainerResources as ContainerResources
from clusters.kube.pod_facts import HostPort as HostPort
from clusters.kube.pod_facts import Probe as Probe
from clusters.kube.pod_facts import Setting as Setting
from clusters.kube.value import Value as Value


class Taint(Value, frozen=True, order=True):
    key: str
    value: str = ""
    effect: str = ""

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(Value, frozen=True, rename="camel"):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class Expression(Value, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class AffinityTerm(Value, frozen=True, rename="camel"):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


class Scheduling(Value, frozen=True):
    """The parts of a pod template that the DaemonSet controller places by."""

    node_name: str = ""
    node_selector: dict[str, str] = {}
    # None is no required affinity, which matches every node. No terms matches none.
    affinity: tuple[AffinityTerm, ...] | None = None
    tolerations: tuple[Toleration, ...] = ()
    host_network: bool = False


class Condition(Value, frozen=True, rename="camel"):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class NodeInfo(msgspec.Struct, frozen=True, gc=False, rename="camel"):
    architecture: str = ""
    boot_id: str = msgspec.field(default="", name="bootID")
    container_runtime_version: str = ""
    kernel_version: str = ""
    kube_proxy_version: str = ""
    kubelet_version: str = ""
    machine_id: str = msgspec.field(default="", name="machineID")
    operating_system: str = ""
    os_image: str = ""
    system_uuid: str = msgspec.field(default="", name="systemUUID")


class Node(Value, frozen=True):
    uid: str
    name: str
    created_at: datetime | None = None
    labels: dict[str, str] = {}
    # Only those that name a pool.
    annotations: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    conditions: tuple[Condition, ...] = ()
    info: NodeInfo = NodeInfo()
    cordoned: bool = False
    deleting: bool = False
    max_pods: int | None = None
    # Why only its name and labels are known, if that is so.
    unreadable: str = ""
    # By resource name, in a Claim's units. Empty if it was not read.
    allocatable: dict[str, int] = {}


class DaemonSetStatus(msgspec.Struct, frozen=True, gc=False, rename="camel"):
    current_number_scheduled: int = 0
    desired_number_scheduled: int = 0
    number_available: int = 0
    number_misscheduled: int = 0
    number_ready: int = 0
    number_unavailable: int = 0
    updated_number_scheduled: int = 0
    observed_generation: int = 0
    collision_count: int = 0
    conditions: tuple[Condition, ...] = ()


class DaemonSet(Value, frozen=True):
    uid: str
    namespace: str
    name: str
    api_version: str = "apps/v1"
    created_at: datetime | None = None
    generation: int = 0
    # What current pods carry in their pod-template-generation label; not `generation`.
    template_generation: str = ""
    deleting: bool = False
    # A name from `clusters.kube.managers`, or "": who would undo an edit.
    managed_by: str = ""
    scheduling: Scheduling = Scheduling()
    strategy: str = "RollingUpdate"
    max_unavailable: int | str = 1
    max_surge: int | str = 0
    min_ready_seconds: int = 0
    termination_grace_seconds: int = 30
    # Of the containers, then of the init containers.
    images: tuple[str, ...] = ()
    host_ports: tuple[int, ...] = ()
    runtime_class: str = ""
    priority_class: str = ""
    status: DaemonSetStatus = DaemonSetStatus()
    # The manager's own object, such as "HelmRelease flux-system/logs".
    managed_from: str = ""
    # Why it cannot be judged, if that is so.
    unreadable: str = ""
    # Of the template, so without the priority and overhead that admission adds. None if it was not read.
    claim: Claim | None = None
    # In the order of `images`.
    resources: tuple[ContainerResources, ...] = ()
    breaches: tuple[Breach, ...] = ()
    # The labels of its selector, which cannot be changed.
    match_labels: dict[str, str] = {}
    # One byte of a checksum for each label and annotation of the template: enough to notice a rollout.
    template_marks: dict[str, int] = {}
    blueprint: Blueprint | None = None
    # What its standard labels call the software.
    app: str = ""
    # Without the init containers.
    container_names: tuple[str, ...] = ()
    # The one that kubectl's annotation names, if any.
    default_container: str = ""
    # What `kubectl rollout restart` last wrote in its template.
    restarted_at: str = ""

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}"


class Exit(Value, frozen=True):
    code: int
    reason: str = ""
    finished_at: datetime | None = None
    started_at: datetime | None = None
    # The telling part of the termination message, masked.
    message: str = ""
    # The termination message was the end of the log, and `message` is the line that looks worst.
    is_from_log: bool = False


class Container(Value, frozen=True):
    name: str
    image: str = ""
    init: bool = False
    # An init container with restartPolicy Always.
    sidecar: bool = False
    running: bool = False
    restarts: int = 0
    waiting_reason: str = ""
    waiting_message: str = ""
    exit: Exit | None = None
    last_exit: Exit | None = None
    # In bytes, from the pod's own spec.
    memory_limit: int | None = None
    ready: bool = False
    # When its present run began, if it is running.
    started_at: datetime | None = None

    @property
    def has_finished(self) -> bool:
        """True of an init container that has done its work."""
        return self.init and not self.sidecar and self.exit is not None and self.exit.code == 0


class Pod(Value, frozen=True):
    uid: str
    name: str
    owner_uid: str
    # Where it is bound or, before that, the node that its affinity names.
    node_name: str
    bound: bool = True
    created_at: datetime | None = None
    # The deletionTimestamp: when the pod should be gone, not when its deletion was asked for.
    gone_by: datetime | None = None
    revision_hash: str = ""
    template_generation: str = ""
    phase: str = "Running"
    reason: str = ""
    message: str = ""
    ready: bool = False
    ready_changed_at: datetime | None = None
    # From a PodScheduled condition that is False.
    unscheduled_reason: str = ""
    unscheduled_message: str = ""
    # Init containers first. One that is ready and has never restarted is left out: it explains nothing.
    containers: tuple[Container, ...] = ()
    # Why its status is not known, if that is so.
    unreadable: str = ""
    claim: Claim | None = None
    # Of the containers, without the init containers.
    images: tuple[str, ...] = ()


class TemplatePlacement(Value, frozen=True):
    """The fields of a DaemonSet that decide where its template's pods can run. None of them is secret."""

    scheduling: Scheduling = Scheduling()
    runtime_class: str = ""
    priority_class: str = ""
    claim: Claim | None = None
    breaches: tuple[Breach, ...] = ()


class Revision(Value, frozen=True):
    uid: str
    owner_uid: str
    number: int
    hash: str
    created_at: datetime | None = None
    images: tuple[str, ...] = ()
    blueprint: Blueprint | None = None
    # None if its template was not read.
    placement: TemplatePlacement | None = None


class Event(Value, frozen=True):
    """A warning about a pod or a DaemonSet, or a kubelet's word that a probe stopped a container."""

    uid: str
    object_uid: str
    reason: str
    message: str = ""
    last_seen_at: datetime | None = None
    container: str = ""
    count: int = 1
    # For a kubelet's event: the pod's NAMESPACE/NAME and its node, which are needed once the pod is gone.
    pod: str = ""
    node_name: str = ""


class LogReading(Value, frozen=True):
    """All that is kept of the log of one failing container."""

    pod_uid: str
    container: str
    read_at: datetime
    # Which run was read. The log is read again when this changes.
    run: str = ""
    # Masked, and the most telling first. None, if no line is to blame.
    lines: tuple[str, ...] = ()
    # Where the log ends, if no line is to blame.
    last_line: str = ""
    # Whether it is the log of a run that has ended, and so can show why.
    is_of_ended_run: bool = False
    # How many working pods' logs it was set against, and whether those run another revision.
    working_pods: int = 0
    is_other_revision: bool = False
    # Why the latest attempt failed: "forbidden", "slow" or "unavailable".
    problem: str = ""


class Namespace(Value, frozen=True):
    uid: str
    name: str
    # The scheduler.alpha.kubernetes.io/node-selector annotation.
    node_selector: dict[str, str] = {}
    # The openshift.io/node-selector annotation. An empty one overrides the cluster's default, unlike None.
    project_selector: dict[str, str] | None = None
    # Whether it bears OpenShift's marks.
    is_project: bool = False
    # The Pod Security level that its label enforces, or "" if it has no such label.
    pod_security: str = ""


class PriorityClass(Value, frozen=True):
    uid: str
    name: str
    value: int = 0
    global_default: bool = False
    preempts: bool = True


class RuntimeClass(Value, frozen=True):
    uid: str
    name: str
    api_version: str = "node.k8s.io/v1"
    managed_by: str = ""
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    managed_from: str = ""
    # Added to the requests of each of its pods.
    overhead: dict[str, int] = {}


class PoolObject(Value, frozen=True):
    """A custom resource that defines a pool."""

    kind: str
    namespace: str
    name: str
    # As JSON, without what changes with every node. See `clusters.kube.pool_objects`.
    document: bytes = b""
    # For an object that only ties nodes to a pool: the name of that pool.
    pool: str = ""
    managed_by: str = ""


class Observation(Value, frozen=True):
    # By our clock, when the read began; for a dump, the time that it is judged as of.
    observed_at: datetime
    # The same moment by the cluster's clock. Grace periods are measured against this one.
    cluster_time: datetime
    server_version: str = ""
    nodes: tuple[Node, ...] = ()
    daemonsets: tuple[DaemonSet, ...] = ()
    pods: tuple[Pod, ...] = ()
    revisions: tuple[Revision, ...] = ()
    events: tuple[Event, ...] = ()
    namespaces: tuple[Namespace, ...] = ()
    runtime_classes: tuple[RuntimeClass, ...] = ()
    # Resources that could not be read, by their plural API name: "events", "pods", "runtimeclasses"...
    missing: tuple[str, ...] = ()
    # By node name, the pods that are not daemons, summed by priority. None if they were not read.
    workloads: dict[str, tuple[Claim, ...]] | None = None
    # None if they were not read.
    priority_classes: tuple[PriorityClass, ...] | None = None
    # None if logs are not read.
    logs: tuple[LogReading, ...] | None = None
    # A live read fetches these apart from the warnings. A dump has them among its `events`.
    probe_kills: tuple[Event, ...] = ()
    # Of a dump that seems to have been made without -A: the namespaces that it holds.
    only_namespaces: tuple[str, ...] = ()
    # Of a dump: the NAMESPACE/NAME of objects that were skipped, but were probably meant as DaemonSets.
    skipped_daemonsets: tuple[str, ...] = ()
    # By "DaemonSet UID/revision hash", from a dump's pods: `kubectl cluster-info dump` has no revisions.
    pod_blueprints: dict[str, Blueprint] = {}
    pool_objects: tuple[PoolObject, ...] = ()
    # The kinds of those that the cluster has, but that could not be listed.
    unread_pool_kinds: tuple[str, ...] = ()
    # Of a dump: the names of nodes that it seems to misspell or leave out.
    skipped_nodes: tuple[str, ...] = ()


class Cursor(Value, frozen=True):
    """Where the next read can resume watching."""

    # When everything was last listed in full, by our clock.
    listed_at: datetime
    # By plural API name.
    resource_versions: dict[str, str] = {}
    # The UIDs of the pods that `Observation.workloads` leaves out, because they are unbound or finished.
    idle_pods: frozenset[str] = frozenset()
    # For a pushed cluster: the run of the pusher, and the message of that run, that the next must build on.
    pusher: str = ""
    message_number: int | None = None
