"""What a pool is meant to be, in one shape for every provider."""

from collections.abc import Collection, Mapping
from typing import Self

import msgspec
from msgspec.structs import replace

from clusters.analysis.selectors import describe
from clusters.errors import InputError
from clusters.kube.observation import Expression, Taint, Value
from clusters.pools.marks import LabelsAndTaints

SETTLED_STATES = ("Succeeded", "Failed", "Canceled")
MARK_FIELDS = frozenset({"node_labels", "node_taints"})
SIZE_FIELDS = frozenset({"count", "min_count", "max_count", "autoscaling"})


class CloudProviderProfile(Value, frozen=True):
    vnet_subnet_ids: tuple[str, ...] = ()
    storage_space_ids: tuple[str, ...] = ()


class PoolStatus(Value, frozen=True):
    provisioning_state: str = ""
    ready_replicas: int | None = None
    stopped: bool = False
    error: str = ""

    @property
    def is_busy(self) -> bool:
        return self.provisioning_state not in ("", *SETTLED_STATES)


class PoolSpec(Value, frozen=True):
    """The fields that providers share, and then each provider's own. A provider says which it has."""

    name: str
    cluster: str = ""
    resource_group: str = ""
    location: str = ""
    count: int | None = None
    min_count: int | None = None
    max_count: int | None = None
    max_pods: int | None = None
    mode: str = ""
    os_type: str = ""
    vm_size: str = ""
    availability_zones: tuple[str, ...] = ()
    node_image_version: str = ""
    node_labels: dict[str, str] = {}
    node_taints: tuple[Taint, ...] = ()
    tags: dict[str, str] = {}
    cloud_provider_profile: CloudProviderProfile = CloudProviderProfile()
    status: PoolStatus = PoolStatus()

    autoscaling: bool = False
    priority: str = ""
    # An AKS pool of type VirtualMachines is sized by a profile of its own, not by `count`.
    sized_by_profile: bool = False
    # Limits on the labels whose value the platform chooses for each new node.
    requirements: tuple[Expression, ...] = ()
    # The provider's own fields, as text. One that is not set is absent.
    own: dict[str, str] = {}

    def value_of(self, name: str) -> object:
        return getattr(self, name) if name in TITLES else self.own.get(name, "")

    @property
    def marks(self) -> LabelsAndTaints:
        return LabelsAndTaints(self.node_labels, self.node_taints)

    def with_marks(self, marks: LabelsAndTaints) -> Self:
        return replace(self, node_labels=marks.labels, node_taints=tuple(sorted(marks.taints)))

    @property
    def expected_count(self) -> int | None:
        """The size once an autoscaler has brought the pool within its bounds."""
        if self.autoscaling and self.min_count is not None and self.max_count is not None:
            return min(max(self.count or 0, self.min_count), self.max_count)
        return self.count


TITLES = {
    "name": "Name",
    "cluster": "Cluster resource",
    "resource_group": "Resource group",
    "location": "Location",
    "mode": "Mode",
    "os_type": "OS type",
    "vm_size": "VM size",
    "priority": "Priority",
    "max_pods": "Max pods",
    "availability_zones": "Availability zones",
    "node_image_version": "Node image version",
    "cloud_provider_profile": "Cloud provider profile",
    "autoscaling": "Autoscaling",
    "count": "Count",
    "min_count": "Min count",
    "max_count": "Max count",
    "node_taints": "Taints",
    "node_labels": "Labels",
    "tags": "Tags",
    "requirements": "Requirements",
}


def title_of(name: str) -> str:
    return TITLES.get(name) or name.replace("_", " ").capitalize()


def field_lines(spec: PoolSpec | None, name: str) -> list[str]:
    """A field as text, with one line for each item of a collection."""
    match spec.value_of(name) if spec else None:
        case None | "":
            return []
        case bool(on):
            return ["on" if on else "off"]
        case dict(pairs):
            return [f"{key}={value}" for key, value in sorted(pairs.items())]
        case tuple(items):
            return sorted(describe(each) if isinstance(each, Expression) else str(each) for each in items)
        case CloudProviderProfile(subnets, spaces):
            return [*(f"subnet {each}" for each in subnets), *(f"storage {each}" for each in spaces)]
        case value:
            return [str(value)]


def with_fields(spec: PoolSpec, fields: Mapping[str, object], declared: Collection[str] = ()) -> PoolSpec:
    """Sets fields other than labels and taints, which are edited one by one.

    `declared` names the provider's fields, among which are its own.
    """
    if unknown := sorted(fields.keys() - ({*TITLES, *declared} - MARK_FIELDS)):
        raise InputError(f"A pool has no field {unknown[0]!r} to set.")
    common = {name: value for name, value in fields.items() if name in TITLES}
    own = spec.own | {name: _as_text(value) for name, value in fields.items() if name not in TITLES}
    common["own"] = {name: text for name, text in own.items() if text}
    bounds = {"min_count": None, "max_count": None} if fields.get("autoscaling") is False else {}
    try:
        return msgspec.convert(msgspec.to_builtins(spec) | bounds | msgspec.to_builtins(common), PoolSpec)
    except msgspec.ValidationError as error:
        raise InputError(f"The pool's fields cannot be read: {error}.") from None


def _as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value).strip()


def changed_fields(before: PoolSpec | None, after: PoolSpec | None) -> list[str]:
    own = sorted({name for spec in (before, after) if spec for name in spec.own})
    return [name for name in (*TITLES, *own) if field_lines(before, name) != field_lines(after, name)]
