"""Any cluster without a link to its cloud: a pool is the nodes that carry its name."""

from collections.abc import Sequence

from clusters.analysis.nodes import zone_of
from clusters.kube.observation import Node
from clusters.kube.pool_names import POOL_LABELS
from clusters.pools.marks import LabelsAndTaints
from clusters.pools.providers.base import Access, Field, Provider
from clusters.pools.spec import PoolSpec

# Kubelets and cloud controllers set these, and set them back.
_PLATFORM_LABELS = (
    "kubernetes.io/",
    "beta.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
    "topology.kubernetes.io/",
    "node.kubernetes.io/instance-type",
    "kubernetes.azure.com/",
    "eks.amazonaws.com/",
    "cloud.google.com/",
    "karpenter.sh/",
)
_PLATFORM_TAINTS = ("kubernetes.azure.com/", "eks.amazonaws.com/")


class Kubernetes(Provider):
    key = "kubernetes"
    title = "Kubernetes"
    manages_pools = False
    notice = (
        "Edits are written to the nodes that the pool has now. New nodes will not inherit them, so make "
        "the same edit wherever the pool is defined."
    )
    fields = {
        "name": Field(Access.READ_ONLY),
        "count": Field(Access.READ_ONLY),
        "max_pods": Field(Access.READ_ONLY),
        "os_type": Field(Access.READ_ONLY),
        "vm_size": Field(Access.READ_ONLY),
        "availability_zones": Field(Access.READ_ONLY),
        "node_labels": Field(Access.EDITABLE),
        "node_taints": Field(Access.EDITABLE),
    }

    def __init__(self, pool_label: str = "") -> None:
        self._naming_labels = (pool_label, *POOL_LABELS)

    def owns_label(self, key: str) -> bool:
        return key.startswith(_PLATFORM_LABELS) or key in self._naming_labels

    def owns_taint(self, key: str) -> bool:
        return key.startswith(_PLATFORM_TAINTS)


def spec_from_nodes(name: str, nodes: Sequence[Node]) -> PoolSpec:
    shared = LabelsAndTaints.shared_by(nodes)
    zones = set(map(zone_of, nodes))
    return PoolSpec(
        name,
        count=len(nodes),
        max_pods=min((node.max_pods for node in nodes if node.max_pods is not None), default=None),
        os_type=shared.labels.get("kubernetes.io/os", "").capitalize(),
        vm_size=shared.labels.get("node.kubernetes.io/instance-type", ""),
        availability_zones=tuple(sorted(filter(None, zones))),
    ).with_marks(shared)
