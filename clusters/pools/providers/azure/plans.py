"""How to take the azurerm provider's clusters and pools in a plan."""

from collections.abc import Sequence

from clusters.kube.wire import Json
from clusters.pools.providers.plans import PlanRules

_DECISIVE = ("node_labels", "node_taints", "only_critical_addons_enabled", "vm_size")
# The provider carries these out by way of `temporary_name_for_rotation`.
_ROTATING = (
    *("vm_size", "max_pods", "zones", "only_critical_addons_enabled", "fips_enabled", "kubelet_config"),
    *("linux_os_config", "os_disk_size_gb", "os_disk_type", "vnet_subnet_id", "pod_subnet_id"),
)


def _in_either(*names: str) -> tuple[str, ...]:
    return (*names, *(f"default_node_pool.{name}" for name in names))


def _resource_group(values: Json) -> Sequence[str | None]:
    return (values.get("kubernetes_cluster_id") or "").split("/")[4:5] or [values.get("resource_group_name")]


PLAN_RULES = PlanRules(
    decisive=_in_either(*_DECISIVE),
    defaulted=_in_either("node_labels", "vm_size"),
    recreating=_in_either(*_ROTATING),
    qualifiers=_resource_group,
)
