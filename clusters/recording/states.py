"""Brings the state of each DaemonSet on each node up to date, writing only the rows that changed."""

from collections.abc import Mapping
from datetime import datetime

from clusters.analysis.verdicts import NodeVerdict
from clusters.models import Cluster, NodeState, PastNodeState
from clusters.recording.bulk import BATCH_SIZE, batches, stamp, write_rows

_KEY = ("daemonset_id", "node_id")
_VALUES = ("state", "desired", "covered", "reason", "detail", "pod", "revision", "taints", "restarts")
_REMEMBERED = (*_KEY, "state", "reason", "detail")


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
    ended, gone, reworded = [], [], {}
    rows = NodeState.objects.filter(daemonset__cluster=cluster).values_list("pk", *_KEY, *_VALUES)
    for row in rows.iterator(BATCH_SIZE):
        pk, pair, recorded = row[0], row[1:3], row[3:]
        if (verdict := unrecorded.get(pair)) is None:
            gone.append(pk)
        elif verdict.state != recorded[0]:
            ended.append(pk)
        elif _values(unrecorded.pop(pair)) != recorded:
            # A crash loop's reason changes at every poll. That is still one spell of failing.
            reworded[pair] = verdict

    _remember([*ended, *gone], at)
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
    until = stamp(at)
    for batch in batches(ids):
        spells = NodeState.objects.filter(pk__in=batch).values_list(*_REMEMBERED, "since")
        rows = [(*spell, stamp(since), until) for *spell, since in spells]
        write_rows(PastNodeState, (*_REMEMBERED, "since", "until"), rows)
