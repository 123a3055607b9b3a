"""Finds the typing mistake in a selector that matches no node."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from clusters.analysis.placement import place
from clusters.kube.observation import Node, Scheduling

_SEPARATORS = re.compile(r"[-_./]")
_SHORTEST_TELLING_WORD = 4
_RENAMED_KEYS = {"node-role.kubernetes.io/master": "node-role.kubernetes.io/control-plane"}

Label = tuple[str, str]


class NearMiss(NamedTuple):
    wanted: str
    actual: str
    nodes: tuple[str, ...]


def find_near_miss(scheduling: Scheduling, nodes: Iterable[Node]) -> NearMiss | None:
    """A label so like one that the template asks for that correcting it would make nodes match."""
    holders: dict[Label, list[Node]] = defaultdict(list)
    for node in nodes:
        for label in node.labels.items():
            holders[label].append(node)
    for key, value in _wanted_labels(scheduling):
        for actual, candidates in holders.items():
            if not _is_near(key, value, *actual):
                continue
            names = tuple(
                node.name
                for node in candidates
                if place(scheduling, replace(node, labels={**node.labels, key: value or ""})).matches
            )
            if names:
                return NearMiss(key if value is None else f"{key}={value}", "=".join(actual), names)
    return None


def _wanted_labels(scheduling: Scheduling) -> Iterator[tuple[str, str | None]]:
    yield from scheduling.node_selector.items()
    for term in scheduling.affinity or ():
        for expression in term.match_expressions:
            if expression.operator == "In":
                yield from ((expression.key, value) for value in expression.values)
            elif expression.operator == "Exists":
                yield expression.key, None


def _is_near(key: str, value: str | None, actual_key: str, actual_value: str) -> bool:
    if key == actual_key:
        if value is None or value == actual_value:
            return False
        if key.endswith("instance-type"):
            # m5.large and m5.xlarge are a letter apart, and both real.
            return value.casefold() == actual_value.casefold()
        return {value, actual_value} == {"", "true"} or is_misspelling(value, actual_value)
    if value not in (None, actual_value):
        return False
    return (
        is_misspelling(key, actual_key)
        or _RENAMED_KEYS.get(key) == actual_key
        or key.removeprefix("beta.") == actual_key
        or key == actual_key.partition("/")[2]
    )


def is_misspelling(typed: str, real: str) -> bool:
    """Differs only in case, separators or one slip in a word. Siblings such as gpu1 and gpu2 do not."""
    typed_words, real_words = _SEPARATORS.split(typed.casefold()), _SEPARATORS.split(real.casefold())
    if "".join(typed_words) == "".join(real_words):
        return not any(character.isdigit() for character in typed) or typed_words == real_words
    if len(typed_words) != len(real_words):
        return False
    differing = [pair for pair in zip(typed_words, real_words, strict=True) if pair[0] != pair[1]]
    return len(differing) == 1 and _one_slip_apart(*differing[0])


def _one_slip_apart(first: str, second: str) -> bool:
    short, long = sorted((first, second), key=len)
    if len(long) < _SHORTEST_TELLING_WORD or not (short + long).isalpha():
        return False
    if len(short) != len(long):
        return any(long[:index] + long[index + 1 :] == short for index in range(len(long)))
    places = [index for index in range(len(long)) if short[index] != long[index]]
    if len(places) == 1:
        # A different first or last letter usually names a sibling: cpupool and gpupool, poola and poolb.
        return 0 < places[0] < len(long) - 1
    return len(places) == 2 and places[1] == places[0] + 1 and sorted(short) == sorted(long)
