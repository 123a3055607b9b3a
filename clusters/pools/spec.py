"""What a pool is meant to be, in one shape for every provider."""

from collections.abc import Mapping
from typing import Self

import msgspec
from msgspec.structs import replace

from clusters.errors import InputError
from clusters.kube.observation import Taint, Value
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
    """The 18 fields of an Azure hybrid agent pool, then three that the other APIs need."""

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
}


def field_lines(spec: PoolSpec | None, name: str) -> list[str]:
    """A field as text, with one line for each item of a collection."""
    match getattr(spec, name, None):
        case None | "":
            return []
        case bool(on):
            return ["on" if on else "off"]
        case dict(pairs):
            return [f"{key}={value}" for key, value in sorted(pairs.items())]
        case tuple(items):
            return sorted(map(str, items))
        case CloudProviderProfile(subnets, spaces):
            return [*(f"subnet {each}" for each in subnets), *(f"storage {each}" for each in spaces)]
        case value:
            return [str(value)]


def with_fields(spec: PoolSpec, fields: Mapping[str, object]) -> PoolSpec:
    """Sets fields other than labels and taints, which are edited one by one."""
    if unknown := sorted(fields.keys() - (TITLES.keys() - MARK_FIELDS)):
        raise InputError(f"A pool has no field {unknown[0]!r} to set.")
    bounds = {"min_count": None, "max_count": None} if fields.get("autoscaling") is False else {}
    try:
        return msgspec.convert(
            msgspec.to_builtins(spec) | bounds | msgspec.to_builtins(dict(fields)), PoolSpec
        )
    except msgspec.ValidationError as error:
        raise InputError(f"The pool's fields cannot be read: {error}.") from None


def changed_fields(before: PoolSpec | None, after: PoolSpec | None) -> list[str]:
    return [name for name in TITLES if field_lines(before, name) != field_lines(after, name)]
