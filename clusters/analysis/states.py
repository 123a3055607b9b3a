"""The state of one DaemonSet on one node. The first rule that matches wins."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from clusters.analysis.failures import node_failure, own_failure, why_unready
from clusters.analysis.index import ClusterIndex, IndexedDaemonSet, latest
from clusters.analysis.network_plugins import is_network_plugin, lacks_network
from clusters.analysis.nodes import (
    Liveness,
    is_leaving,
    ready_condition,
    runs_daemonsets,
    why_down,
)
from clusters.analysis.pending import why_pending
from clusters.analysis.placement import Placement, Placer
from clusters.analysis.taints import is_lasting, marks_startup
from clusters.analysis.verdicts import NodeVerdict
from clusters.analysis.vocabulary import BROKEN_STATES, State
from clusters.analysis.wording import agree, listing, sentence
from clusters.kube.observation import Node, Pod

# The controller retries a refused pod with back-off, so its event can be this old and still hold.
_REFUSAL_LIFE = timedelta(minutes=10)
# The pod's name differs on each attempt, and would make every poll look like a change.
_REFUSAL_PREAMBLE = re.compile(
    r'^(\(combined from similar events\): )?Error creating: (pods "[^"]*" is forbidden: )?'
)
# What the column holds.
_MOST_RESTARTS = 2**31 - 1
_REFUSAL_REASONS = {
    "quota": "QuotaExceeded",
    "violates PodSecurity": "PodSecurity",
    "error looking up service account": "ServiceAccountMissing",
    "security context constraint": "SecurityContextConstraint",
    "webhook": "AdmissionWebhook",
}
# What a kubelet says until its own caches, and the node's CSI and CNI plug-ins, are up.
_WARM_UP_MESSAGES = (
    "services have not yet been read at least once",
    "not found in the list of registered CSI drivers",
    '" not registered',
    "failed to sync configmap cache",
    "failed to sync secret cache",
    "cni plugin not initialized",
    "/run/flannel/subnet.env",
    "/var/lib/calico/nodename",
    "unable to connect to Cilium",
)


class Ruling(NamedTuple):
    state: State
    reason: str
    detail: str


_READY = Ruling(State.READY, "Available", "An available pod of the current revision runs here.")
_OUTDATED = Ruling(State.OUTDATED, "OldRevision", "An available pod of an older revision runs here.")
_JOINING = Ruling(State.STARTING, "NodeJoining", "The node is still joining the cluster.")
_WARMING_UP = Ruling(
    State.STARTING, "NodeWarmingUp", "The node has only just become Ready, and cannot start the pod yet."
)
_UNREADABLE = Ruling(
    State.STARTING, "Unreadable", "The pod's status cannot be read, so its state is unknown."
)


def judge_nodes(agent: IndexedDaemonSet) -> dict[str, NodeVerdict]:
    if agent.judged_nodes is not None:
        return agent.judged_nodes
    placer = placer_of(agent)
    return {name: judge_node(agent, node, placer(node)) for name, node in agent.index.nodes.items()}


def placer_of(agent: IndexedDaemonSet) -> Placer:
    return Placer(agent.daemonset.scheduling, agent.project_selector)


def podless_nodes(agent: IndexedDaemonSet, verdicts: dict[str, NodeVerdict]) -> dict[str, datetime]:
    """Since when each node that should have a pod has had none, for the next poll to count grace from."""
    names = (name for name, verdict in verdicts.items() if not verdict.pod and _awaits_pod(verdict))
    nodes = (agent.index.nodes[name] for name in names)
    return {agent.podless_key(node): agent.podless_since(node) for node in nodes}


def _awaits_pod(verdict: NodeVerdict) -> bool:
    return verdict.desired and verdict.state is not State.NODE_DOWN


def judge_node(agent: IndexedDaemonSet, node: Node, placement: Placement) -> NodeVerdict:
    pods = agent.pods.get(node.name, ())
    pod = pods[0] if len(pods) == 1 else min(pods, key=lambda pod: _precedence(agent, pod), default=None)
    state, reason, detail = _rule(agent, node, placement, pod)
    return NodeVerdict(
        state,
        placement.desired,
        reason,
        detail,
        covered=state is not State.NODE_DOWN and any(map(agent.is_available, pods)),
        pod=pod.name if pod else "",
        revision=pod.revision_hash if pod else "",
        taints=placement.taints,
        restarts=_restarts(pod) if pod and pod.containers else 0,
        served_by=_served_by(agent, pod, pods) if pod and len(pods) > 1 else "",
    )


def _served_by(agent: IndexedDaemonSet, ruling: Pod, pods: Iterable[Pod]) -> str:
    serving = None if agent.is_available(ruling) else next(filter(agent.is_available, pods), None)
    return serving.revision_hash if serving and serving.revision_hash != ruling.revision_hash else ""


def _restarts(pod: Pod) -> int:
    return min(sum(container.restarts for container in pod.containers), _MOST_RESTARTS)


def _precedence(agent: IndexedDaemonSet, pod: Pod) -> tuple[object, ...]:
    """Under surge the new pod gives the state."""
    return (
        pod.gone_by is not None,
        not agent.is_updated(pod),
        not pod.bound,
        latest(pod.created_at),
        pod.name,
    )


def _rule(agent: IndexedDaemonSet, node: Node, placement: Placement, pod: Pod | None) -> Ruling:
    liveness = agent.index.liveness[node.name]
    if liveness.is_down and (placement.matches or pod):
        return _keeping_node_down(agent, node, placement, pod) or _on_down_node(agent, node, pod)
    if not placement.desired:
        return _not_desired(agent, node, placement, pod)
    return _on_live_node(agent, node, pod)


def _on_live_node(agent: IndexedDaemonSet, node: Node, pod: Pod | None) -> Ruling:
    if pod is None:
        return _without_pod(agent, node)
    if pod.unreadable:
        return _UNREADABLE
    return (
        _with_bound_pod(agent, node, pod) if pod.bound or pod.gone_by else _with_unbound_pod(agent, node, pod)
    )


def _keeping_node_down(
    agent: IndexedDaemonSet, node: Node, placement: Placement, pod: Pod | None
) -> Ruling | None:
    """A network plug-in that is not running is why its node is not Ready, and no victim of that."""
    if not (placement.desired and lacks_network(node) and is_network_plugin(agent.daemonset)):
        return None
    # When a node stops being Ready, its pods are marked as not ready, however well their containers are.
    is_well = (
        pod is not None and pod.bound and pod.phase == "Running" and all(c.ready for c in pod.containers)
    )
    if is_leaving(node) or is_well:
        return None
    ruling = _on_live_node(agent, node, pod)
    if ruling.state not in BROKEN_STATES:
        return None
    return ruling._replace(detail=f"{ruling.detail} The node is not Ready for want of a network plug-in.")


def _on_down_node(agent: IndexedDaemonSet, node: Node, pod: Pod | None) -> Ruling:
    reporting = agent.index.liveness[node.name] is Liveness.NOT_READY
    if reporting and pod and not is_leaving(node) and (cause := own_failure(pod, agent.index)):
        return Ruling(
            State.FAILING, cause.reason, f"{cause.detail} The node is not Ready, perhaps as a result."
        )
    reason = "NodeNotReady" if reporting else "NodeUnreachable"
    return Ruling(State.NODE_DOWN, reason, f"The node is not Ready. {why_down(node)}")


def _not_desired(agent: IndexedDaemonSet, node: Node, placement: Placement, pod: Pod | None) -> Ruling:
    taints = [str(taint) for taint in placement.taints]
    reason = placement.mismatch or "UntoleratedTaint"
    cause = placement.detail or (
        f"The DaemonSet does not tolerate the {agree(len(taints), 'taint', 'taints')} {listing(taints, 10)}."
    )
    if pod:
        fate = "is lost at the next rollout or restart" if placement.keeps_pod else "is being removed"
        return Ruling(State.STRANDED, reason, f"{cause} Its pod here {fate}.")
    if not placement.matches:
        return Ruling(State.EXCLUDED, reason, cause)
    if not runs_daemonsets(node):
        return Ruling(State.EXCLUDED, "CannotRunDaemonSets", "Fargate and virtual nodes run no daemon pods.")
    if any(map(is_lasting, placement.taints)):
        return Ruling(State.UNCOVERED, reason, cause)
    if agent.index.is_young(node) and all(map(marks_startup, placement.taints)):
        return _JOINING
    return Ruling(State.UNCOVERED, "TemporaryTaint", f"{cause} Such taints normally go by themselves.")


def _without_pod(agent: IndexedDaemonSet, node: Node) -> Ruling:
    clock, refused_at = agent.index.clock, agent.refused_at
    overdue = clock.is_past(latest(agent.podless_since(node), node.created_at, agent.revised_at), agent.grace)
    refused = refused_at and (
        refused_at >= latest(node.created_at) or not clock.is_past(refused_at, _REFUSAL_LIFE)
    )
    if agent.failed_create and (refused or overdue):
        said = refusal(agent)
        reason = next((code for phrase, code in _REFUSAL_REASONS.items() if phrase in said), "FailedCreate")
        return Ruling(State.MISSING, reason, sentence(f"Creating the pod is refused: {said}"))
    if overdue:
        return Ruling(State.MISSING, "NoPod", "The controller has made no pod, and no event says why.")
    return Ruling(State.STARTING, "AwaitingPod", "The controller has not made the pod yet.")


def refusal(agent: IndexedDaemonSet) -> str:
    return _REFUSAL_PREAMBLE.sub("", agent.failed_create.message) if agent.failed_create else ""


def _with_unbound_pod(agent: IndexedDaemonSet, node: Node, pod: Pod) -> Ruling:
    index = agent.index
    if index.liveness[node.name] is Liveness.JOINING:
        return _JOINING
    turned_away = pod.unscheduled_reason and not is_leaving(node)
    if turned_away or index.clock.is_past(latest(pod.created_at), agent.grace):
        return Ruling(State.PENDING, *why_pending(agent, node, pod))
    return Ruling(State.STARTING, "AwaitingScheduler", "The pod has not been scheduled yet.")


def _failing(failure: Ruling, node: Node, index: ClusterIndex) -> Ruling:
    passes = any(message in failure.detail for message in _WARM_UP_MESSAGES)
    return _WARMING_UP if passes and index.is_warming_up(node) else failure


def _with_bound_pod(agent: IndexedDaemonSet, node: Node, pod: Pod) -> Ruling:
    index = agent.index
    if pod.containers and (cause := own_failure(pod, index)):
        return _failing(Ruling(State.FAILING, *cause), node, index)
    if agent.is_available(pod):
        return _READY if agent.is_updated(pod) else _OUTDATED
    if index.liveness[node.name] is Liveness.JOINING:
        return _JOINING
    if not is_leaving(node) and (cause := node_failure(pod, index)):
        return _failing(Ruling(State.FAILING, *cause), node, index)
    # A pod cannot be ready before its node is.
    node_ready = ready_condition(node)
    since = latest(
        pod.created_at,
        pod.ready_changed_at,
        pod.gone_by,
        node_ready.last_transition_time if node_ready else None,
    )
    if index.clock.is_past(since, agent.grace):
        return Ruling(State.FAILING, *why_unready(pod, index))
    if pod.gone_by:
        return Ruling(State.STARTING, "Terminating", "The pod is terminating, and will then be replaced.")
    if pod.ready:
        wait = agent.daemonset.min_ready_seconds
        return Ruling(
            State.STARTING, "MinReadySeconds", f"The pod is ready, and counts as available after {wait} s."
        )
    return Ruling(State.STARTING, "NotReadyYet", "The pod is not ready yet.")
