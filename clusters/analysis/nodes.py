"""What can be said of a node without looking at any DaemonSet."""

from datetime import datetime, timedelta
from enum import Enum

from clusters.analysis.taints import CONTROL_PLANE_KEYS, marks_removal
from clusters.analysis.wording import sentence
from clusters.kube.observation import Condition, Node, Observation

GRACE = timedelta(minutes=5)
# A kubelet stamps its first Ready condition as it registers, by its own clock.
_REGISTRATION_SLACK = timedelta(seconds=5)

_VIRTUAL_LABELS = (("eks.amazonaws.com/compute-type", "fargate"), ("type", "virtual-kubelet"))
_VIRTUAL_TAINT = "virtual-kubelet.io/provider"


class Liveness(Enum):
    READY = "ready"
    JOINING = "joining"
    # The kubelet itself says that the node is not Ready.
    NOT_READY = "not ready"
    SILENT = "silent"

    @property
    def is_down(self) -> bool:
        return self is Liveness.NOT_READY or self is Liveness.SILENT


def ready_condition(node: Node) -> Condition | None:
    return next((condition for condition in node.conditions if condition.type == "Ready"), None)


def is_ready(node: Node) -> bool:
    condition = ready_condition(node)
    return condition is not None and condition.status == "True"


def is_young(node: Node, now: datetime, age: timedelta = GRACE) -> bool:
    return node.created_at is not None and now - node.created_at < age


def liveness(node: Node, now: datetime, has_joined: bool = False) -> Liveness:
    condition = ready_condition(node)
    if condition and condition.status == "True":
        return Liveness.READY
    if is_young(node, now) and not has_joined and _never_ready(node, condition):
        return Liveness.JOINING
    return Liveness.NOT_READY if condition and condition.status == "False" else Liveness.SILENT


def live_nodes(observation: Observation) -> list[Node]:
    return [node for node in observation.nodes if not liveness(node, observation.cluster_time).is_down]


def _never_ready(node: Node, condition: Condition | None) -> bool:
    if condition is None or condition.reason == "NodeStatusNeverUpdated":
        return True
    changed, created = condition.last_transition_time, node.created_at
    return condition.status == "False" and not (
        changed and created and changed > created + _REGISTRATION_SLACK
    )


def why_down(node: Node) -> str:
    if node.unreadable:
        return sentence(f"Its status cannot be read, so it counts as down: {node.unreadable}")
    condition = ready_condition(node)
    if condition is None or condition.status != "False":
        return "Its kubelet has stopped reporting."
    cause = condition.message or condition.reason
    return sentence(f"Its kubelet reports: {cause}") if cause else "Its kubelet gives no reason."


def is_leaving(node: Node) -> bool:
    return node.deleting or any(map(marks_removal, node.taints))


def runs_daemonsets(node: Node) -> bool:
    """False for Fargate and virtual kubelets, which are not machines."""
    return not (
        any(node.labels.get(key) == value for key, value in _VIRTUAL_LABELS)
        or any(t.key == _VIRTUAL_TAINT or (t.key, t.value) in _VIRTUAL_LABELS for t in node.taints)
    )


def is_control_plane(node: Node) -> bool:
    return not CONTROL_PLANE_KEYS.isdisjoint([*node.labels, *(taint.key for taint in node.taints)])


def zone_of(node: Node) -> str:
    return _first_label(node, "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")


def instance_type_of(node: Node) -> str:
    return _first_label(node, "node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")


def _first_label(node: Node, key: str, older_key: str) -> str:
    return node.labels.get(key) or node.labels.get(older_key, "")
