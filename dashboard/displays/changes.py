"""What the change pages show beside a change's own data."""

from collections import Counter
from typing import NamedTuple

from django.db.models import Count, QuerySet
from django.urls import reverse

from clusters.analysis.preview import Effect
from clusters.analysis.taints import is_lasting
from clusters.analysis.vocabulary import State
from clusters.analysis.wording import agree, count, listing
from clusters.kube.observation import Taint
from clusters.models import Change, DaemonSet
from clusters.pools.arrival import REPLACEMENT
from clusters.pools.consequences import Preview
from clusters.pools.edits import RUNTIME_CLASS, PoolEdit
from clusters.pools.syntax import split_taint

_Status = Change.Status
TONES: dict[str, str] = {
    _Status.PROPOSED: "waiting",
    _Status.QUEUED: "waiting",
    _Status.APPLYING: "busy",
    _Status.VERIFYING: "busy",
    _Status.SUCCEEDED: "ok",
    _Status.UNVERIFIED: "warn",
    _Status.PARTIAL: "warn",
    _Status.STOPPED: "warn",
    _Status.FAILED: "bad",
    _Status.REFUSED: "bad",
    _Status.CANCELLED: "quiet",
}
_MOVES = (
    ("stops", "Stops now", "bad"),
    ("rolled_off", "Lost in the rollout", "bad"),
    ("refused", "Refused", "bad"),
    ("no_room", "No room", "bad"),
    ("stranded", "Stranded", "stranded"),
    ("preempts", "Preempts", "warn"),
    ("starts", "Starts", "ok"),
    ("rescued", "No longer stranded", "ok"),
)
_GAPS_SHOWN = 6


class Step(NamedTuple):
    title: str
    tone: str
    person: str = ""


class Headline(NamedTuple):
    text: str
    tone: str


_NOTHING_MOVES = Headline("No daemon pod is removed, stranded or added.", "quiet")


class Gap(NamedTuple):
    taints: list[Taint]
    nodes: int


def change_rows(changes: QuerySet[Change]) -> QuerySet[Change]:
    """Without the columns that grow with the cluster."""
    return changes.defer(
        "edit_data", "preview_data", "exports", "outcome_data", "baseline", "changed_nodes", "failed_nodes"
    )


def steps(change: Change) -> list[Step]:
    """Those that are done are "ok", the one that the change is at has its tone, and the rest are "quiet"."""
    is_written = bool(change.verifying_since) and not change.failed_nodes and change.status != _Status.STOPPED
    wanted = [
        ("Propose", "Proposed", True, change.proposed_by),
        ("Approve", "Approved", bool(change.approved_by), change.approved_by),
        ("Apply", "Done by hand" if change.by_hand else "Applied", is_written, change.applied_by),
        ("Verify", "Verified", change.status == _Status.SUCCEEDED, ""),
    ]
    if not (change.approved_by or (change.needs_approval and not (change.queued_at or change.by_hand))):
        del wanted[1]
    found, tone = [], TONES[change.status]
    for to_do, done, is_done, person in wanted:
        found.append(Step(done, "ok", person) if is_done else Step(to_do, tone, person))
        tone = tone if is_done else "quiet"
    return found


def target_url(change: Change) -> str:
    edit, cluster = change.edit, change.cluster
    if cluster is None:
        return ""
    if isinstance(edit, PoolEdit):
        if cluster.nodes.current().filter(pool=edit.name).exists():
            return reverse("pool", args=[cluster.pk, edit.name])
        return reverse("pools", query={"cluster": cluster.pk})
    if edit.target.kind == RUNTIME_CLASS:
        return reverse("runtime_classes", args=[cluster.pk])
    pk = cluster.daemonsets.filter(uid=edit.target.uid).values_list("pk", flat=True).first()
    return reverse("daemonset", args=[pk]) if pk else ""


def node_total(change: Change) -> int:
    """How many nodes Everynode itself patches."""
    edit = change.edit
    if isinstance(edit, PoolEdit) and not edit.resource_id:
        return edit.changing_count
    return 0


def moves(effect: Effect) -> list[tuple[str, str, tuple[str, ...]]]:
    return [(title, tone, nodes) for name, title, tone in _MOVES if (nodes := getattr(effect, name))]


def headline(preview: Preview) -> Headline:
    """The worst that the edit does, in a sentence."""
    effects = preview.effects
    kinds = (
        ([e for e in effects if e.stops or e.rolled_off], "bad", "stops", "stop", "stops", "rolled_off"),
        ([e for e in effects if e.refused], "bad", "is refused", "are refused", "refused"),
        ([e for e in effects if e.no_room], "bad", "has no room", "have no room", "no_room"),
        ([e for e in effects if e.stranded], "stranded", "is stranded", "are stranded", "stranded"),
        ([e for e in effects if e.starts], "ok", "starts", "start", "starts"),
        ([e for e in effects if e.rescued], "ok", "is wanted again", "are wanted again", "rescued"),
    )
    clauses, tones = [], []
    previous: list[Effect] = []
    for affected, tone, singular, plural, *names in kinds:
        if affected:
            nodes = {node for effect in affected for name in names for node in getattr(effect, name)}
            who = "" if affected == previous else f"{_agents(affected)} "
            clauses.append(f"{who}{agree(len(affected), singular, plural)} on {count(len(nodes), 'node')}")
            tones.append(tone)
            previous = affected
    if clauses:
        when = ", as nodes are replaced" if preview.arrival == REPLACEMENT else ""
        return Headline(f"{listing(clauses, len(clauses))}{when}.", tones[0])
    if not preview.new_nodes_inherit:
        return _NOTHING_MOVES
    if shrinking := [effect for effect in effects if effect.scaled_away]:
        verb = agree(len(shrinking), "stops", "stop")
        nodes_gone = count(max(effect.scaled_away for effect in shrinking), "node")
        return Headline(
            f"{_agents(shrinking)} {verb} on {nodes_gone}, as the pool shrinks.",
            "warn",
        )
    if lacking := [effect for effect in effects if effect.misses_added_nodes]:
        verb = "may" if any(effect.on_some_new_nodes for effect in lacking) else "will"
        return Headline(f"The new nodes {verb} lack {_agents(lacking)}.", "gap")
    if losing := [effect for effect in effects if effect.is_loss]:
        which = "some new nodes" if all(effect.on_some_new_nodes for effect in losing) else "new nodes"
        return Headline(f"No pod moves now, but {which} no longer get {_agents(losing)}.", "gap")
    if kept_off := [effect for effect in effects if effect.new_before is None and effect.lacks_toleration]:
        return Headline(f"The new nodes will lack {_agents(kept_off)}.", "gap")
    if gaining := [effect for effect in effects if effect.new_after]:
        partly = [effect for effect in gaining if effect.on_some_new_nodes]
        some = f", {_agents(partly)} only on some of them" if partly else ""
        return Headline(f"New nodes get {_agents(gaining)}{some}.", "busy")
    if preview.arrival == REPLACEMENT:
        return Headline("Nodes are replaced, and their successors get the same agents.", "warn")
    return _NOTHING_MOVES


def _agents(effects: list[Effect]) -> str:
    return effects[0].name if len(effects) == 1 else count(len(effects), "agent")


def gaps(daemonset: DaemonSet) -> list[Gap]:
    """Its uncovered and stranded nodes, by the lasting taints that keep it off them."""
    held_off = daemonset.node_states.filter(state__in=(State.UNCOVERED, State.STRANDED)).exclude(taints="")
    by_taints: Counter[tuple[Taint, ...]] = Counter()
    for texts, nodes in held_off.values_list("taints").annotate(Count("pk")).order_by("taints"):
        taints = (Taint(*split_taint(text)) for text in texts.split(","))
        by_taints[tuple(filter(is_lasting, taints))] += nodes
    del by_taints[()]
    return [Gap(list(taints), nodes) for taints, nodes in by_taints.most_common(_GAPS_SHOWN)]
