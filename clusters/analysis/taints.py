"""Which tolerations match which taints, and which taints are worth acting on."""

from collections.abc import Iterable

from clusters.analysis.selectors import parse_int64
from clusters.kube.observation import Scheduling, Taint, Toleration

NO_SCHEDULE = "NoSchedule"
NO_EXECUTE = "NoExecute"
PREFER_NO_SCHEDULE = "PreferNoSchedule"

_NODE = "node.kubernetes.io/"
_AUTOMATIC = (
    *(Toleration(_NODE + key, "Exists", effect=NO_EXECUTE) for key in ("not-ready", "unreachable")),
    *(
        Toleration(_NODE + key, "Exists", effect=NO_SCHEDULE)
        for key in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    ),
)
_HOST_NETWORK = Toleration(_NODE + "network-unavailable", "Exists", effect=NO_SCHEDULE)

_CONDITION_KEYS = frozenset(
    {toleration.key for toleration in (*_AUTOMATIC, _HOST_NETWORK)}
    | {_NODE + "out-of-service", "node.cloudprovider.kubernetes.io/shutdown"}
)
_REMOVAL_KEYS = frozenset(
    {
        "ToBeDeletedByClusterAutoscaler",
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        "cloud.google.com/impending-node-termination",
        "remediator.kubernetes.azure.com/unschedulable",
        "remediator.aks.microsoft.com/unschedulable",
    }
)
_REMOVAL_PREFIXES = ("aws-node-termination-handler/",)
# With any other value, this key is someone's way to reserve a node group.
_EKS_DRAIN = ("eks.amazonaws.com/nodegroup", "unschedulable")
_STARTUP_KEYS = frozenset(
    {
        _HOST_NETWORK.key,
        "node.cloudprovider.kubernetes.io/uninitialized",
        "node.cluster.x-k8s.io/uninitialized",
        "karpenter.sh/unregistered",
    }
)
_STARTUP_PREFIXES = (
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "readiness.k8s.io/",
)
# Cilium, Istio and the CSI drivers all name their start-up taints this way.
_STARTUP_SUFFIXES = ("not-ready", "NotReady")
CONTROL_PLANE_KEYS = frozenset(
    f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "controlplane", "etcd")
)


def tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    match toleration.operator:
        case "" | "Equal":
            return toleration.value == taint.value
        case "Exists":
            return True
        case "Gt" | "Lt":
            # An API server stores these operators only where their feature gate is on.
            actual, bound = _canonical_int(taint.value), _canonical_int(toleration.value)
            if actual is None or bound is None:
                return False
            return actual > bound if toleration.operator == "Gt" else actual < bound
    return False


def _canonical_int(text: str) -> int | None:
    number = parse_int64(text)
    return number if str(number) == text else None


def untolerated(scheduling: Scheduling, taints: Iterable[Taint]) -> tuple[Taint, ...]:
    """The taints that keep a daemon pod away, given the tolerations that the controller adds."""
    tolerations = (
        *scheduling.tolerations,
        *_AUTOMATIC,
        *([_HOST_NETWORK] if scheduling.host_network else []),
    )
    return tuple(
        taint
        for taint in taints
        if taint.effect in (NO_SCHEDULE, NO_EXECUTE) and not any(tolerates(t, taint) for t in tolerations)
    )


def narrowest_toleration(taint: Taint) -> Toleration:
    return Toleration(taint.key, "Equal", taint.value, taint.effect)


def marks_removal(taint: Taint) -> bool:
    key = taint.key
    return key in _REMOVAL_KEYS or key.startswith(_REMOVAL_PREFIXES) or (key, taint.value) == _EKS_DRAIN


def marks_startup(taint: Taint) -> bool:
    key = taint.key
    return key in _STARTUP_KEYS or key.startswith(_STARTUP_PREFIXES) or key.endswith(_STARTUP_SUFFIXES)


def is_lasting(taint: Taint) -> bool:
    """False for cordons and for start-up, scale-down and node-condition taints, which go by themselves."""
    return not (marks_startup(taint) or marks_removal(taint) or taint.key in _CONDITION_KEYS)


def is_reservation(taint: Taint) -> bool:
    """Taints that keep nodes for the system, which many agents stay off by design."""
    return taint.key in CONTROL_PLANE_KEYS or taint.key == "CriticalAddonsOnly"
