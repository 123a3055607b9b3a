"""Brings the state of each DaemonSet on each node up to date, writing only the rows that changed."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from clusters.analysis.verdicts import NodeVerdict
from clusters.analysis.vocabulary import State
from clusters.models import Cluster, DaemonSet, Node, NodeState, PastNodeState
from clusters.models.compact import coded, micros
from clusters.recording.bulk import BATCH_SIZE, batches, stamp, write_rows
from clusters.recording.excluded import is_unselected

_KEY = ("daemonset_id", "node_id")
_VALUES = ("state", "desired", "covered", "reason", "detail", "pod", "revision", "taints", "restarts")
_REMEMBERED = (*_KEY, "state", "reason", "detail")
_UNSELECTED = (State.EXCLUDED.value, "NotSelected", "The DaemonSet did not select this node.")


def record_states(
    cluster: Cluster,
    verdicts: Mapping[int, Mapping[str, NodeVerdict]],
    node_ids: Mapping[str, int],
    at: datetime,
) -> None:
    """`verdicts` is by DaemonSet row ID, then node name."""
    unrecorded = {
        (daemonset_id, node_ids[name]): verdict
        for daemonset_id, nodes in verdicts.items()
        for name, verdict in nodes.items()
    }
    ended, ended_pairs, gone, reworded = [], set(), [], {}
    rows = NodeState.objects.filter(daemonset__cluster=cluster).values_list("pk", *_KEY, *_VALUES)
    for row in rows.iterator(BATCH_SIZE):
        pk, pair, recorded = row[0], row[1:3], row[3:]
        if (verdict := unrecorded.get(pair)) is None:
            gone.append(pk)
        elif verdict.state != recorded[0]:
            ended.append(pk)
            ended_pairs.add(pair)
        elif _values(unrecorded.pop(pair)) != recorded:
            # A crash loop's reason changes at every poll. That is still one spell of failing.
            reworded[pair] = verdict

    _remember([*ended, *gone], at)
    without_rows = [pair for pair in unrecorded if pair not in ended_pairs]
    for pair in without_rows:
        if is_unselected(unrecorded[pair]):
            del unrecorded[pair]
    _remember_exclusions([pair for pair in without_rows if pair in unrecorded], at)
    _note_judged(cluster, [pk for pk, nodes in verdicts.items() if nodes], at)
    for batch in batches(gone):
        NodeState.objects.filter(pk__in=batch).delete()
    _write(unrecorded, at)
    _write(reworded, at, keep=("since",))


def _values(verdict: NodeVerdict) -> tuple[object, ...]:
    return (
        verdict.state.value,
        verdict.desired,
        verdict.covered,
        verdict.reason,
        verdict.detail,
        verdict.pod,
        verdict.revision,
        ",".join(map(str, verdict.taints)),
        verdict.restarts,
    )


def _write(verdicts: Mapping[tuple[int, int], NodeVerdict], at: datetime, keep: tuple[str, ...] = ()) -> None:
    since = stamp(at)
    rows = [(*pair, *_values(verdict), since) for pair, verdict in verdicts.items()]
    write_rows(NodeState, (*_KEY, *_VALUES, "since"), rows, key=_KEY, keep=keep)


def _remember(ids: list[int], at: datetime) -> None:
    for batch in batches(ids):
        _write_past(NodeState.objects.filter(pk__in=batch).values_list(*_REMEMBERED, "since"), at)


def _remember_exclusions(pairs: list[tuple[int, int]], at: datetime) -> None:
    """A pair that gets its first row was `excluded` until now, unless its node or DaemonSet is new."""
    older = DaemonSet.objects.filter(pk__in={pk for pk, _ in pairs}, judged_since__lt=at)
    judged_since = dict(older.values_list("pk", "judged_since"))
    for batch in batches([pair for pair in pairs if pair[0] in judged_since]):
        nodes = Node.objects.filter(pk__in={pk for _, pk in batch}, first_seen_at__lt=at)
        first_seen = dict(nodes.values_list("pk", "first_seen_at"))
        spells = [
            (daemonset_id, node_id, *_UNSELECTED, max(judged_since[daemonset_id] or at, first_seen[node_id]))
            for daemonset_id, node_id in batch
            if node_id in first_seen
        ]
        _write_past(spells, at)


def _note_judged(cluster: Cluster, judged: list[int], at: datetime) -> None:
    """Keeps `judged_since` set for exactly the DaemonSets that have a verdict on each node."""
    noted = set(cluster.daemonsets.filter(judged_since__isnull=False).values_list("pk", flat=True))
    DaemonSet.objects.filter(pk__in=noted - set(judged)).update(judged_since=None)
    DaemonSet.objects.filter(pk__in=set(judged) - noted).update(judged_since=at)


def _write_past(spells: Iterable[tuple[Any, ...]], until: datetime) -> None:
    rows = [
        (daemonset_id, node_id, coded(state), coded(reason), coded(detail), micros(since), micros(until))
        for daemonset_id, node_id, state, reason, detail, since in spells
    ]
    write_rows(PastNodeState, (*_REMEMBERED, "since", "until"), rows)
