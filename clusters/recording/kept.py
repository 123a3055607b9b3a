"""What this process last recorded for each cluster, kept so that the next poll costs only what changed.

None of it is trusted: `store.load` checks it against the stored version, so any worker can take any cluster.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from django.conf import settings

from clusters.analysis.fleet.summary import InstallSummary
from clusters.analysis.reassessing import Judgement
from clusters.analysis.verdicts import NodeVerdict

# Measured with `make bench ARGS=later_polls`, and rounded up.
_BYTES_PER_NODE = 6000
_BYTES_PER_POD = 1000
_BYTES_PER_PAIR = 150
_BYTES_PER_OTHER = 3000
# A cluster that has not come by for this many intervals was removed, or went to another worker.
_IDLE_INTERVALS = 10


class Rows(NamedTuple):
    """What the rows of nodes and states hold."""

    # By node name.
    node_ids: dict[str, int]
    # By the DaemonSet's row ID, then node name.
    states: Mapping[int, Mapping[str, NodeVerdict]]
    # Of each DaemonSet, in the same order.
    summaries: Sequence[InstallSummary]
    # When every step of the recorder last ran.
    written_at: datetime


class Packing(NamedTuple):
    """The stored objects: a whole observation and then each change since, all compressed one by one."""

    content: bytes = b""
    whole_bytes: int = 0
    changes: int = 0


class Kept(NamedTuple):
    version: str
    judgement: Judgement
    rows: Rows
    packing: Packing


class _Entry(NamedTuple):
    kept: Kept
    size: int
    used_at: float


_lock = threading.Lock()
# By cluster ID, the longest unused first.
_entries: dict[int, _Entry] = {}
_total = 0


def get(pk: int) -> Kept | None:
    entry = _entries.get(pk)
    return entry.kept if entry else None


def put(pk: int, kept: Kept) -> None:
    """Past the limit, the newcomer is left out. Clusters come in turn, so evicting would lose every one."""
    global _total
    now, size = time.monotonic(), estimated_bytes(kept.judgement)
    with _lock:
        _drop(pk)
        idle_since = now - _IDLE_INTERVALS * settings.POLL_SECONDS
        while _entries and _entries[oldest := next(iter(_entries))].used_at < idle_since:
            _drop(oldest)
        if _total + size <= settings.KEPT_MEGABYTES * 10**6:
            _entries[pk] = _Entry(kept, size, now)
            _total += size


def estimated_bytes(judgement: Judgement) -> int:
    observation = judgement.observation
    nodes, daemonsets = len(observation.nodes), len(observation.daemonsets)
    others = daemonsets + len(observation.revisions) + len(observation.events) + len(observation.namespaces)
    return (
        nodes * (_BYTES_PER_NODE + daemonsets * _BYTES_PER_PAIR)
        + len(observation.pods) * _BYTES_PER_POD
        + others * _BYTES_PER_OTHER
    )


def _drop(pk: int) -> None:
    global _total
    if entry := _entries.pop(pk, None):
        _total -= entry.size
