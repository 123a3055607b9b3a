"""Pairs of DaemonSet and node that have always been `excluded`. They have no row, and are worked out here.

Where many agents each select a few nodes, they would be nearly all of the rows.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, overload

from django.db.models import Count, FilteredRelation, Q, QuerySet, Value
from django.db.models.functions import Coalesce

from clusters.analysis.placement import Placement, Placer, place
from clusters.analysis.verdicts import NodeVerdict
from clusters.analysis.vocabulary import State
from clusters.kube import observation
from clusters.models import DaemonSet, Node, NodeState

# The reasons that follow from the DaemonSet's definition and the node's labels alone.
UNSELECTED_REASONS = ("NodeName", "NodeSelector", "NodeAffinity")


def is_unselected(verdict: NodeVerdict) -> bool:
    return verdict.state is State.EXCLUDED and verdict.reason in UNSELECTED_REASONS


def excluded_from(daemonset: DaemonSet) -> Q:
    """Chooses the nodes on which the DaemonSet is `excluded`, with a row or without."""
    if daemonset.judged_since is None:
        return Q(pk__in=[])
    elsewhere = daemonset.node_states.exclude(state=State.EXCLUDED).values("node")
    return Q(cluster=daemonset.cluster_id, removed_at=None) & ~Q(pk__in=elsewhere)


def with_state(nodes: QuerySet[Node], daemonset: DaemonSet) -> QuerySet[Any]:
    """Adds the DaemonSet's `state` on each node, to sort by."""
    own = FilteredRelation("states", condition=Q(states__daemonset=daemonset))
    return nodes.alias(own=own).annotate(state=Coalesce("own__state", Value(State.EXCLUDED.value)))


def states_of(daemonset: DaemonSet, nodes: QuerySet[Node] | None = None) -> list[NodeState]:
    """The DaemonSet's state on each of the nodes, or on all of them, in no order."""
    stored = daemonset.node_states.select_related("node").only(*_STATE_COLUMNS, "node__name")
    if nodes is not None:
        stored = stored.filter(node__in=nodes)
    states = list(stored)
    if daemonset.judged_since is None or not daemonset.state_counts.get(State.EXCLUDED):
        return states
    rest = (Node.objects.all() if nodes is None else nodes).filter(
        cluster=daemonset.cluster_id, removed_at=None
    )
    rest = rest.exclude(pk__in=daemonset.node_states.values("node")).only("name", "labels", "first_seen_at")
    placer = Placer(daemonset.spec.scheduling)
    for node in rest:
        states += _worked_out(daemonset, node, placer(_selectable(node)))
    return states


def states_on(node: Node) -> list[NodeState]:
    """Each DaemonSet's state on the node, in no order."""
    states = list(node.states.select_related("daemonset"))
    if node.removed_at is None:
        judged = DaemonSet.objects.current().filter(cluster=node.cluster_id, judged_since__isnull=False)
        for daemonset in judged.exclude(pk__in=[state.daemonset_id for state in states]):
            states += _worked_out(daemonset, node, place(daemonset.spec.scheduling, _selectable(node)))
    return states


_STATE_COLUMNS = [field.name for field in NodeState._meta.concrete_fields]


def _selectable(node: Node) -> observation.Node:
    return observation.Node("", node.name, labels=node.labels)


def _worked_out(daemonset: DaemonSet, node: Node, placement: Placement) -> Iterator[NodeState]:
    """Nothing for a node that the DaemonSet selects: with no row, that pair has not been judged."""
    if not placement.matches and daemonset.judged_since:
        yield NodeState(
            daemonset=daemonset,
            node=node,
            state=State.EXCLUDED.value,
            desired=False,
            covered=False,
            reason=placement.mismatch,
            detail=placement.detail,
            since=max(daemonset.judged_since, node.first_seen_at),
        )


class StateList(Sequence[NodeState]):
    """The states of many DaemonSets on many nodes, by their IDs. Only the part asked for is loaded."""

    def __init__(
        self, daemonsets: QuerySet[DaemonSet], nodes: QuerySet[Node], wanted: Collection[State] = tuple(State)
    ) -> None:
        self.daemonsets, self.nodes = daemonsets, nodes
        self.unwanted = NodeState.objects.filter(state__in=set(State) - set(wanted))
        sizes = dict(nodes.order_by().values_list("cluster").annotate(Count("pk")))
        left_out = self.unwanted.filter(daemonset__in=daemonsets, node__in=nodes)
        fewer = dict(left_out.order_by().values_list("daemonset").annotate(Count("pk")))
        judged = daemonsets.filter(judged_since__isnull=False).order_by("pk").values_list("pk", "cluster")
        self.counts = {pk: sizes.get(cluster, 0) - fewer.get(pk, 0) for pk, cluster in judged}

    def __len__(self) -> int:
        return sum(self.counts.values())

    @overload
    def __getitem__(self, place: int) -> NodeState: ...

    @overload
    def __getitem__(self, place: slice) -> list[NodeState]: ...

    def __getitem__(self, place: int | slice) -> NodeState | list[NodeState]:
        if isinstance(place, int):
            return self[place : place + 1][0]
        start, stop, _ = place.indices(len(self))
        parts = {}
        for pk, count in self.counts.items():
            if max(start, 0) < min(stop, count):
                parts[pk] = slice(max(start, 0), min(stop, count))
            start, stop = start - count, stop - count
        return list(self._load(parts))

    def _load(self, parts: dict[int, slice]) -> Iterable[NodeState]:
        """In the same few queries, however many DaemonSets the parts belong to."""
        daemonsets = self.daemonsets.select_related("cluster").in_bulk(parts)
        members: dict[int, list[int]] = {}
        in_reach = self.nodes.filter(cluster__in={row.cluster_id for row in daemonsets.values()})
        for pk, cluster_id in in_reach.order_by("pk").values_list("pk", "cluster"):
            members.setdefault(cluster_id, []).append(pk)
        skipped = set(self.unwanted.filter(daemonset__in=parts).values_list("daemonset", "node"))
        pairs = []
        for pk, part in parts.items():
            node_ids = [each for each in members[daemonsets[pk].cluster_id] if (pk, each) not in skipped]
            pairs += [(pk, node_id) for node_id in node_ids[part]]
        nodes = Node.objects.only("name", "labels", "first_seen_at").in_bulk({each for _, each in pairs})
        rows = NodeState.objects.filter(daemonset__in=parts, node__in=nodes)
        stored = {(row.daemonset_id, row.node_id): row for row in rows}
        placers = {pk: Placer(row.spec.scheduling) for pk, row in daemonsets.items()}
        for pk, node_id in pairs:
            daemonset, node = daemonsets[pk], nodes[node_id]
            if row := stored.get((pk, node_id)):
                row.daemonset, row.node = daemonset, node
                yield row
            else:
                yield from _worked_out(daemonset, node, placers[pk](_selectable(node)))
