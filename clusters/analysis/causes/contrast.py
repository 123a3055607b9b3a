"""How the nodes of one cause differ from the nodes where the same revision works."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from clusters.analysis.causes.case import Records
from clusters.analysis.index import ClusterIndex
from clusters.analysis.nodes import is_control_plane
from clusters.analysis.suspects import ATTRIBUTES, suspects_among
from clusters.analysis.verdicts import Suspect
from clusters.analysis.wording import agree
from clusters.kube.observation import Node
from clusters.kube.quantities import format_amount

# What a hint's attribute is called in a sentence.
HINT_ATTRIBUTES = ATTRIBUTES | {
    "condition": "condition",
    "pods": "a pod count of",
    "memory": "memory of",
    "cpu": "CPU of",
    "age": "a creation time of",
}
# Where nothing in the evidence points to one of several differences, the earlier is named.
_PREFERENCE = (
    *("operatingSystem", "architecture", "condition", "kernelVersion", "osImage", "containerRuntimeVersion"),
    *("kubeletVersion", "role", "pods", "memory", "cpu", "pool", "zone", "instanceType", "age"),
)
# Nodes that differ in these details may still share the rest.
_FAMILIES = {
    "kernelVersion": re.compile(r"\d+\.\d+"),
    "osImage": re.compile(r"\D+\d+|\D+"),
    "containerRuntimeVersion": re.compile(r"[\w-]+://\d+\.\d+"),
    "kubeletVersion": re.compile(r"v\d+\.\d+"),
}
_PROFILE = (*ATTRIBUTES, "role", "condition")
_TROUBLE = re.compile(r"Pressure|Unavailable|Problem|Deadlock|Readonly|Unhealthy|Corrupt|Frequent")
# How many times larger one side must be for a person to remark on it.
_RATIO = 1.5
_FEWEST_EXTRA_PODS = 8
# The gap between the two sides, against the age of the younger.
_AGE_RATIO = 3

# A node's values, in the order of _PROFILE.
Profile = tuple[str, ...]


def phrase_of(attribute: str, value: str) -> str:
    """To follow "the nodes", as in "with kernel 6.8" or "in pool gpu"."""
    if attribute == "role":
        return f"of the {value}"
    return f"{'in' if attribute in ('pool', 'zone') else 'with'} {HINT_ATTRIBUTES[attribute]} {value}"


class Split(NamedTuple):
    """Something that is true of every failing node, and of no working one."""

    suspect: Suspect
    # For a number: a clause such as "has 66 pods where the others have at most 13".
    clause: str = ""
    is_proof: bool = False

    @property
    def phrase(self) -> str:
        return phrase_of(self.suspect.attribute, self.suspect.value)


class Contrast(NamedTuple):
    # The most relevant first.
    splits: tuple[Split, ...] = ()
    # The best suspect, where it does not divide the nodes cleanly.
    leaning: Suspect | None = None


def contrast(
    records: Records, failing: Sequence[Node], working: Sequence[Node], about: Sequence[str], said: str
) -> Contrast:
    """`about` names the attributes that could matter to this cause, and `said` is its evidence."""
    if not working:
        return Contrast()
    profiles = records.index.of_nodes(_profiles)
    sides = [[profiles[node.name] for node in side] for side in (failing, working)]
    columns = [map(set, zip(*set(side), strict=True)) for side in sides]

    def split(attribute: str, value: str) -> Suspect:
        return Suspect(attribute, value, len(failing), len(failing), 0, len(working))

    splits = []
    for attribute, ours, theirs in zip(_PROFILE, *columns, strict=True):
        value = _shared_value(attribute, ours, theirs)
        # Among nodes that all differ, any one is the only one of its kind.
        is_remarkable = len(failing) > 1 or attribute in about[:2] or (len(theirs) == 1 < len(working))
        if value and is_remarkable:
            splits.append(Split(split(attribute, value)))
    if splits and _is_proof(*sides):
        splits = [each._replace(is_proof=each.suspect.attribute in ATTRIBUTES) for each in splits]
    for attribute, value, clause in _numbers(records, failing, working):
        if len(working) > 1 or attribute in about:
            splits.append(Split(split(attribute, value), clause))

    def relevance(each: Split) -> tuple[bool, int]:
        is_named = len(each.suspect.value) > 4 and each.suspect.value in said
        return not is_named, (*about, *_PREFERENCE).index(each.suspect.attribute)

    return Contrast(tuple(sorted(splits, key=relevance)))


def _profiles(index: ClusterIndex) -> dict[str, Profile]:
    """By node name. Nodes of one kind share one tuple, which makes them quick to compare."""
    kinds: dict[Profile, Profile] = {}
    found = ((name, _profile(node, index.attributes[name])) for name, node in index.nodes.items())
    return {name: kinds.setdefault(profile, profile) for name, profile in found}


def _profile(node: Node, attributes: tuple[str, ...]) -> Profile:
    role = "control plane" if is_control_plane(node) else ""
    troubles = (each.type for each in node.conditions if each.status == "True")
    return (*attributes, role, next(filter(_TROUBLE.search, troubles), ""))


def _is_proof(failing: list[Profile], working: list[Profile]) -> bool:
    tally = Counter(chain(zip(repeat(True), failing), zip(repeat(False), working)))
    return any(not s.failing_without and s.failing_with == s.total_with for s in suspects_among(tally))


def _shared_value(attribute: str, ours: set[str], theirs: set[str]) -> str:
    if len(ours) > 1 and (family := _FAMILIES.get(attribute)):
        ours, theirs = (
            {found[0] if (found := family.match(v)) else v for v in side} for side in (ours, theirs)
        )
    return next(iter(ours)) if len(ours) == 1 and ours.isdisjoint(theirs) else ""


def _numbers(
    records: Records, failing: Sequence[Node], working: Sequence[Node]
) -> Iterator[tuple[str, str, str]]:
    """Each number that sets the failing nodes apart: its attribute, its value and a clause."""
    has = agree(len(failing), "has", "have")

    sides, counts = (failing, working), records.pod_counts
    ours, theirs = (sorted([counts.get(node.name, 0) for node in side]) for side in sides)
    if ours[0] >= max(theirs[-1] * _RATIO, theirs[-1] + _FEWEST_EXTRA_PODS):
        pods = f"{ours[0]:,}" if ours[0] == ours[-1] else f"{ours[0]:,} to {ours[-1]:,}"
        yield (
            "pods",
            f"{ours[0]:,} or more",
            f"{has} {pods} pods where the others have at most {theirs[-1]:,}",
        )

    for resource, unit in ("memory", "of memory"), ("cpu", "CPUs"):
        ours, theirs = (sorted([node.allocatable.get(resource, 0) for node in side]) for side in sides)
        if not (ours[0] and theirs[0]):
            continue
        if ours[0] >= theirs[-1] * _RATIO:
            own, other, side, bound = ours[0], theirs[-1], "more", "most"
        elif ours[-1] * _RATIO <= theirs[0]:
            own, other, side, bound = ours[-1], theirs[0], "less", "least"
        else:
            continue
        value = _amount(resource, own) + ("" if ours[0] == ours[-1] else f" or {side}")
        yield (
            resource,
            value,
            f"{has} {value} {unit} where the others have at {bound} {_amount(resource, other)}",
        )

    yield from _ages(records, failing, working)


def _amount(resource: str, amount: int) -> str:
    return f"{round(amount / 1000, 1):g}" if resource == "cpu" else format_amount(resource, amount)


def _ages(
    records: Records, failing: Sequence[Node], working: Sequence[Node]
) -> Iterator[tuple[str, str, str]]:
    """In dates, since an age would reword the verdict at every poll."""
    ours, theirs = (
        sorted(node.created_at for node in side if node.created_at) for side in (failing, working)
    )
    if len(ours) + len(theirs) < len(failing) + len(working):
        return
    clock, are = records.index.clock, agree(len(failing), "is", "are")
    newer_by, older_by = ours[0] - theirs[-1], theirs[0] - ours[-1]
    if newer_by.days > 0 and clock.is_within(ours[0], newer_by / _AGE_RATIO):
        day = f"{ours[0]:%Y-%m-%d}"
        yield "age", f"{day} or later", f"{are} new (from {day}; the others {theirs[-1]:%Y-%m-%d} or before)"
    elif older_by.days > 0 and clock.is_within(theirs[0], older_by / _AGE_RATIO):
        day = f"{ours[-1]:%Y-%m-%d}"
        yield "age", f"{day} or earlier", f"{are} old (from {day}; the others {theirs[0]:%Y-%m-%d} or later)"
