"""How each platform ties a node to its pool."""

from clusters.kube.observation import Node

# Its value is {cluster}-{random}-{pool}.
ARC_POOL_LABEL = "msft.microsoft/nodepool-name"
POOL_LABELS = (
    "kubernetes.azure.com/agentpool",
    "agentpool",
    ARC_POOL_LABEL,
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "karpenter.sh/nodepool",
    "cloud.google.com/gke-nodepool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
    "doks.digitalocean.com/node-pool-id",
    "k8s.scaleway.com/pool",
    "nodepool",
    "hcloud/node-group",
    "kubernetes.civo.com/civo-node-pool",
    "magnum.openstack.org/nodegroup",
)
POOL_ANNOTATIONS = ("cluster.x-k8s.io/owner-name", "oci.oraclecloud.com/node-pool-id")


def pool_of(node: Node, pool_label: str = "") -> str:
    """The node's pool, or "" if it has none. A label that the admin named comes first."""
    for key in (pool_label, *POOL_LABELS):
        if value := node.labels.get(key):
            return value.rpartition("-")[2] if key == ARC_POOL_LABEL else value
    return next((node.annotations[key] for key in POOL_ANNOTATIONS if node.annotations.get(key)), "")
