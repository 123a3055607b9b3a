"""Karpenter and Cluster API on a real API server. The tests act in their controllers' place."""

import json

import pytest
import yaml

from clusters.changes import workflow
from clusters.changes.inventory import find_pool, pool_summaries
from clusters.changes.reverting import draft_revert
from clusters.connecting import import_dump
from clusters.errors import InputError
from clusters.models import Cluster
from clusters.polling import poll
from tests.controlplane.kubelets import NODES
from tests.kube.accounts import MANIFEST
from tests.kube.clients import connected, upload
from tests.pools import objects
from tests.pools.driving import (
    accepted,
    exported,
    finished,
    kubectl_of,
    noticed,
    pool_draft,
    queue,
    run_script,
    settled,
    step,
    written,
)
from tests.pools.objects import CLUSTER_API, NODE_POOLS
from tests.tools import eventually

TAINT = "team=web:NoSchedule"
WORKERS = f"{CLUSTER_API}/machinedeployments/workers"
_RIGHTS = [f"--filename={MANIFEST.with_name(name)}" for name in ("rbac-pools.yaml", "rbac-write.yaml")]


@pytest.fixture(scope="module")
def crds(control_plane):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects.definitions()}).encode()
    control_plane.kubectl("create", "--filename=-", *_RIGHTS, stdin=text)
    eventually(lambda: all(map(control_plane.exists, objects.COLLECTIONS)))
    yield
    control_plane.kubectl("delete", "--filename=-", *_RIGHTS, stdin=text)


@pytest.fixture
def prod(crds, kube, reader, db):
    """Connected with only the rights of the three manifests."""
    cluster = connected(reader.kubeconfig())
    cluster.allow_changes = True
    cluster.save()
    yield cluster
    for collection in objects.COLLECTIONS:
        kube.plane.delete(collection)


def add_made_node(kube, name, **options):
    kube.add_node(name, labels={"karpenter.sh/nodepool": "default"}, **options)


def add_machine(kube, name, owner):
    kube.add_node(name)
    kube.plane.patch(f"{NODES}/{name}", {"metadata": {"annotations": objects.owned_by(owner)}})


def template(kube):
    return kube.plane.get(f"{NODE_POOLS}/default")["spec"]["template"]


def test_a_node_pools_edit_is_verified_once_its_nodes_are_replaced(prod, kube):
    kube.plane.post(NODE_POOLS, objects.node_pool())
    add_made_node(kube, "old")
    kube.add_daemonset("logs")
    settled(prod, kube)
    fields = {"cpu_limit": "100", "startup_taints": "cni:NoSchedule"}
    change = written(queue(pool_draft(prod, "default", fields, add_taints=[TAINT], set_labels=["a=1"])))
    assert template(kube)["metadata"]["labels"] == {"a": "1"}
    assert template(kube)["spec"]["startupTaints"] == [{"key": "cni", "effect": "NoSchedule"}]
    settled(prod, kube)
    assert step(change).result == "Checking. Karpenter has replaced 0 of 1 node."

    add_made_node(kube, "new", taints=[TAINT])
    kube.delete_node("old")
    change = finished(change, kube)
    assert change.status == "succeeded", change.result
    accepted(draft_revert(change))
    assert not {"taints", "startupTaints"} & template(kube)["spec"].keys()


def test_neither_a_change_nor_its_export_overwrites_what_someone_else_added(prod, kube):
    kube.plane.post(NODE_POOLS, objects.node_pool(taints=["a=1:NoSchedule"]))
    poll(prod)
    draft = pool_draft(prod, "default", add_taints=[TAINT], set_labels=["example.com/a=1"])
    exports, change = exported(draft), queue(draft)
    theirs = objects.node_pool(taints=["a=1:NoSchedule", "theirs=1:NoSchedule"])["spec"]
    kube.plane.patch(f"{NODE_POOLS}/default", {"spec": theirs})
    assert written(change).status == "refused"
    assert run_script(exports["kubectl"], kubectl=kubectl_of(kube.plane)).returncode == 1
    assert [each["key"] for each in template(kube)["spec"]["taints"]] == ["a", "theirs"]

    poll(prod)
    draft = pool_draft(prod, "default", add_taints=[TAINT], set_labels=["example.com/a=1"])
    exports = exported(draft)
    assert '"example.com/a" = "1"' in exports["terraform"]
    kube.plane.patch(f"{NODE_POOLS}/default", yaml.safe_load(exports["yaml"]), "application/json-patch+json")
    poll(prod)
    change = step(noticed(workflow.propose(draft, "first")))
    assert (change.status, change.by_hand, len(template(kube)["spec"]["taints"])) == ("succeeded", True, 3)


def test_a_machine_deployment_is_one_pool_during_a_rollout_and_is_edited(prod, kube):
    kube.plane.post(f"{CLUSTER_API}/machinedeployments", objects.machines())
    kube.plane.post(f"{CLUSTER_API}/machinepools", objects.machines("spare", "MachinePool", 0))
    adopted = objects.machines("legacy", "MachineSet", labels={"cluster.x-k8s.io/deployment-name": "workers"})
    kube.plane.post(f"{CLUSTER_API}/machinesets", adopted)
    add_machine(kube, "old", "legacy")
    add_machine(kube, "new", "workers-x7k2p")
    poll(prod)
    assert {pool.name: pool.nodes for pool in pool_summaries([prod])} == {"workers": 2, "spare": 0}

    label = "node-role.kubernetes.io/web"
    draft = pool_draft(prod, "workers", {"count": 3}, set_labels=[f"{label}=", "plain=1"], add_taints=[TAINT])
    assert draft.preview.arrival == "in_place"
    assert any("plain reaches Machines, but no node" in caution for caution in draft.preview.cautions)
    accepted(draft)
    spec = kube.plane.get(WORKERS)["spec"]
    assert (spec["replicas"], spec["template"]["spec"]["taints"][0]["propagation"]) == (3, "Always")
    bounds = {"autoscaling": True, "min_count": 0, "max_count": 4}
    accepted(pool_draft(prod, "spare", bounds))
    poll(prod)
    assert find_pool(prod, "spare").spec.max_count == 4
    assert "no taints on a MachinePool" in pool_draft(prod, "spare", add_taints=[TAINT]).problems[0].message


def test_a_management_cluster_holds_another_clusters_pools(prod, kube, admin_client):
    kube.plane.post(f"{CLUSTER_API}/machinedeployments", objects.machines())
    poll(prod)
    workload = connected(kube.plane.kubeconfig(), "workload")
    Cluster.objects.update(allow_changes=True)
    poll(workload)
    assert pool_summaries([prod, workload]) == []

    admin_client.post(
        f"/clusters/{workload.pk}/cluster-api/", {"holder": prod.pk, "resource_id": "default/prod"}
    )
    change = workflow.propose(pool_draft(workload, "workers", {"count": 5}), "first")
    Cluster.objects.filter(pk=prod.pk).update(allow_changes=False)
    with pytest.raises(InputError, match="is in test, where Everynode may not make changes"):
        workflow.apply(change, "first")
    Cluster.objects.update(allow_changes=True)
    assert written(workflow.apply(change, "first")).status == "verifying"
    assert kube.plane.get(WORKERS)["spec"]["replicas"] == 5

    kube.plane.delete(WORKERS)
    poll(prod)
    assert pool_summaries([workload]) == []


def test_pools_are_read_from_a_dump_and_outlast_a_poll_that_may_not_list_them(prod, kube):
    kube.plane.post(NODE_POOLS, objects.node_pool("empty", taints=[TAINT]))
    add_made_node(kube, "one")
    dump = kube.plane.kubectl("get", "nodes,daemonsets,nodepools", "-A", "-o", "yaml")
    poll(prod)
    assert find_pool(import_dump("dump", [upload(dump)]), "empty").spec == find_pool(prod, "empty").spec

    kube.plane.kubectl("delete", _RIGHTS[0])
    try:
        eventually(lambda: poll(prod) or prod.pool_links.get().error)
    finally:
        kube.plane.kubectl("create", _RIGHTS[0])
    assert "uses an old copy" in pool_draft(prod, "empty", set_labels=["a=1"]).preview.cautions[0]
