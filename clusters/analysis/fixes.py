"""What to do about a node's state."""

import json
import shlex
from collections.abc import Iterable

from clusters.analysis.failures import IMAGE_REASONS, START_REASONS
from clusters.analysis.kubectl import kubectl
from clusters.analysis.ownership import with_owner
from clusters.analysis.taints import narrowest_toleration
from clusters.analysis.verdicts import NodeVerdict
from clusters.analysis.vocabulary import State
from clusters.analysis.wording import agree, listing
from clusters.kube.observation import DaemonSet, Taint

_TOLERATIONS_SHOWN = 5
_BY_REASON = {
    **dict.fromkeys(
        IMAGE_REASONS,
        "Correct the image's name and tag, or its pull secret; and check that it is built for this node.",
    ),
    **dict.fromkeys(START_REASONS, "Correct what the message names, often a ConfigMap, Secret or command."),
    "FailedMount": "Create the volume's ConfigMap, Secret or host path, or correct its name in the template.",
    "CannotRunDaemonSets": (
        "Exclude these nodes with a required node affinity: eks.amazonaws.com/compute-type NotIn fargate "
        "for Fargate, or type NotIn virtual-kubelet. Tolerate only the taints that the agent needs."
    ),
    "SurgePortConflict": "Set maxSurge to 0 and maxUnavailable to 1: two pods cannot share a hostPort.",
    "HostPortInUse": "Free the port on the node, or give the agent another hostPort.",
    "RuntimeClassSelector": "Give the DaemonSet the RuntimeClass's node selector too, or label the nodes.",
    "NamespaceSelector": (
        "Give the DaemonSet the namespace's node selector too, or empty the namespace's "
        "scheduler.alpha.kubernetes.io/node-selector annotation."
    ),
    "SchedulingGated": "Check the controller that should remove the pod's scheduling gate.",
    "NotScheduled": "Check that the scheduler named in the template is running.",
    "QuotaExceeded": "Raise the namespace's ResourceQuota, or set the requests and limits that it demands.",
    "PodSecurity": (
        "Move the agent to a namespace labelled pod-security.kubernetes.io/enforce=privileged, "
        "or drop the setting that the message names."
    ),
    "ServiceAccountMissing": "Create the service account, or correct serviceAccountName in the template.",
    "SecurityContextConstraint": "Grant its service account a security context constraint that admits it.",
    "AdmissionWebhook": "Satisfy the admission webhook that the message names, or exempt the agent from it.",
    "NoPod": "Check that the controller manager is running, and read its log for this DaemonSet.",
    "PodOSNotSupported": "Add a kubernetes.io/os node selector that matches the pod's spec.os.",
}
# For these, the remedy may be an edit of the DaemonSet.
_NEED_AN_EDIT = (
    IMAGE_REASONS
    | START_REASONS
    | {
        "FailedMount",
        "CannotRunDaemonSets",
        "SurgePortConflict",
        "HostPortInUse",
        "RuntimeClassSelector",
        "NamespaceSelector",
        "PodSecurity",
        "ServiceAccountMissing",
        "PodOSNotSupported",
    }
)
_HIGHEST_PRIORITY = "system-node-critical"


def command(*words: str) -> str:
    """The released form of `kubectl`, which names no context."""
    return f"`{shlex.join(['kubectl', *words])}`"


def repair_node(name: str, context: str = "") -> str:
    return (
        f"Repair or replace {name}; start with {kubectl(context, 'describe node', name)}. "
        f"If the machine is gone for good, run {kubectl(context, 'delete node', name)}."
    )


def add_tolerations(daemonset: DaemonSet, taints: Iterable[Taint]) -> str:
    texts = [_toleration_text(taint) for taint in dict.fromkeys(taints)]
    return (
        f"Add {agree(len(texts), 'this toleration', 'these tolerations')} to {daemonset.subject}: "
        f"{listing(texts, _TOLERATIONS_SHOWN)}."
    )


def _toleration_text(taint: Taint) -> str:
    toleration = narrowest_toleration(taint)
    # Quoted, or YAML would read a value such as true as a boolean.
    value = f"value: {json.dumps(toleration.value)}, " if toleration.value else ""
    return f"`{{key: {taint.key}, operator: {toleration.operator}, {value}effect: {taint.effect}}}`"


def fix_for(daemonset: DaemonSet, node_name: str, verdict: NodeVerdict, context: str = "") -> str:
    namespace = daemonset.namespace
    if verdict.state is State.NODE_DOWN:
        return repair_node(node_name, context)
    if verdict.reason in ("InsufficientResources", "TooManyPods"):
        return make_room(daemonset, node_name)
    if advice := _BY_REASON.get(verdict.reason):
        return with_owner(advice, daemonset) if verdict.reason in _NEED_AN_EDIT else advice
    if "OOMKilled" in verdict.detail:
        advice = "Raise the container's memory limit: it was killed for running out of memory."
        return with_owner(advice, daemonset)
    if verdict.reason in ("CrashLoopBackOff", "Restarting", "Error"):
        logs = kubectl(
            context, "logs", verdict.pod, namespace=namespace, flags=["--all-containers", "--previous"]
        )
        return f"Read why it exits: {logs}."
    kind, name = ("pod", verdict.pod) if verdict.pod else ("daemonset", daemonset.name)
    return f"Read its events: {kubectl(context, f'describe {kind}', name, namespace=namespace)}."


def make_room(daemonset: DaemonSet, node_name: str) -> str:
    """Never "lower its requests": nothing here shows what the agent uses, and too little gets it evicted."""
    elsewhere = f"other pods off {node_name}, or use a larger node"
    if daemonset.priority_class == _HIGHEST_PRIORITY:
        remedy = f"No priority class is higher than the agent's, so move {elsewhere}."
    else:
        above = f" above {daemonset.priority_class}" if daemonset.priority_class else ""
        raise_priority = (
            f"Give the agent a priority class{above} (priorityClassName: {_HIGHEST_PRIORITY}), "
            "so that lesser pods are evicted for it."
        )
        remedy = f"{with_owner(raise_priority, daemonset)} Or move {elsewhere}."
    return f"{remedy} More nodes will not help: the pod is tied to this one."
