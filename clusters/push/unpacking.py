"""Turns the bytes that were pushed into a Message, or refuses them. Nothing in them is trusted."""

import gzip
import io
import zlib
from datetime import datetime
from typing import Any

import msgspec

from clusters.errors import InputError
from clusters.kube.bounds import INT64
from clusters.kube.observation import Container, Observation
from clusters.kube.wire import without_nul
from clusters.push.messages import FORMAT, Message

PACKED_BYTES = 20 * 10**6
UNPACKED_BYTES = 100 * 10**6
# Objects and lists, at any depth. Each takes memory, however few bytes it is written in.
CONTAINERS = 3_000_000
TEXT_CHARACTERS = 100_000
# Kubernetes' own limit for a name. Ours for a UID, which is normally 36.
_LONGEST = {"name": 253, "namespace": 253, "uid": 253}
NODES = 20_000
DAEMONSETS = 2_000
PODS = 300_000
# Each pair of a node and a DaemonSet is judged.
PAIRS = 1_000_000


class TooLargeError(InputError):
    """A stated limit is passed."""


class _Envelope(msgspec.Struct):
    format: int


def unpack(body: bytes, encoding: str) -> bytes:
    """At most one byte more than the limit, which `decode` then refuses."""
    if encoding in ("", "identity"):
        return body
    if encoding != "gzip":
        raise InputError("A message is sent as it is, or with Content-Encoding: gzip.")
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError("The message is cut short, or is not gzip.") from None


def decode(content: bytes) -> Message:
    if len(content) > UNPACKED_BYTES:
        raise TooLargeError(f"A message may be {UNPACKED_BYTES // 10**6} MB at most, once unpacked.")
    if content.count(b"{") + content.count(b"[") > CONTAINERS:
        raise TooLargeError(f"A message may hold {CONTAINERS:,} objects and lists at most.")
    try:
        _check_format(msgspec.json.decode(content, type=_Envelope).format)
        message = msgspec.json.decode(without_nul(content), type=Message)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"This is not a pusher's message: {str(error)[:200]}.") from None
    if (message.change is None) == (message.failure is None):
        raise InputError("A message holds either `change` or `failure`.")
    if message.change:
        check_size(message.change.changed)
    _check_value(message, "message")
    return message


def check_size(observation: Observation) -> None:
    nodes, daemonsets = len(observation.nodes), len(observation.daemonsets)
    for number, limit, what in (
        (nodes, NODES, "nodes"),
        (daemonsets, DAEMONSETS, "DaemonSets"),
        (len(observation.pods), PODS, "daemon pods"),
        (len(observation.events), PODS, "events"),
        (nodes * daemonsets, PAIRS, "pairs of a node and a DaemonSet"),
    ):
        if number > limit:
            raise TooLargeError(f"A pushed cluster may have {limit:,} {what} at most, not {number:,}.")


def _check_format(number: int) -> None:
    if not 1 <= number <= FORMAT:
        raise InputError(
            f"The message is in format {number}, and this server reads formats up to {FORMAT}. "
            "Upgrade the server before its pushers."
        )


def _check_value(value: Any, field: str) -> None:
    """Refuses what has the right type, but is more than an API server would send or a database can hold."""
    if isinstance(value, str):
        if len(value) > (limit := _LONGEST.get(field, TEXT_CHARACTERS)):
            raise TooLargeError(f"`{field}` may be {limit:,} characters at most.")
    elif isinstance(value, int):
        if value not in INT64:
            raise InputError(f"`{field}` does not fit in 64 bits.")
    elif isinstance(value, datetime):
        if value.tzinfo is None:
            raise InputError(f"`{field}` needs a time zone.")
    elif isinstance(value, msgspec.Struct):
        for name in value.__struct_fields__:
            if inner := getattr(value, name):
                # An API server does not check the names in a pod's status.
                _check_value(inner, f"container {name}" if isinstance(value, Container) else name)
    elif isinstance(value, dict):
        _check_value((*value, *value.values()), field)
    elif isinstance(value, tuple | list):
        for inner in value:
            _check_value(inner, field)
