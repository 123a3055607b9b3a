"""Azure Kubernetes Service."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from clusters.analysis.taints import NO_SCHEDULE, PREFER_NO_SCHEDULE
from clusters.kube.observation import Node, Taint
from clusters.kube.pool_names import KARPENTER_POOL_LABEL
from clusters.kube.wire import Json
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers.azure import terraform
from clusters.pools.providers.azure.common import COMMON_FIELDS, AzureProvider
from clusters.pools.providers.azure.plans import PLAN_RULES
from clusters.pools.providers.base import Access, Field, Problem, Reach, Replacement, SpecEdit
from clusters.pools.scripts import Export
from clusters.pools.spec import SIZE_FIELDS, PoolSpec, PoolStatus, changed_fields

_PREFIX = "kubernetes.azure.com/"
_SPOT_KEY = _PREFIX + "scalesetpriority"
_SPOT = MarkEdit({_SPOT_KEY: "spot"}, add_taints=(Taint(_SPOT_KEY, "spot", NO_SCHEDULE),))
_NVIDIA_SIZE = re.compile(r"Standard_N[CDV]", re.IGNORECASE)
_WINDOWS_NAME_LIMIT = 6
_SUBNETS = {"vnet_subnet_id": "vnetSubnetID", "pod_subnet_id": "podSubnetID"}
# The API cannot change these, but a Terraform plan can.
_REMADE = {"vm_size", "max_pods", "availability_zones", "only_critical_addons"}
# And these roll out a new image. A plan may leave either unsaid.
_REIMAGED = {"os_sku", "version"}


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
    terraform_types = (terraform.POOL_TYPE, terraform.CLUSTER_TYPE)
    plan_rules = PLAN_RULES
    fields = COMMON_FIELDS | {
        "mode": Field(Access.EDITABLE, choices=("User", "System"), default="User"),
        "priority": Field(Access.AT_CREATION, choices=("Regular", "Spot"), default="Regular"),
        "max_pods": Field(Access.AT_CREATION, low=10, high=250),
        "availability_zones": Field(Access.AT_CREATION, example="1, 2, 3"),
        "node_image_version": Field(Access.READ_ONLY),
        "autoscaling": Field(Access.EDITABLE),
        "count": Field(Access.EDITABLE, required=True, low=0, high=1000, default=1),
        "min_count": Field(Access.EDITABLE, low=0, high=1000),
        "max_count": Field(Access.EDITABLE, low=0, high=1000),
        "vnet_subnet_id": Field(Access.AT_CREATION, title="Node subnet ID", is_long=True),
        "pod_subnet_id": Field(Access.AT_CREATION, title="Pod subnet ID", is_long=True),
    }

    def made(self, node: Node) -> bool:
        return _PREFIX + "agentpool" in node.labels and KARPENTER_POOL_LABEL not in node.labels

    def cluster_named_by(self, node: Node) -> str:
        """The label's value is MC_{resource group}_{cluster}_{location}."""
        return "".join(node.labels.get(_PREFIX + "cluster", "").split("_")[-2:-1])

    def blank(self, resource_id: str, others: Sequence[PoolSpec]) -> PoolSpec:
        """In a cluster on a network of its own, AKS refuses a pool that names no subnet."""
        sibling = min(others, key=lambda other: other.mode != "System", default=PoolSpec(""))
        return replace(super().blank(resource_id, others), own=sibling.own)

    def request_body(self, live: Json, before: PoolSpec | None, after: PoolSpec) -> Json:
        body = super().request_body(live, before, after)
        if before is None:
            body["properties"] |= {
                key: after.own[name] for name, key in _SUBNETS.items() if name in after.own
            }
        return body

    def read_terraform(self, resource_type: str, values: Json) -> list[PoolSpec]:
        return terraform.read_plan(resource_type, values)

    def terraform_export(self, edit: SpecEdit) -> Export:
        return terraform.export_edit(edit)

    def replacement(self, before: PoolSpec, after: PoolSpec, members: Sequence[Node]) -> Replacement | None:
        names, changed = tuple(node.name for node in members), changed_fields(before, after)
        if any(after.value_of(name) for name in _REMADE.intersection(changed)):
            remark = "Terraform makes the pool again for this, and does not drain its nodes."
            return Replacement(names, len(members), (remark,))
        if any(name in before.own and name in after.own for name in _REIMAGED.intersection(changed)):
            return Replacement(names)
        return None

    def preconditions(self, live: Json) -> dict[str, str]:
        if not live:
            # Without this, a name that was taken meanwhile would edit that pool.
            return {"If-None-Match": "*"}
        etag = (live["properties"].get("eTag") or "").strip('"')
        return {"If-Match": f'"{etag}"'} if etag else {}

    def read(self, resource_id: str, raw: Json) -> PoolSpec:
        properties = raw.get("properties", {})
        by_profile = properties.get("type") == "VirtualMachines"
        own = {name: properties[key] for name, key in _SUBNETS.items() if properties.get(key)}
        spec = super().read(resource_id, raw)
        return replace(spec, sized_by_profile=by_profile, priority=spec.priority or "Regular", own=own)

    def fixed_fields(self, spec: PoolSpec) -> Mapping[str, str]:
        reason = "A pool of type VirtualMachines is sized by its profile, in Azure."
        return dict.fromkeys(SIZE_FIELDS, reason) if spec.sized_by_profile else {}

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
            _PREFIX + "os-sku": spec.own.get(
                "os_sku", "Windows2022" if spec.os_type == "Windows" else "Ubuntu"
            ),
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
