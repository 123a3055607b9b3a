"""Keeps a plan's sensitive label and taint values out of what is sent and shown.

Each gives way to a salted digest. Where the cluster already has the same value, it is put back before
judging. Any other value matches nothing there, and neither does its digest.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable

import msgspec
from msgspec.structs import replace

from clusters.kube.observation import Observation
from clusters.previews.proposal import Change

_PREFIX = "sensitive-"
_TAINT_TEXT = re.compile(r"[^=:\s]+=([^=:\s]+):\w+")
_MAPS = ("labels", "node_labels", "node_selector", "match_labels")
_TEXTS = ("value", "values", "images")

_Rewrite = Callable[[str], str]


def concealed(change: Change, sensitive: Collection[str], salt: str) -> Change:
    texts = {*sensitive, *(found[1] for text in sensitive if (found := _TAINT_TEXT.fullmatch(text)))} - {""}
    return (
        _rewritten(change, lambda text: _digest(text, salt) if text in texts else text) if texts else change
    )


def revealed(changes: Iterable[Change], cluster: Observation, salt: str) -> list[Change]:
    changes = list(changes)
    if not any(change.where and _PREFIX.encode() in msgspec.json.encode(change) for change in changes):
        return changes
    known: dict[str, str] = {}

    def note(text: str) -> str:
        known[_digest(text, salt)] = text
        return text

    # Another resource of the same plan may use the value too, without marking it.
    _walk(msgspec.to_builtins((replace(cluster, pods=(), revisions=(), workloads=None), changes)), note)
    return [_rewritten(change, lambda text: known.get(text, text)) for change in changes]


def _digest(text: str, salt: str) -> str:
    return _PREFIX + hashlib.sha256(f"{salt}{text}".encode(errors="replace")).hexdigest()[:12]


def _rewritten(change: Change, rewrite: _Rewrite) -> Change:
    return msgspec.convert(_walk(msgspec.to_builtins(change), rewrite), type(change))


def _walk(value: object, rewrite: _Rewrite, is_wanted: bool = False) -> object:
    if isinstance(value, dict):
        return {
            key: _walk(each, rewrite, is_wanted or key in _MAPS or key in _TEXTS)
            for key, each in value.items()
        }
    if isinstance(value, list | tuple):
        return [_walk(each, rewrite, is_wanted) for each in value]
    return rewrite(value) if is_wanted and isinstance(value, str) else value
