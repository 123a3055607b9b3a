"""How kernels, images and versions are spread over a set of nodes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Count, QuerySet

from clusters.models import Node

ATTRIBUTES = {
    "kernel_version": "Kernel",
    "os_image": "OS image",
    "container_runtime_version": "Runtime",
    "kubelet_version": "Kubelet",
    "architecture": "Architecture",
    "operating_system": "Operating system",
    "pool": "Pool",
    "zone": "Zone",
    "instance_type": "Instance type",
}
# Searched and exported with the attributes, but of no use to group by.
IDENTIFIERS = {
    "kube_proxy_version": "kube-proxy",
    "machine_id": "Machine ID",
    "system_uuid": "System UUID",
    "boot_id": "Boot ID",
}
# Stands for an empty value in a URL, where an empty value means "any". No label value has brackets.
UNSET = "(none)"
BARS_SHOWN = 25


class Spread(NamedTuple):
    attribute: str
    label: str
    bars: list[tuple[str, int]]
    values: int


def tally(nodes: QuerySet[Node], attributes: Sequence[str]) -> dict[str, Counter[str]]:
    """One pass over the nodes, for all the attributes at once."""
    counts: dict[str, Counter[str]] = {attribute: Counter() for attribute in attributes}
    for *values, number in nodes.values_list(*attributes).annotate(Count("pk")).order_by():
        for attribute, value in zip(attributes, values, strict=True):
            counts[attribute][value or UNSET] += number
    return counts


def spreads(nodes: QuerySet[Node]) -> list[Spread]:
    return [
        Spread(name, ATTRIBUTES[name], sorted(counts.items(), key=_commonest)[:BARS_SHOWN], len(counts))
        for name, counts in tally(nodes, list(ATTRIBUTES)).items()
        if set(counts) - {UNSET}
    ]


def _commonest(bar: tuple[str, int]) -> tuple[int, str]:
    return -bar[1], bar[0]
