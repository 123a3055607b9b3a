"""Keeps each cluster's latest Observation, so that any worker can take its next poll."""

import zlib
from functools import lru_cache
from typing import NamedTuple

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from clusters.analysis.index import LONG_AGO
from clusters.analysis.verdicts import RecentHistory
from clusters.kube.observation import Cursor, Observation, Value
from clusters.models import Cluster, StoredObservation

# Raise this when a release reads more of a cluster. A watch tells only of objects that change, so the
# others would keep the new fields empty; with another format, the next poll lists everything afresh.
FORMAT = 3


class Stored(NamedTuple):
    observation: Observation | None = None
    cursor: Cursor | None = None
    memory: RecentHistory = RecentHistory()
    format: int = FORMAT


class _State(Value, frozen=True):
    """What changes on every poll. It is kept apart from the objects, which a quiet poll leaves alone."""

    # An Observation with only its times.
    times: Observation
    cursor: Cursor | None
    memory: RecentHistory
    identity: tuple[str, str]
    format: int = 1


def identity(cluster: Cluster) -> tuple[str, str]:
    return cluster.server, cluster.ca_fingerprint


def load(cluster: Cluster) -> Stored:
    row = StoredObservation.objects.filter(cluster=cluster).first()
    if row is None:
        return Stored()
    state = msgspec.msgpack.decode(row.state_packed, type=_State)
    observation = replace(
        _unpack(bytes(row.objects_packed)),
        observed_at=state.times.observed_at,
        cluster_time=state.times.cluster_time,
    )
    return Stored(observation, _usable_cursor(cluster, state), state.memory, state.format)


def load_cursor(cluster: Cluster) -> Cursor | None:
    """Quick, as it leaves the objects alone."""
    packed = StoredObservation.objects.filter(cluster=cluster).values_list("state_packed", flat=True).first()
    return _usable_cursor(cluster, msgspec.msgpack.decode(packed, type=_State)) if packed else None


def _usable_cursor(cluster: Cluster, state: _State) -> Cursor | None:
    # Another server's resource versions mean nothing to this one.
    return state.cursor if state.identity == identity(cluster) and state.format == FORMAT else None


def load_observation(cluster: Cluster) -> Observation | None:
    return load(cluster).observation


def save(
    cluster: Cluster, observation: Observation, cursor: Cursor | None, memory: RecentHistory, previous: Stored
) -> None:
    # Judging a stored observation again does not make it a newer reading.
    format = previous.format if observation is previous.observation else FORMAT
    times = Observation(observation.observed_at, observation.cluster_time)
    state = _State(times, cursor, memory, identity(cluster), format)
    values = {"state_packed": msgspec.msgpack.encode(state), "judged_at": timezone.now()}
    objects = _timeless(observation)
    if previous.observation is None or _timeless(previous.observation) != objects:
        values["objects_packed"] = zlib.compress(msgspec.msgpack.encode(objects), level=1)
    if not StoredObservation.objects.filter(cluster=cluster).update(**values):
        StoredObservation.objects.create(cluster=cluster, **values)


def _timeless(observation: Observation) -> Observation:
    return replace(observation, observed_at=LONG_AGO, cluster_time=LONG_AGO)


# A preview asks for the same one at every keystroke, and a poll asks twice.
@lru_cache(maxsize=2)
def _unpack(packed: bytes) -> Observation:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=Observation)
