"""Keeps each cluster's latest Observation, so that any worker can take its next poll."""

import uuid
import zlib
from functools import lru_cache
from typing import NamedTuple

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from clusters.analysis.index import LONG_AGO
from clusters.analysis.verdicts import RecentHistory
from clusters.kube.differences import Difference, difference, patched, same_objects
from clusters.kube.observation import Cursor, Observation, Value
from clusters.models import Cluster, StoredObservation
from clusters.models.prepared import Prepared, update_rows
from clusters.recording import kept
from clusters.recording.kept import Kept, Packing

# Raise this when a release reads more of a cluster. A watch tells only of objects that change, so the
# others would keep the new fields empty; with another format, the next poll lists everything afresh.
FORMAT = 4
# Objects smaller than this are written whole each time. Compressing larger ones is slow, so their changes are
# added to the end, until those reach a quarter of their size or this number.
_LEAST_BYTES_FOR_CHANGES = 100_000
_MOST_CHANGES = 60
_packed_state = Prepared(
    lambda pk: StoredObservation.objects.filter(pk=pk).values_list("state_packed", flat=True)
)


class Stored(NamedTuple):
    observation: Observation | None = None
    cursor: Cursor | None = None
    memory: RecentHistory = RecentHistory()
    format: int = FORMAT
    # As it was read. Every recording changes it.
    state_packed: bytes = b""
    packing: Packing = Packing()
    # What this process kept of it, if that is still what is stored.
    kept: Kept | None = None


class _State(Value, frozen=True):
    """What changes on every poll. It is kept apart from the objects, which a quiet poll leaves alone."""

    # An Observation with only its times.
    times: Observation
    cursor: Cursor | None
    memory: RecentHistory
    identity: tuple[str, str]
    format: int = 1
    # Changes whenever the objects or the verdicts do.
    version: str = ""


def identity(cluster: Cluster) -> tuple[str, str]:
    return cluster.server, cluster.ca_fingerprint


def load(cluster: Cluster) -> Stored:
    if (own := kept.get(cluster.pk)) and (packed := _state_of(cluster)):
        state = _decode_state(packed)
        if state.version == own.version:
            return _stored(cluster, own.judgement.observation, state, packed, own.packing)._replace(kept=own)
    return _load_whole(cluster)


def _load_whole(cluster: Cluster) -> Stored:
    row = StoredObservation.objects.filter(cluster=cluster).first()
    if row is None:
        return Stored()
    objects, packing = _unpack(bytes(row.objects_packed))
    packed = bytes(row.state_packed)
    return _stored(cluster, objects, _decode_state(packed), packed, packing)


def _stored(cluster: Cluster, objects: Observation, state: _State, packed: bytes, packing: Packing) -> Stored:
    observation = replace(objects, observed_at=state.times.observed_at, cluster_time=state.times.cluster_time)
    return Stored(observation, _usable_cursor(cluster, state), state.memory, state.format, packed, packing)


def load_cursor(cluster: Cluster) -> Cursor | None:
    """Quick, as it leaves the objects alone."""
    packed = _state_of(cluster)
    return _usable_cursor(cluster, _decode_state(packed)) if packed else None


def is_current(cluster: Cluster, stored: Stored) -> bool:
    return _state_of(cluster) == stored.state_packed


def _state_of(cluster: Cluster) -> bytes:
    return b"".join(_packed_state(cluster.pk))


def _decode_state(packed: bytes) -> _State:
    return msgspec.msgpack.decode(packed, type=_State)


def _usable_cursor(cluster: Cluster, state: _State) -> Cursor | None:
    # Another server's resource versions mean nothing to this one.
    return state.cursor if state.identity == identity(cluster) and state.format == FORMAT else None


def load_observation(cluster: Cluster) -> Observation | None:
    return _load_whole(cluster).observation


def pack(observation: Observation, previous: Stored) -> Packing:
    """`previous.packing` itself if no object has changed."""
    before, (content, whole_bytes, changes) = previous.observation, previous.packing
    if before and same_objects(before, observation):
        return previous.packing
    if before and whole_bytes >= _LEAST_BYTES_FOR_CHANGES and changes < _MOST_CHANGES:
        content += _compress(difference(before, observation))
        if len(content) - whole_bytes <= whole_bytes // 4:
            return Packing(content, whole_bytes, changes + 1)
    content = _compress(_timeless(observation))
    return Packing(content, len(content))


def save(
    cluster: Cluster,
    observation: Observation,
    cursor: Cursor | None,
    memory: RecentHistory,
    previous: Stored,
    packing: Packing | None = None,
    is_news: bool = True,
) -> str:
    """Gives the version. `packing` is what `pack` gave, and `is_news` whether any verdict was written."""
    packing = packing or pack(observation, previous)
    columns = {} if packing is previous.packing else {"objects_packed": packing.content}
    version = previous.kept.version if previous.kept and not (columns or is_news) else uuid.uuid4().hex
    # Judging a stored observation again does not make it a newer reading.
    format = previous.format if observation is previous.observation else FORMAT
    times = Observation(observation.observed_at, observation.cluster_time)
    state = _State(times, cursor, memory, identity(cluster), format, version)
    values = {"state_packed": msgspec.msgpack.encode(state), "judged_at": timezone.now(), **columns}
    if not update_rows(StoredObservation, {"pk": cluster.pk}, **values):
        StoredObservation.objects.create(cluster=cluster, **values)
    return version


def _compress(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), level=1)


def _timeless(observation: Observation) -> Observation:
    return replace(observation, observed_at=LONG_AGO, cluster_time=LONG_AGO)


# A preview asks for the same one at every keystroke.
@lru_cache(maxsize=2)
def _unpack(content: bytes) -> tuple[Observation, Packing]:
    whole, rest = _decompress_first(content)
    whole_bytes, changes = len(content) - len(rest), []
    while rest:
        change, rest = _decompress_first(rest)
        changes.append(msgspec.msgpack.decode(change, type=Difference))
    observation = patched(msgspec.msgpack.decode(whole, type=Observation), *changes)
    return observation, Packing(content, whole_bytes, len(changes))


def _decompress_first(content: bytes) -> tuple[bytes, bytes]:
    """Also gives what follows it."""
    stream = zlib.decompressobj()
    return stream.decompress(content), stream.unused_data
