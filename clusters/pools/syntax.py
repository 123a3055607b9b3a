"""Reads labels, taints and tags as people write them for kubectl and az."""

from collections.abc import Iterable

from clusters.analysis.selectors import is_label_key, is_label_value
from clusters.analysis.taints import NO_EXECUTE, NO_SCHEDULE, PREFER_NO_SCHEDULE
from clusters.errors import InputError
from clusters.kube.observation import Taint
from clusters.pools.marks import MarkEdit, slot

EFFECTS = (NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE)
_CHARACTERS = "at most 63 letters, digits, “-”, “_” or “.”, starting and ending with a letter or digit"
_QUOTED_LIMIT = 80
_TAG_KEY_LIMIT, _TAG_VALUE_LIMIT = 512, 256
_NOT_IN_TAG_KEYS = "<>%&\\?/"


def quoted(text: str) -> str:
    shown = "".join(letter if letter.isprintable() else "\ufffd" for letter in text[:_QUOTED_LIMIT])
    return f"“{shown}…”" if len(text) > _QUOTED_LIMIT else f"“{shown}”"


def check_key(key: str) -> None:
    if not key:
        raise InputError("The key is missing.")
    if not is_label_key(key):
        raise InputError(
            f"The key {quoted(key)} must be {_CHARACTERS}, after an optional prefix such as example.com/."
        )


def check_value(value: str) -> None:
    if not is_label_value(value):
        raise InputError(f"The value {quoted(value)} must be empty, or {_CHARACTERS}.")


def check_effect(effect: str) -> None:
    if effect not in EFFECTS:
        problem = f"The effect {quoted(effect)} is unknown" if effect else "The effect is missing"
        raise InputError(
            f"{problem}: write key=value:Effect, with NoSchedule, PreferNoSchedule or NoExecute."
        )


def checked_label(key: str, value: str) -> tuple[str, str]:
    check_key(key)
    check_value(value)
    return key, value


def checked_taint(key: str, value: str, effect: str) -> Taint:
    checked_label(key, value)
    check_effect(effect)
    return Taint(key, value, effect)


def checked_tag(key: str, value: str) -> tuple[str, str]:
    if not key or len(key) > _TAG_KEY_LIMIT or not key.isprintable() or set(key) & set(_NOT_IN_TAG_KEYS):
        forbidden = " ".join(_NOT_IN_TAG_KEYS)
        raise InputError(
            f"The key {quoted(key)} must be 1 to {_TAG_KEY_LIMIT} characters, with none of {forbidden}"
        )
    if len(value) > _TAG_VALUE_LIMIT or not value.isprintable():
        raise InputError(
            f"The value {quoted(value)} must be at most {_TAG_VALUE_LIMIT} printable characters."
        )
    return key, value


def split_taint(text: str) -> tuple[str, str, str]:
    """Key, value and effect, unchecked: what a provider already holds is taken as it is."""
    pair, _, effect = text.strip().partition(":")
    key, _, value = pair.partition("=")
    return key, value, effect


def parse_taint(text: str) -> Taint:
    return checked_taint(*split_taint(text))


def parse_taint_removal(text: str) -> Taint:
    """KEY or KEY:EFFECT. As with kubectl, a value is allowed and plays no part."""
    key, value, effect = split_taint(text)
    checked_label(key, value)
    if ":" in text:
        check_effect(effect)
    return Taint(key, effect=effect)


def parse_label(text: str) -> tuple[str, str]:
    key, equals, value = text.strip().partition("=")
    if not equals:
        raise InputError(f"{quoted(text)} is not a label: write key=value.")
    return checked_label(key, value)


def parse_mark_edit(
    add_taints: Iterable[str] = (),
    remove_taints: Iterable[str] = (),
    set_labels: Iterable[str] = (),
    remove_labels: Iterable[str] = (),
) -> MarkEdit:
    added = tuple(dict.fromkeys(map(parse_taint, add_taints)))
    if len(set(map(slot, added))) < len(added):
        raise InputError("Two of the taints have the same key and effect, and a node can hold only one.")
    labels = set(map(parse_label, set_labels))
    if len(dict(labels)) < len(labels):
        raise InputError("A label is set to two different values.")
    removed = tuple(key.strip() for key in remove_labels)
    for key in removed:
        check_key(key)
    return MarkEdit(dict(sorted(labels)), removed, added, tuple(map(parse_taint_removal, remove_taints)))
