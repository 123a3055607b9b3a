"""Decodes what an API server sent, so that one odd object does not cost the whole list."""

import re
from contextlib import suppress
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from clusters.kube import wire

_T = TypeVar("_T")

# Far deeper than any field that is read. An API server stores up to 10,000 levels.
_DEEPEST = 100
_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|[\[\]{}]')
# Go writes years that RFC 3339 and Python do not have.
_IMPOSSIBLE_TIME = re.compile(
    rb'((?:Time|Timestamp|At|Added)":\s*)"(?:0000|-[0-9]+|[0-9]{5,})-[0-9]{2}-[0-9]{2}T[0-9:.]+Z"'
)
_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "ownerReferences")


def decode_leniently(body: bytes, shape: type[_T], strict: bool = True) -> _T:
    """Drops impossible times and very deep nesting, but only if the body cannot be read with them."""
    try:
        return msgspec.json.decode(body, type=shape, strict=strict)
    except RecursionError:
        body = _flattened(body)
    except msgspec.ValidationError:
        if not _IMPOSSIBLE_TIME.search(body):
            raise
    return msgspec.json.decode(_IMPOSSIBLE_TIME.sub(rb"\1null", _flattened(body)), type=shape, strict=strict)


def decode_answer(body: bytes, shape: type[_T]) -> _T:
    """An object that still cannot be read comes back with little but its name, and says why."""
    try:
        return decode_leniently(body, shape)
    except msgspec.ValidationError as error:
        if get_origin(shape) is not wire.Page:
            return _salvaged(body, shape, error)
    page = decode_leniently(body, wire.Page[msgspec.Raw])
    (item_shape,) = get_args(shape)
    whole: Any = wire.Page(page.metadata, [decode_answer(bytes(raw), item_shape) for raw in page.items or ()])
    answer: _T = whole
    return answer


def _salvaged(body: bytes, shape: type[_T], error: msgspec.ValidationError) -> _T:
    parts = msgspec.json.decode(_flattened(body), type=dict[str, Any])
    metadata = parts.get("metadata")
    if not isinstance(metadata, dict) or not metadata.get("uid"):
        raise error
    mark = {wire.UNREADABLE: f"its JSON is not as expected ({error})"}
    identity = {key: metadata[key] for key in _IDENTITY if key in metadata} | mark
    spec = parts.get("spec")
    placed = {"nodeName": spec.get("nodeName", "")} if isinstance(spec, dict) else {}
    attempts = (
        parts | {"metadata": metadata | mark, "status": {}},
        {"metadata": metadata | mark, "spec": placed, "status": {}},
        {"metadata": identity, "spec": placed, "status": {}},
    )
    for attempt in attempts:
        with suppress(msgspec.ValidationError):
            return decode_leniently(msgspec.json.encode(attempt), shape)
    raise error


def _flattened(body: bytes) -> bytes:
    """Whatever lies too deep becomes null."""
    kept, depth, position = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(body):
        if token[0] in b"[{":
            depth += 1
            if depth == _DEEPEST:
                kept += [body[position : token.start()], b"null"]
        elif token[0] in b"]}":
            if depth == _DEEPEST:
                position = token.end()
            depth -= 1
    return b"".join([*kept, body[position:]]) if depth < _DEEPEST else b""
