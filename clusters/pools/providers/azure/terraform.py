"""An AKS pool as the azurerm provider's arguments, both ways."""

import msgspec

from clusters.analysis.taints import NO_SCHEDULE
from clusters.kube.observation import Taint
from clusters.kube.wire import Json
from clusters.pools.providers.base import SpecEdit
from clusters.pools.providers.cloud_forms import block, present, text_map
from clusters.pools.scripts import Export, terraform_export
from clusters.pools.spec import PoolSpec, changed_fields, field_lines
from clusters.pools.syntax import split_taint

POOL_TYPE, CLUSTER_TYPE = "azurerm_kubernetes_cluster_node_pool", "azurerm_kubernetes_cluster"
_CRITICAL_ONLY = Taint("CriticalAddonsOnly", "true", NO_SCHEDULE)
_ARGUMENTS = {
    **{name: name for name in ("name", "mode", "os_type", "vm_size", "priority", "max_pods")},
    "availability_zones": "zones",
    "autoscaling": "auto_scaling_enabled",
    "count": "node_count",
    **{name: name for name in ("min_count", "max_count", "node_labels", "node_taints", "tags")},
    **{name: name for name in ("vnet_subnet_id", "pod_subnet_id")},
}


def read_plan(resource_type: str, values: Json) -> list[PoolSpec]:
    if resource_type == POOL_TYPE:
        parts = (values.get("kubernetes_cluster_id") or "").split("/")
        return [_spec(values, parts[-1], "".join(parts[4:5]))]
    if not (pool := block(values, "default_node_pool")):
        return []
    return [
        _spec(pool | {"mode": "System"}, values.get("name") or "", values.get("resource_group_name") or "")
    ]


def _spec(values: Json, cluster: str, group: str) -> PoolSpec:
    fields = {name: values.get(argument) for name, argument in _ARGUMENTS.items()}
    taints = [Taint(*split_taint(text)) for text in fields.pop("node_taints") or ()]
    own = {name: fields.pop(name) for name in ("vnet_subnet_id", "pod_subnet_id")}
    own |= {"os_sku": values.get("os_sku"), "version": values.get("orchestrator_version")}
    if values.get("only_critical_addons_enabled"):
        taints.append(_CRITICAL_ONLY)
        own["only_critical_addons"] = "yes"
    # Before version 4, the provider had another name for it.
    fields["autoscaling"] = fields["autoscaling"] or values.get("enable_auto_scaling")
    if not fields["autoscaling"]:
        fields |= {"min_count": None, "max_count": None}
    fields |= {name: text_map(fields[name]) for name in ("node_labels", "tags")}
    fields |= {"cluster": cluster, "resource_group": group, "max_pods": fields["max_pods"] or None}
    spec = msgspec.convert({"name": "", **present(fields), "own": present(own)}, PoolSpec)
    return msgspec.structs.replace(spec, node_taints=tuple(sorted(taints)))


def export_edit(edit: SpecEdit) -> Export:
    if (after := edit.after) is None:
        return terraform_export(POOL_TYPE, edit.name, None)
    arguments: Json = {} if edit.before else {"kubernetes_cluster_id": edit.resource_id}
    for name in filter(_ARGUMENTS.__contains__, changed_fields(edit.before, after)):
        arguments[_ARGUMENTS[name]] = (
            field_lines(after, name) if name == "node_taints" else after.value_of(name)
        )
    return terraform_export(POOL_TYPE, edit.name, arguments)
