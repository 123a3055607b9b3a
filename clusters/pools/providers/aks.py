"""Azure Kubernetes Service."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clusters.analysis.taints import NO_SCHEDULE, PREFER_NO_SCHEDULE
from clusters.kube.observation import Node, Taint
from clusters.kube.wire import Json
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers.azure import COMMON_FIELDS, AzureProvider
from clusters.pools.providers.base import Access, Field, Problem, Reach
from clusters.pools.spec import SIZE_FIELDS, PoolSpec, PoolStatus, changed_fields

_PREFIX = "kubernetes.azure.com/"
_SPOT_KEY = _PREFIX + "scalesetpriority"
_SPOT = MarkEdit({_SPOT_KEY: "spot"}, add_taints=(Taint(_SPOT_KEY, "spot", NO_SCHEDULE),))
_NVIDIA_SIZE = re.compile(r"Standard_N[CDV]", re.IGNORECASE)
_WINDOWS_NAME_LIMIT = 6


class Aks(AzureProvider):
    key = "aks"
    title = "AKS"
    resource_type = "Microsoft.ContainerService/managedClusters"
    api_version = "2025-10-01"
    name_pattern = r"[a-z][a-z0-9]{0,11}"
    name_rule = "1 to 12 lower-case letters or digits, starting with a letter"
    taints_reach = Reach.PROBABLY
    top_level = ()
    # From API version 2026-04-01, sending nodeImageVersion asks for a rollback.
    read_only = (*AzureProvider.read_only, "eTag", "currentOrchestratorVersion", "nodeImageVersion")
    fields = COMMON_FIELDS | {
        "mode": Field(Access.EDITABLE, choices=("User", "System"), default="User"),
        "priority": Field(Access.AT_CREATION, choices=("Regular", "Spot"), default="Regular"),
        "max_pods": Field(Access.AT_CREATION, low=10, high=250),
        "availability_zones": Field(Access.AT_CREATION),
        "node_image_version": Field(Access.READ_ONLY),
        "autoscaling": Field(Access.EDITABLE),
        "count": Field(Access.EDITABLE, required=True, low=0, high=1000, default=1),
        "min_count": Field(Access.EDITABLE, low=0, high=1000),
        "max_count": Field(Access.EDITABLE, low=0, high=1000),
    }

    def preconditions(self, live: Json) -> dict[str, str]:
        if not live:
            # Without this, a name that was taken meanwhile would edit that pool.
            return {"If-None-Match": "*"}
        etag = (live["properties"].get("eTag") or "").strip('"')
        return {"If-Match": f'"{etag}"'} if etag else {}

    def read(self, resource_id: str, raw: Json) -> PoolSpec:
        by_profile = raw.get("properties", {}).get("type") == "VirtualMachines"
        spec = super().read(resource_id, raw)
        return replace(spec, sized_by_profile=by_profile, priority=spec.priority or "Regular")

    def read_status(self, properties: Json) -> PoolStatus:
        error = (properties.get("status") or {}).get("provisioningError") or {}
        return PoolStatus(
            properties.get("provisioningState") or "",
            stopped=(properties.get("powerState") or {}).get("code") == "Stopped",
            error=error.get("message") or "",
        )

    def new_node(self, spec: PoolSpec, members: Sequence[Node], cluster: Sequence[Node]) -> LabelsAndTaints:
        marks = super().new_node(spec, members, cluster)
        usual = {
            "agentpool": spec.name,
            _PREFIX + "agentpool": spec.name,
            _PREFIX + "cluster": spec.cluster,
            _PREFIX + "role": "agent",
            _PREFIX + "priority": spec.priority.lower() or "regular",
            _PREFIX + "os-sku": "Windows2022" if spec.os_type == "Windows" else "Ubuntu",
        }
        if _NVIDIA_SIZE.match(spec.vm_size):
            usual |= {"accelerator": "nvidia", _PREFIX + "accelerator": "nvidia"}
        labels = usual | marks.labels | {_PREFIX + "mode": spec.mode.lower()}
        marks = LabelsAndTaints(labels, marks.taints)
        return _SPOT.applied_to(marks) if spec.priority == "Spot" else marks

    def problems(
        self, before: PoolSpec | None, after: PoolSpec | None, others: Sequence[PoolSpec]
    ) -> Iterator[Problem]:
        yield from super().problems(before, after, others)
        leaves_system = before and before.mode == "System" and (after is None or after.mode != "System")
        if leaves_system and all(other.mode != "System" for other in others):
            yield Problem("mode", "A cluster needs one System pool, and this is its last.")
        if after is None:
            return
        if before is None and after.os_type == "Windows" and len(after.name) > _WINDOWS_NAME_LIMIT:
            yield Problem("name", f"A Windows pool's name has at most {_WINDOWS_NAME_LIMIT} characters.")
        if after.sized_by_profile:
            for name in SIZE_FIELDS.intersection(changed_fields(before, after)):
                yield Problem(name, "A pool of type VirtualMachines is sized by its profile, in Azure.")
        if after.mode == "System":
            yield from _system_pool_problems(after)

    def cautions(self, before: PoolSpec | None, after: PoolSpec) -> Iterator[str]:
        if _is_lone_system_node(after) and not (before and _is_lone_system_node(before)):
            yield "A System pool of one node has no spare: Microsoft asks for at least two."


def _is_lone_system_node(spec: PoolSpec) -> bool:
    return spec.mode == "System" and (spec.min_count if spec.autoscaling else spec.count) == 1


def _system_pool_problems(spec: PoolSpec) -> Iterator[Problem]:
    if spec.os_type == "Windows":
        yield Problem("mode", "A System pool must be Linux.")
    if spec.priority == "Spot":
        yield Problem("mode", "A System pool cannot be Spot.")
    floor = "min_count" if spec.autoscaling else "count"
    if getattr(spec, floor) == 0:
        yield Problem(floor, "A System pool needs at least one node.")
    for taint in spec.node_taints:
        if taint.key not in ("CriticalAddonsOnly", _SPOT_KEY) and taint.effect != PREFER_NO_SCHEDULE:
            rule = "A System pool takes only the key CriticalAddonsOnly, or the effect PreferNoSchedule."
            yield Problem("node_taints", rule, taint.key)
