"""Where the DaemonSet controller wants a pod."""

from collections.abc import Iterable

from clusters.analysis.selectors import describe, holds
from clusters.analysis.taints import NO_EXECUTE, untolerated
from clusters.kube.observation import AffinityTerm, Expression, Node, Scheduling, Taint, Value

NODE_NAME_FIELD = "metadata.name"


class Placement(Value, frozen=True):
    # Why the selector, affinity or nodeName rules the node out: a code and a sentence.
    mismatch: str = ""
    detail: str = ""
    taints: tuple[Taint, ...] = ()

    @property
    def matches(self) -> bool:
        return not self.mismatch

    @property
    def desired(self) -> bool:
        """The controller's shouldRun."""
        return not self.mismatch and not self.taints

    @property
    def keeps_pod(self) -> bool:
        """The controller's shouldContinueRunning."""
        return not self.mismatch and all(taint.effect != NO_EXECUTE for taint in self.taints)


def place(scheduling: Scheduling, node: Node) -> Placement:
    if scheduling.node_name not in ("", node.name):
        return Placement("NodeName", f"The template names one node, {scheduling.node_name}.")
    if unmet := unmet_label(scheduling.node_selector, node):
        return Placement("NodeSelector", f"The node selector needs {unmet}.")
    if scheduling.affinity is not None:
        unmet_terms = [_unmet_term(term, node) for term in scheduling.affinity]
        if all(unmet_terms):
            needs = "; or ".join(unmet_terms) or "a term to match, and has none"
            return Placement("NodeAffinity", f"The node affinity needs {needs}.")
    return Placement(taints=untolerated(scheduling, node.taints))


class Placer:
    """Places one template on many nodes, judging each distinct shape of node once."""

    def __init__(self, scheduling: Scheduling, project_selector: dict[str, str] | None = None) -> None:
        terms = scheduling.affinity or ()
        self._scheduling = scheduling
        self._keys = [*scheduling.node_selector, *(e.key for term in terms for e in term.match_expressions)]
        self._project_selector = project_selector or {}
        self._keys += self._project_selector
        self._by_name = bool(scheduling.node_name) or any(term.match_fields for term in terms)
        self._placements: dict[tuple[object, ...], Placement] = {}

    def __call__(self, node: Node) -> Placement:
        shape = (self._by_name and node.name, node.taints, *map(node.labels.get, self._keys))
        if (placement := self._placements.get(shape)) is None:
            placement = self._placements[shape] = self._place(node)
        return placement

    def _place(self, node: Node) -> Placement:
        if unmet := unmet_label(self._project_selector, node):
            return Placement("ProjectSelector", f"OpenShift's node selector for the project needs {unmet}.")
        return place(self._scheduling, node)


def desired_on(scheduling: Scheduling, nodes: Iterable[Node]) -> set[str]:
    placer = Placer(scheduling)
    return {node.name for node in nodes if placer(node).desired}


def unmet_label(node_selector: dict[str, str], node: Node) -> str:
    """Words for the first label that the node lacks, or "" if it has them all."""
    for key, value in node_selector.items():
        if node.labels.get(key) != value:
            return f"{key}={value}, and {_label_on(node, key)}"
    return ""


def _unmet_term(term: AffinityTerm, node: Node) -> str:
    if not term.match_expressions and not term.match_fields:
        return "an empty term, which no node matches"
    for expression in term.match_expressions:
        if not holds(expression, node.labels):
            return f"{describe(expression)}, and {_label_on(node, expression.key)}"
    return next((describe(field) for field in term.match_fields if not _field_holds(field, node)), "")


def _field_holds(field: Expression, node: Node) -> bool:
    if len(field.values) != 1 or field.operator not in ("In", "NotIn"):
        return False
    actual = node.name if field.key == NODE_NAME_FIELD else ""
    return (actual == field.values[0]) == (field.operator == "In")


def _label_on(node: Node, key: str) -> str:
    return f"the node has {key}={node.labels[key]}" if key in node.labels else "the node lacks that label"
