"""What separates the nodes where an agent fails from those where it works."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import exp, lgamma, log
from typing import NamedTuple

from clusters.analysis.nodes import instance_type_of, zone_of
from clusters.analysis.verdicts import Suspect
from clusters.kube.observation import Node

# The chance, over all comparisons together, of naming a suspect for failures that are scattered at random.
FALSE_ALARM_RATE = 0.02
# In order of preference, where several split the nodes alike.
ATTRIBUTES = {
    "operatingSystem": "operating system",
    "architecture": "architecture",
    "kernelVersion": "kernel",
    "osImage": "OS image",
    "containerRuntimeVersion": "runtime",
    "kubeletVersion": "kubelet",
    "pool": "pool",
    "zone": "zone",
    "instanceType": "instance type",
}

Group = frozenset[int]


class Sample(NamedTuple):
    failing: bool
    # In the order of ATTRIBUTES.
    values: tuple[str, ...]


def attributes_of(node: Node, pool: str) -> tuple[str, ...]:
    info = node.info
    return (
        info.operating_system,
        info.architecture,
        info.kernel_version,
        info.os_image,
        info.container_runtime_version,
        info.kubelet_version,
        pool,
        zone_of(node),
        instance_type_of(node),
    )


def attributes_by_node(nodes: Iterable[Node], pools: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """Nodes of one kind share one tuple, which makes them quick to compare."""
    kinds: dict[tuple[str, ...], tuple[str, ...]] = {}
    found = ((node.name, attributes_of(node, pools.get(node.name, ""))) for node in nodes)
    return {name: kinds.setdefault(values, values) for name, values in found}


def describe_suspect(suspect: Suspect) -> str:
    return (
        f"Fails on {suspect.failing_with:,} of {suspect.total_with:,} nodes with "
        f"{ATTRIBUTES[suspect.attribute]} {suspect.value}, "
        f"and on {suspect.failing_without:,} of {suspect.total_without:,} others."
    )


def find_suspects(samples: Sequence[Sample]) -> tuple[Suspect, ...]:
    return suspects_among(Counter(samples))


def suspects_among(tally: Mapping[tuple[bool, tuple[str, ...]], int]) -> tuple[Suspect, ...]:
    """Takes each distinct Sample with its number of nodes. Thousands of nodes are of a few dozen kinds."""
    kinds, numbers = list(tally), list(tally.values())

    def size(group: Group) -> int:
        return sum(map(numbers.__getitem__, group))

    def log_p_within(stratum: Group, group: Group) -> float:
        inside = group & stratum
        return log_p_value(size(inside & failing), size(inside), size(failing & stratum), size(stratum))

    everyone = frozenset(range(len(kinds)))
    failing = frozenset(index for index in everyone if kinds[index][0])
    names = _candidates([values for _, values in kinds])
    limit = significance_limit(list(map(size, names)), size(failing), size(everyone))
    surprise = {group: log_p_within(everyone, group) for group in names}

    chosen: list[Group] = []
    for group in sorted((group for group in names if surprise[group] <= limit), key=surprise.__getitem__):
        # Drop a suspect that only follows a stronger one: test it among nodes that are alike in that one.
        strata = [everyone.difference(*chosen), *chosen]
        if any(log_p_within(stratum, group) <= limit for stratum in strata):
            chosen.append(group)
    return tuple(
        Suspect(*names[group], *map(size, (group & failing, group, failing - group, everyone - group)))
        for group in chosen
    )


def _candidates(kinds: Sequence[tuple[str, ...]]) -> dict[Group, tuple[str, str]]:
    names: dict[Group, tuple[str, str]] = {}
    for position, attribute in enumerate(ATTRIBUTES):
        members = defaultdict(list)
        for index, values in enumerate(kinds):
            members[values[position]].append(index)
        for value, indexes in members.items():
            if value and len(indexes) < len(kinds):
                names.setdefault(frozenset(indexes), (attribute, value))
    return names


def significance_limit(sizes: list[int], failing: int, total: int) -> float:
    """The log of Bonferroni's limit, with Tarone's refinement: a group too small to pass is not counted."""
    best_possible = sorted(log_p_value(min(size, failing), size, failing, total) for size in sizes)
    comparisons = 1
    while comparisons < len(best_possible) and best_possible[comparisons] <= log(
        FALSE_ALARM_RATE / comparisons
    ):
        comparisons += 1
    return log(FALSE_ALARM_RATE / comparisons)


# Agents that fail alike, and one poll after another, ask the same questions.
@lru_cache(maxsize=4096)
def log_p_value(hits: int, size: int, failing: int, total: int) -> float:
    """Fisher's exact test, one-sided. A logarithm, since at 5,000 nodes the probability underflows."""
    if hits <= max(0, size + failing - total):
        return 0.0
    terms = [
        log_choose(failing, k) + log_choose(total - failing, size - k)
        for k in range(hits, min(size, failing) + 1)
    ]
    peak = max(terms)
    return peak + log(sum(exp(term - peak) for term in terms)) - log_choose(total, size)


def log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
