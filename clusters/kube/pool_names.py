"""How each platform ties a node to its pool."""

import re

from clusters.kube.observation import Node

# Its value is {cluster}-{random}-{pool}.
ARC_POOL_LABEL = "msft.microsoft/nodepool-name"
KARPENTER_POOL_LABEL = "karpenter.sh/nodepool"
POOL_LABELS = (
    # First, since the nodes that Karpenter makes on AKS carry an agentpool label too.
    KARPENTER_POOL_LABEL,
    "kubernetes.azure.com/agentpool",
    "agentpool",
    ARC_POOL_LABEL,
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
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
OWNER_NAME = "cluster.x-k8s.io/owner-name"
OWNER_KIND = "cluster.x-k8s.io/owner-kind"
CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
CLUSTER_NAMESPACE = "cluster.x-k8s.io/cluster-namespace"
# A label of Machines. Everynode notes it on a node whose MachineSet it has read.
DEPLOYMENT_NAME = "cluster.x-k8s.io/deployment-name"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_ORACLE_POOL = "oci.oraclecloud.com/node-pool-id"
# The annotations of a node that are kept.
POOL_ANNOTATIONS = (OWNER_NAME, _ORACLE_POOL, OWNER_KIND, CLUSTER_NAME, CLUSTER_NAMESPACE, DO_NOT_DISRUPT)
_MACHINE_SET_SUFFIX = re.compile(r"(?<=.)-[a-z0-9]{5,16}$")


def pool_of(node: Node, pool_label: str = "") -> str:
    """The node's pool, or "" if it has none. A label that the admin named comes first."""
    for key in (pool_label, *POOL_LABELS):
        if value := node.labels.get(key):
            return value.rpartition("-")[2] if key == ARC_POOL_LABEL else value
    return owning_pool(node) or node.annotations.get(_ORACLE_POOL, "")


def owning_pool(node: Node) -> str:
    """A MachineDeployment has two MachineSets during a rollout, each with its name and a random suffix."""
    if deployment := node.annotations.get(DEPLOYMENT_NAME):
        return deployment
    owner = node.annotations.get(OWNER_NAME, "")
    return _MACHINE_SET_SUFFIX.sub("", owner) if node.annotations.get(OWNER_KIND) == "MachineSet" else owner
