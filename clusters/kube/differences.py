"""What changed between two Observations, and the way from the first to the second.

It follows the Observation's own fields, so a new field needs nothing here.
"""

from collections.abc import Collection, Sequence
from itertools import compress
from operator import is_not
from typing import Any

from msgspec.structs import replace

from clusters.kube.observation import Observation, Value
from clusters.kube.resources import RESOURCES

_TIMES = ("observed_at", "cluster_time")
_RESOURCE_OF = {resource.field: resource for resource in RESOURCES}
_FIELDS = tuple(name for name in Observation.__struct_fields__ if name not in _TIMES)


class Difference(Value, frozen=True):
    # The later times, the objects and entries that are new or changed, and the values of `replaced`.
    changed: Observation
    # By the Observation's field: the UIDs of the objects, or the keys of the entries, that are gone.
    removed: dict[str, tuple[str, ...]] = {}
    # The fields that are given whole, such as `missing`.
    replaced: tuple[str, ...] = ()


def difference(before: Observation, after: Observation) -> Difference:
    values: dict[str, Any] = {}
    removed, replaced = {}, []
    for name in _FIELDS:
        old, new = getattr(before, name), getattr(after, name)
        if old is new:
            continue
        gone: tuple[str, ...] = ()
        if name in _RESOURCE_OF and old is not None and new is not None:
            values[name], lost = changed_objects(old, new)
            gone = tuple(each.uid for each in lost)
        elif isinstance(old, dict) and isinstance(new, dict):
            values[name] = {key: value for key, value in new.items() if old.get(key) != value}
            gone = tuple(old.keys() - new.keys())
        elif old != new:
            values[name] = new
            replaced.append(name)
        if gone:
            removed[name] = gone
    return Difference(Observation(after.observed_at, after.cluster_time, **values), removed, tuple(replaced))


def changed_objects(before: Sequence[Any], after: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Those of `after` that are new or changed, and those of `before` whose UID is gone."""
    old, new = unequal_objects(before, after)
    staying = {each.uid for each in new}
    return new, tuple(each for each in old if each.uid not in staying)


def unequal_objects(before: Sequence[Any], after: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Those of `before`, and those of `after`, that the other does not hold."""
    if before is after:
        return (), ()
    # An unchanged object is nearly always the very same one, which is far quicker to tell than equality.
    if len(before) == len(after):
        is_other = list(map(is_not, before, after))
        before, after = list(compress(before, is_other)), list(compress(after, is_other))
    old_ids, new_ids = set(map(id, before)), set(map(id, after))
    old = {each.uid: each for each in before if id(each) not in new_ids}
    new = {each.uid: each for each in after if id(each) not in old_ids}
    equal = {uid for uid, each in new.items() if old.get(uid) == each}
    return (
        tuple(each for uid, each in old.items() if uid not in equal),
        tuple(each for uid, each in new.items() if uid not in equal),
    )


def patched(before: Observation, *changes: Difference) -> Observation:
    """The changes are applied in turn. Fields that this version does not know are passed over."""
    values = {name: getattr(change.changed, name) for change in changes[-1:] for name in _TIMES}
    return replace(before, **values, **{name: _patched_field(name, before, changes) for name in _FIELDS})


def _patched_field(name: str, before: Observation, changes: Sequence[Difference]) -> Any:
    value = getattr(before, name)
    # Objects by UID, or a mapping's entries. Putting them in order is left until the end.
    entries: dict[str, Any] | None = None
    for change in changes:
        given, gone = getattr(change.changed, name), change.removed.get(name, ())
        if name in change.replaced:
            value, entries = given, None
        elif (given or gone) and (name in _RESOURCE_OF or isinstance(given, dict)):
            entries = _entries(value) if entries is None else entries
            entries.update(_entries(given))
            for key in gone:
                entries.pop(key, None)
    if entries is None:
        return value
    return _RESOURCE_OF[name].in_order(entries) if name in _RESOURCE_OF else entries


def _entries(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {each.uid: each for each in value or ()}


def same_objects(before: Observation, after: Observation, but_for: Collection[str] = ()) -> bool:
    """Whether the two differ in nothing but their times, and the fields named."""
    pairs = ((getattr(before, name), getattr(after, name)) for name in _FIELDS if name not in but_for)
    return all(old is new or old == new for old, new in pairs)
