"""Brings the state of each DaemonSet on each node up to date, writing only the rows that changed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db.models import Q

from clusters.analysis.verdicts import NodeVerdict
from clusters.analysis.vocabulary import State
from clusters.models import Cluster, DaemonSet, Node, NodeState, PastNodeState
from clusters.models.compact import coded, micros
from clusters.models.prepared import Prepared, update_rows
from clusters.recording.bulk import BATCH_SIZE, batches, stamp, write_rows
from clusters.recording.excluded import is_unselected
from clusters.recording.kept import Rows

_Verdicts = Mapping[int, Mapping[str, NodeVerdict]]
_PAIRS_PER_QUERY = 500
_KEY = ("daemonset_id", "node_id")
_VALUES = ("state", "desired", "covered", "reason", "detail", "pod", "revision", "taints", "restarts")
_REMEMBERED = (*_KEY, "state", "reason", "detail")
_UNSELECTED = (State.EXCLUDED.value, "NotSelected", "The DaemonSet did not select this node.")
_judged_daemonsets = Prepared(
    lambda pk: DaemonSet.objects.filter(cluster=pk, judged_since__isnull=False).values_list("pk", flat=True)
)


def record_states(
    cluster: Cluster,
    verdicts: _Verdicts,
    node_ids: Mapping[str, int],
    at: datetime,
    before: Rows | None = None,
) -> None:
    """`verdicts` is by DaemonSet row ID, then node name. Given `before`, only rows that differ are read."""
    rows = NodeState.objects.values_list("pk", *_KEY, *_VALUES)
    if before is None:
        unrecorded = _by_pair(verdicts, node_ids)
        recorded_rows: Iterable[tuple[Any, ...]] = rows.filter(daemonset__cluster=cluster).iterator(
            BATCH_SIZE
        )
    else:
        unrecorded, outdated = _differences(verdicts, node_ids, before)
        recorded_rows = [row for chosen in _choosing(outdated) for row in rows.filter(chosen)]
    ended, ended_pairs, gone, reworded = [], set(), [], {}
    for row in recorded_rows:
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


def _by_pair(verdicts: _Verdicts, node_ids: Mapping[str, int]) -> dict[tuple[int, int], NodeVerdict]:
    return {
        (daemonset_id, node_ids[name]): verdict
        for daemonset_id, nodes in verdicts.items()
        for name, verdict in nodes.items()
    }


def _differences(
    verdicts: _Verdicts, node_ids: Mapping[str, int], before: Rows
) -> tuple[dict[tuple[int, int], NodeVerdict], list[tuple[int, int]]]:
    """The verdicts that are new or changed, and the pairs whose earlier verdict no longer holds."""
    # A node that was made again has its old name, and a new row.
    replaced = {name for name, _ in node_ids.items() - before.node_ids.items()}
    changed: dict[int, dict[str, NodeVerdict]] = {}
    outdated = []
    for daemonset_id in sorted(verdicts.keys() | before.states.keys()):
        old, new = before.states.get(daemonset_id, {}), verdicts.get(daemonset_id, {})
        if old is new and not replaced:
            continue
        changed[daemonset_id] = {
            name: verdict
            for name, verdict in new.items()
            if (old.get(name) is not verdict and old.get(name) != verdict) or name in replaced
        }
        names = (old.keys() - new.keys()) | (changed[daemonset_id].keys() & old.keys())
        outdated += [(daemonset_id, before.node_ids[name]) for name in names]
    return _by_pair(changed, node_ids), outdated


def _choosing(pairs: Sequence[tuple[int, int]]) -> Iterator[Q]:
    # SQLite refuses an expression that is 1,000 deep.
    for start in range(0, len(pairs), _PAIRS_PER_QUERY):
        groups = groupby(pairs[start : start + _PAIRS_PER_QUERY], key=itemgetter(0))
        each_agent = [Q(daemonset=pk, node__in=[node_id for _, node_id in own]) for pk, own in groups]
        yield Q(*each_agent, _connector=Q.OR)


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
    if not pairs:
        return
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
    noted = set(_judged_daemonsets(cluster.pk))
    for pk in noted.symmetric_difference(judged):
        update_rows(DaemonSet, {"pk": pk}, judged_since=None if pk in noted else at)


def _write_past(spells: Iterable[tuple[Any, ...]], until: datetime) -> None:
    rows = [
        (daemonset_id, node_id, coded(state), coded(reason), coded(detail), micros(since), micros(until))
        for daemonset_id, node_id, state, reason, detail, since in spells
    ]
    write_rows(PastNodeState, (*_REMEMBERED, "since", "until"), rows)
