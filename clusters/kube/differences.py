"""What changed between two Observations, and the way from the first to the second.

It follows the Observation's own fields, so a new field needs nothing here.
"""

from collections.abc import Sequence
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
    if before is after:
        return (), ()
    # An unchanged object is nearly always the very same one, which is far quicker to tell than equality.
    old_ids, new_ids = set(map(id, before)), set(map(id, after))
    old = {each.uid: each for each in before if id(each) not in new_ids}
    new = [each for each in after if id(each) not in old_ids]
    changed = tuple(each for each in new if old.pop(each.uid, None) != each)
    return changed, tuple(old.values())


def patched(before: Observation, change: Difference) -> Observation:
    """Fields that this version does not know are passed over."""
    values = {name: getattr(change.changed, name) for name in _TIMES}
    for name in _FIELDS:
        old, given = getattr(before, name), getattr(change.changed, name)
        gone = set(change.removed.get(name, ()))
        if name in change.replaced:
            values[name] = given
        elif not (given or gone):
            continue
        elif name in _RESOURCE_OF:
            objects = {each.uid: each for each in (*(old or ()), *(given or ())) if each.uid not in gone}
            values[name] = _RESOURCE_OF[name].in_order(objects)
        elif isinstance(given, dict):
            values[name] = {key: value for key, value in ((old or {}) | given).items() if key not in gone}
    return replace(before, **values)


def same_objects(before: Observation, after: Observation) -> bool:
    """Whether the two differ in nothing but their times."""
    pairs = ((getattr(before, name), getattr(after, name)) for name in _FIELDS)
    return all(old is new or old == new for old, new in pairs)
