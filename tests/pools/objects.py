"""Karpenter's and Cluster API's objects, and their CRDs."""

import os
from pathlib import Path

import yaml

from tests.controlplane.manifests import taint

# A folder with the projects' own CRDs. Without it, the tests install CRDs that take any field.
CRDS_VARIABLE = "POOL_CRDS_DIR"
NODE_POOLS = "/apis/karpenter.sh/v1/nodepools"
CLUSTER_API = "/apis/cluster.x-k8s.io/v1beta2/namespaces/default"
COLLECTIONS = (NODE_POOLS, *(f"{CLUSTER_API}/machine{kind}s" for kind in ("deployment", "pool", "set")))


def definitions():
    if folder := os.environ.get(CRDS_VARIABLE):
        return [yaml.safe_load(path.read_text()) for path in sorted(Path(folder).glob("*.yaml"))]
    machines = ("MachineDeployment", "MachinePool", "MachineSet")
    return [
        _open_definition("karpenter.sh", "v1", "NodePool", "Cluster"),
        *(_open_definition("cluster.x-k8s.io", "v1beta2", kind, "Namespaced") for kind in machines),
    ]


def _open_definition(group, version, kind, scope):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": versions,
        },
    }


def node_pool(name="default", taints=(), architectures=("amd64",), node_class="EC2NodeClass", **spec):
    claim = {
        "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": node_class, "name": "default"},
        "requirements": [{"key": "kubernetes.io/arch", "operator": "In", "values": list(architectures)}],
    }
    claim |= {"taints": list(map(taint, taints))} if taints else {}
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {"template": {"spec": claim}, **spec},
    }


def machines(name="workers", kind="MachineDeployment", replicas=2, template="small", labels=None, **spec):
    own = {"cluster.x-k8s.io/cluster-name": "prod"}
    machine = {
        "clusterName": "prod",
        "version": "v1.34.3",
        "bootstrap": {"dataSecretName": "bootstrap"},
        "infrastructureRef": {
            "apiGroup": "infrastructure.cluster.x-k8s.io",
            "kind": "Template",
            "name": template,
        },
    }
    spec |= {} if kind == "MachinePool" else {"selector": {"matchLabels": own}}
    template = {"metadata": {"labels": own}, "spec": machine}
    return {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": kind,
        "metadata": {"name": name, "namespace": "default", "labels": labels or own},
        "spec": {"clusterName": "prod", "replicas": replicas, "template": template, **spec},
    }


def owned_by(name, kind="MachineSet"):
    """The annotations that Cluster API puts on a node."""
    values = {"owner-name": name, "owner-kind": kind, "cluster-name": "prod", "cluster-namespace": "default"}
    return {f"cluster.x-k8s.io/{key}": value for key, value in values.items()}
