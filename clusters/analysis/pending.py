"""Why the scheduler cannot place a daemon pod on its own node."""

import re

from clusters.analysis.failures import Cause
from clusters.analysis.index import IndexedDaemonSet
from clusters.analysis.nodes import runs_daemonsets
from clusters.analysis.placement import unmet_label
from clusters.analysis.wording import listing, sentence
from clusters.kube.observation import Node, Pod

_TALLY = re.compile(r"nodes are available: (.*?)(?:\.\s|\.?$|,? preemption:)", re.DOTALL)
_CLAUSE = re.compile(r"(\d{1,9}) (.*?)(?=, \d+ |$)", re.DOTALL)
_PREFILTERED = ("didn't satisfy plugin(s)", "filtered out by the prefilter")
# Older schedulers try every node, and turn the others away for one of these.
_SAID_OF_OTHERS = ("affinity/selector", "node affinity", "node selector", "taint", "were unschedulable")


def own_remarks(message: str) -> list[str]:
    """The scheduler's reasons for the pod's own node, without its remarks about the others."""
    if not (tally := _TALLY.search(message)):
        return [text] if (text := message.partition("preemption:")[0].strip(" .,")) else []
    clauses = [(int(number), text) for number, text in _CLAUSE.findall(tally[1])]
    if not clauses:
        return [tally[1]] if tally[1] else []
    tried = [(number, text) for number, text in clauses if not _mentions(text, _PREFILTERED)]
    if len(tried) == len(clauses):
        tried = [(number, text) for number, text in tried if not _mentions(text, _SAID_OF_OTHERS)] or [
            # Reasons are counted over all nodes, so only one that they all share must apply to this one.
            clause
            for clause in tried
            if len(tried) == 1
        ]
    own = [text for number, text in tried if number == 1] or [text for _, text in tried]
    return [text.removeprefix("node(s) ") for text in own]


def _mentions(text: str, phrases: tuple[str, ...]) -> bool:
    return any(phrase in text for phrase in phrases)


def why_pending(agent: IndexedDaemonSet, node: Node, pod: Pod) -> Cause:
    if not runs_daemonsets(node):
        return Cause(
            "CannotRunDaemonSets", "The node is Fargate or a virtual kubelet, and runs no daemon pods."
        )
    if cause := _added_selector(agent, node):
        return cause
    if pod.unscheduled_reason == "SchedulingGated":
        return Cause("SchedulingGated", "A scheduling gate holds the pod back.")
    if not pod.unscheduled_reason:
        return Cause("NotScheduled", "No scheduler has looked at the pod.")
    remarks = own_remarks(pod.unscheduled_message)
    said = "; ".join(remarks)
    if "free ports" in said:
        return _port_conflict(agent, node)
    if "Insufficient" in said:
        return Cause("InsufficientResources", f"The node has no room for the pod: {said}.")
    if "Too many pods" in said:
        return Cause("TooManyPods", f"The node is at its pod limit: {said}.")
    return Cause(
        pod.unscheduled_reason, sentence(f"The scheduler refuses the node{f': {said}' if said else ''}")
    )


def _added_selector(agent: IndexedDaemonSet, node: Node) -> Cause | None:
    """Admission adds these selectors to the pod, but the DaemonSet controller knows nothing of them."""
    daemonset, observation = agent.daemonset, agent.index.observation
    for runtime in observation.runtime_classes:
        if runtime.name == daemonset.runtime_class and (unmet := unmet_label(runtime.node_selector, node)):
            return Cause("RuntimeClassSelector", f"RuntimeClass {runtime.name} needs {unmet}.")
    for namespace in observation.namespaces:
        if namespace.name == daemonset.namespace and (unmet := unmet_label(namespace.node_selector, node)):
            return Cause(
                "NamespaceSelector", f"The node selector of namespace {namespace.name} needs {unmet}."
            )
    return None


def _port_conflict(agent: IndexedDaemonSet, node: Node) -> Cause:
    ports = listing([str(port) for port in agent.daemonset.host_ports])
    port = f"hostPort {ports}" if ports else "its hostPort"
    if any(pod.bound and pod.gone_by is None for pod in agent.pods[node.name]):
        return Cause(
            "SurgePortConflict",
            f"The new pod needs {port}, which the old pod holds; "
            "and maxSurge keeps the old pod until the new one is available.",
        )
    return Cause("HostPortInUse", f"The pod needs {port}, which another pod on the node holds.")
