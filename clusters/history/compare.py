"""Two moments of a cluster, rebuilt from its snapshots, and what differs between them."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import Q, QuerySet

from clusters.analysis.timeline import node_changes
from clusters.analysis.vocabulary import TROUBLED_STATES, State
from clusters.history import snapshots
from clusters.history.spans import observed
from clusters.models import (
    Cluster,
    DaemonSet,
    DaemonSetSnapshot,
    Node,
    NodeSnapshot,
    NodeState,
    PastNodeState,
)
from clusters.models.history import UNUSUAL_SPELL

SHOWN = 25
_Item = TypeVar("_Item")
_Pair = tuple[int, int]


class Excerpt(NamedTuple, Generic[_Item]):
    """One page of a list that can be as long as the cluster is large."""

    shown: list[_Item]
    total: int
    # How many come before those shown.
    skipped: int = 0

    @property
    def page(self) -> Page[int]:
        return Paginator(range(self.total), SHOWN).page(self.skipped // SHOWN + 1)


class NodeBrief(NamedTuple):
    pk: int
    name: str


class FindingBrief(NamedTuple):
    pk: int
    code: str
    subject: str


_Brief = TypeVar("_Brief", NodeBrief, FindingBrief)


class DaemonSetPair(NamedTuple):
    daemonset: DaemonSet
    # None where it did not exist.
    before: DaemonSetSnapshot | None
    after: DaemonSetSnapshot | None

    @property
    def differs(self) -> bool:
        fields = ("judged_health", "revision_hash", "covered", "eligible", "down", "state_counts")
        return any(getattr(self.before, name, None) != getattr(self.after, name, None) for name in fields)


class NodeDifference(NamedTuple):
    node: NodeBrief
    changes: list[str]


class Spell(NamedTuple):
    state: str
    detail: str


class StateDifference(NamedTuple):
    daemonset: DaemonSet
    node: NodeBrief
    # None where the node or the DaemonSet did not exist.
    before: Spell | None
    after: Spell | None


class Comparison(NamedTuple):
    # If a moment was not observed, its side shows what was last known before it.
    before_observed: bool
    after_observed: bool
    daemonsets: list[DaemonSetPair]
    joined: Excerpt[NodeBrief]
    left: Excerpt[NodeBrief]
    changed: Excerpt[NodeDifference]
    # Where an agent got into trouble on a node, out of it, or into other trouble. Worst first.
    states: Excerpt[StateDifference]
    opened: Excerpt[FindingBrief]
    resolved: Excerpt[FindingBrief]


def compare(
    cluster: Cluster, before: datetime, after: datetime, pages: Mapping[str, int] | None = None
) -> Comparison:
    """`before` must not be later than `after`. `pages` is by the name of an excerpt, and counts from 1."""
    page = defaultdict(lambda: 1, pages or {})
    pairs = _daemonset_pairs(cluster, before, after)
    nodes = cluster.nodes.order_by("name", "pk")
    findings = cluster.findings.worst_first()
    return Comparison(
        bool(observed(cluster, before, before)),
        bool(observed(cluster, after, after)),
        pairs,
        joined=_excerpt(nodes.filter(_present(after), first_seen_at__gt=before), NodeBrief, page["joined"]),
        left=_excerpt(
            nodes.filter(first_seen_at__lte=before, removed_at__gt=before, removed_at__lte=after),
            NodeBrief,
            page["left"],
        ),
        changed=_changed_nodes(
            nodes.filter(_present(after), first_seen_at__lte=before), before, after, page["changed"]
        ),
        states=_state_differences(
            {pair.daemonset.pk: pair.daemonset for pair in pairs}, before, after, page["states"]
        ),
        opened=_excerpt(findings.filter(_open(after), ~_open(before)), FindingBrief, page["opened"]),
        resolved=_excerpt(findings.filter(_open(before), ~_open(after)), FindingBrief, page["resolved"]),
    )


def _present(moment: datetime) -> Q:
    return Q(first_seen_at__lte=moment) & (Q(removed_at=None) | Q(removed_at__gt=moment))


def _open(moment: datetime) -> Q:
    return Q(opened_at__lte=moment) & (Q(resolved_at=None) | Q(resolved_at__gt=moment))


def _excerpt(rows: QuerySet[Any], brief: type[_Brief], page: int) -> Excerpt[_Brief]:
    found = list(rows.values_list(*brief._fields))
    shown, skipped = _page_of(found, page)
    return Excerpt([brief(*row) for row in shown], len(found), skipped)


def _page_of(items: list[_Item], number: int) -> tuple[list[_Item], int]:
    page = Paginator(items, SHOWN).get_page(number)
    return list(page), (page.number - 1) * SHOWN


def _daemonset_pairs(cluster: Cluster, before: datetime, after: datetime) -> list[DaemonSetPair]:
    rows = (
        cluster.daemonsets.only("cluster", "namespace", "name", "removed_at")
        .annotate(first=snapshots.of_daemonset(before), second=snapshots.of_daemonset(after))
        .order_by("namespace", "name", "pk")
    )
    held = DaemonSetSnapshot.objects.in_bulk([pk for row in rows for pk in (row.first, row.second) if pk])

    def at(row: DaemonSet, pk: int, moment: datetime) -> DaemonSetSnapshot | None:
        return None if row.removed_at and row.removed_at <= moment else held.get(pk)

    pairs = (DaemonSetPair(row, at(row, row.first, before), at(row, row.second, after)) for row in rows)
    return sorted((pair for pair in pairs if pair.before or pair.after), key=lambda pair: not pair.differs)


def _changed_nodes(
    nodes: QuerySet[Node], before: datetime, after: datetime, page: int
) -> Excerpt[NodeDifference]:
    between = NodeSnapshot.objects.filter(at__gt=before, at__lte=after).values("node")
    sides = [snapshots.of_node(moment, field) for field in ("digest", "pk") for moment in (before, after)]
    touched = nodes.filter(pk__in=between).values_list("pk", "name", *sides)
    differing = [
        (NodeBrief(pk, name), first, second)
        for pk, name, old, new, first, second in touched
        if old and old != new
    ]
    shown, skipped = _page_of(differing, page)
    held = NodeSnapshot.objects.in_bulk([pk for _, first, second in shown for pk in (first, second)])
    return Excerpt(
        [NodeDifference(node, _describe(held[first], held[second])) for node, first, second in shown],
        len(differing),
        skipped,
    )


def _describe(before: NodeSnapshot, after: NodeSnapshot) -> list[str]:
    changes = [change.message for change in node_changes(before.as_observed(), after.as_observed())]
    if before.cordoned != after.cordoned:
        changes.append("Was cordoned." if after.cordoned else "Was uncordoned.")
    if before.pool != after.pool:
        changes.append(f"Moved from pool {before.pool or '(none)'} to {after.pool or '(none)'}.")
    return changes or ["Its system info changed."]


def _spells(moment: datetime, **where: object) -> tuple[QuerySet[NodeState], QuerySet[PastNodeState]]:
    return (
        NodeState.objects.filter(since__lte=moment, **where),
        PastNodeState.objects.filter(since__lte=moment, until__gt=moment, **where),
    )


def _troubles(*spells: QuerySet[Any]) -> dict[_Pair, str]:
    return {
        (daemonset_id, node_id): state
        for each in spells
        for daemonset_id, node_id, state in each.values_list("daemonset", "node", "state")
    }


def _states_at(moment: datetime, pairs: list[_Pair]) -> dict[_Pair, Spell]:
    current, past = _spells(moment, node__in={node_id for _, node_id in pairs})
    # Narrowing the past by DaemonSet too would make SQLite walk each one's whole history.
    current = current.filter(daemonset__in={daemonset_id for daemonset_id, _ in pairs})
    return {
        (daemonset_id, node_id): Spell(state, detail)
        for spells in (current, past)
        for daemonset_id, node_id, state, detail in spells.values_list("daemonset", "node", *Spell._fields)
    }


def _state_differences(
    daemonsets: dict[int, DaemonSet], before: datetime, after: datetime, page: int
) -> Excerpt[StateDifference]:
    troubled = {"daemonset__in": list(daemonsets), "state__in": TROUBLED_STATES}
    _, past_before = _spells(before, **troubled)
    current, past_after = _spells(after, **troubled)
    past_before, past_after = past_before.filter(UNUSUAL_SPELL), past_after.filter(UNUSUAL_SPELL)
    # A spell that began by `before` and still lasts is alike on both sides, so neither reads it.
    old, new = _troubles(past_before), _troubles(current.filter(since__gt=before), past_after)
    rank: dict[str | None, int] = {state: place for place, state in enumerate(State)}
    differing = sorted(
        (pair for pair in old.keys() | new.keys() if old.get(pair) != new.get(pair)),
        key=lambda pair: (rank.get(new.get(pair), len(rank)), pair),
    )
    shown, skipped = _page_of(differing, page)
    named = Node.objects.filter(pk__in={node_id for _, node_id in shown}).values_list("pk", "name")
    nodes = {pk: NodeBrief(pk, name) for pk, name in named}
    first, second = (_states_at(moment, shown) for moment in (before, after))
    return Excerpt(
        [
            StateDifference(daemonsets[pair[0]], nodes[pair[1]], first.get(pair), second.get(pair))
            for pair in shown
        ],
        len(differing),
        skipped,
    )
