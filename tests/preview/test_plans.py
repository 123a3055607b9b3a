"""Real plans: how they are read, which cluster they are for, and what they do there."""

import msgspec
import pytest
import yaml

from clusters.previews.answer import answer
from clusters.previews.formats import FORMATS
from clusters.previews.proposal import decode_proposal
from clusters.previews.targets import Scope, target_of
from tests.preview.checking import (
    EVERY_TAINT,
    PLANS,
    check,
    cluster,
    effects,
    manifest,
    node,
    plan,
    proposal,
    skipped,
    warnings,
)

EKS, GKE, AKS = (
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
)
EKS_EDIT = 'aws_eks_node_group.p["edit"]'
OLD_TAINT = [{"key": "d", "value": "v1"}, {"key": "novalue", "operator": "Exists"}]
AGENTS = [
    manifest("by-taint", tolerations=OLD_TAINT),
    manifest("by-label", tolerations=EVERY_TAINT, nodeSelector={"a": "1"}),
]


def with_pool(label, name, agents=AGENTS, labels=None, taints=("d=v1:NoSchedule",), **fields):
    member = node("n1", "", labels={label: name, "a": "1"} | (labels or {}), taints=taints)
    return cluster([member], agents, **fields)


def resource(resource_type, before, after, actions=("update",), **change):
    changed = {"actions": list(actions), "before": before, "after": after} | change
    return {"resource_changes": [{"address": f"{resource_type}.x", "type": resource_type, "change": changed}]}


@pytest.mark.parametrize(
    ("name", "address", "label", "pool"),
    [
        ("eks-update", EKS_EDIT, EKS, "edit"),
        ("gke-update", 'google_container_node_pool.p["edit"]', GKE, "edit"),
        ("gke-update", 'google_container_cluster.c["inline"]', GKE, "inline"),
        ("gke-update", "google_container_cluster.d", GKE, "default-pool"),
        ("aks-update", 'azurerm_kubernetes_cluster_node_pool.p["edit"]', AKS, "edit"),
    ],
)
def test_an_update_arrives_in_place(name, address, label, pool):
    document = check(with_pool(label, pool), plan(name, address), narrowed=True)
    found = effects(document)
    assert (found["by-taint"]["stranded"], found["by-label"]["stops"]) == (["n1"], ["n1"])
    assert found["by-label"]["new_nodes"] == {"before": True, "after": False}
    assert document["skipped"] == []


@pytest.mark.parametrize(
    ("name", "address", "label", "pool"),
    [
        ("eks-update", 'aws_eks_node_group.p["replace"]', EKS, "replace"),
        ("gke-update", 'google_container_node_pool.p["machine"]', GKE, "machine"),
        ("aks-update", 'azurerm_kubernetes_cluster_node_pool.p["size"]', AKS, "size"),
        ("aks-update", "azurerm_kubernetes_cluster.c", AKS, "sys"),
    ],
)
def test_a_replaced_node_strands_nothing(name, address, label, pool):
    document = check({"c": with_pool(label, pool)}, plan(name, address))
    effect = effects(document)["by-taint"]
    assert (effect["stops"], effect["stranded"]) == (["n1"], [])
    assert "This replaces 1 node" in warnings(document)


def test_a_deleted_pool_loses_its_pods():
    before = plan("eks-update", EKS_EDIT)["resource_changes"][0]["change"]["before"]
    document = check({"c": with_pool(EKS, "edit")}, resource("aws_eks_node_group", before, None, ["delete"]))
    assert effects(document)["by-taint"]["stops"] == ["n1"]


@pytest.mark.parametrize("name", ["eks-create", "gke-create", "aks-create"])
def test_a_new_pool_says_which_agents_it_will_lack(name):
    document = check({"c": cluster([node("old")], [manifest()])}, plan(name))
    assert {"pool": "edit", "before": None, "after": "none"} in effects(document)["logs"]["new_nodes_by_pool"]
    assert all("unknown" in each["what"] or each["what"].endswith(".d") for each in document["skipped"])


def test_gke_keeps_its_own_taint_when_the_last_of_terraforms_goes():
    agents = [manifest(), manifest("gpu", tolerations=[{"key": "nvidia.com/gpu", "operator": "Exists"}])]
    taints = ["d=v1:NoSchedule", "nvidia.com/gpu=present:NoSchedule"]
    gke = with_pool(GKE, "removeall", agents, taints=taints, on={"logs": [], "gpu": []})
    found = effects(check({"c": gke}, plan("gke-update", 'google_container_node_pool.p["removeall"]')))
    assert {name: (each["starts"], each["new_nodes"]["after"]) for name, each in found.items()} == {
        "gpu": (["n1"], True)
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("eks-update", {'aws_eks_node_group.p["unknown"]'}),
        ("gke-update", {f'google_container_node_pool.p["{pool}unknown"]' for pool in ("dyn", "map")}),
        ("gke-create", {f'google_container_node_pool.p["{pool}unknown"]' for pool in ("dyn", "map")}),
        ("aks-create", set()),
        ("kubernetes-create", {"helm_release.plain"}),
        ("kubernetes-update", {"helm_release.plain"}),
    ],
)
def test_only_what_matters_and_is_unknown_is_skipped(name, expected):
    assert {each.what for each in proposal(plan(name)).skipped} == expected


@pytest.mark.parametrize("path", sorted(PLANS.iterdir()), ids=lambda path: path.stem)
def test_no_secret_is_sent_or_shown(path):
    sent = msgspec.json.encode(proposal(path.read_bytes()))
    document = answer(
        decode_proposal(sent), Scope([target_of("c", with_pool(EKS, "edit"))], is_narrowed=True)
    )
    for text in (sent.decode(), *(write(document) for write in FORMATS.values())):
        assert "SECRET" not in text
        assert "fake" not in text


def test_a_sensitive_label_still_matches_a_selector():
    agent = manifest(tolerations=EVERY_TAINT, nodeSelector={"s": "SECRET"})
    document = check({"c": cluster([node("old")], [agent], on={"logs": []})}, plan("eks-create", EKS_EDIT))
    assert effects(document)["logs"]["new_nodes"]["after"] is True


def test_the_kubernetes_resources_are_read():
    changes = {change.what: change for change in proposal(plan("kubernetes-update")).changes}
    scheduling = changes["kubernetes_daemon_set_v1.ds"].daemonset.scheduling
    assert scheduling.node_selector == {"a": "v2"}
    assert [(each.key, each.toleration_seconds) for each in scheduling.tolerations] == [
        ("", None),
        ("k2", 30),
    ]
    assert scheduling.affinity[0].match_expressions[0].key == "x"
    assert changes["helm_release.m"].daemonset.scheduling.tolerations[0].key == "k2"
    assert changes["helm_release.m"].is_recreated
    assert [taint.key for taint in changes["kubernetes_manifest.np"].after.node_taints] == ["d0", "d1"]


def test_kubectl_manifest_honours_its_namespace():
    def side(**fields):
        body = manifest("by-label", **fields) | {"metadata": {"name": "by-label", "namespace": "other"}}
        return {"yaml_body": yaml.safe_dump(body), "override_namespace": "agents"}

    change = resource("kubectl_manifest", side(), side(nodeSelector={"a": "2"}))
    assert effects(check(with_pool(EKS, "edit"), change))["by-label"]["stops"] == ["n1"]


@pytest.mark.parametrize(("unknown", "is_skipped"), [("env", False), ("resources", True)])
def test_an_unknown_in_a_manifest_matters_only_if_it_could_move_pods(unknown, is_skipped):
    flags = {"manifest": {"spec": {"template": {"spec": {"containers": [{unknown: True}]}}}}}
    change = resource("kubernetes_manifest", None, {"manifest": manifest()}, ["create"], after_unknown=flags)
    assert bool(proposal(change).skipped) == is_skipped


def test_a_failed_plan_and_a_foreign_pool_are_not_a_pass():
    assert "ended with an error" in proposal({"planned_values": {}, "errored": True}).skipped[0].why
    assert proposal(resource("digitalocean_kubernetes_node_pool", {}, {})).skipped
    assert not proposal(resource("aws_s3_bucket", {}, {})).skipped


ARN = "arn:aws:eks:{}:123456789012:cluster/{}"


@pytest.mark.parametrize(
    ("names", "matched", "said"),
    [
        (["c", "d"], "c", ""),
        ([ARN.format("eu-west-1", "c"), ARN.format("us-east-1", "c")], ARN.format("us-east-1", "c"), ""),
        (["me@c.us-east-1.eksctl.io", "d"], "me@c.us-east-1.eksctl.io", ""),
        (["prod"], "prod", "It is taken to be this one"),
        (["prod", "staging"], None, "ambiguous: it could be for prod and staging"),
        ([ARN.format("us-east-1", "other")], None, "matches no cluster"),
    ],
)
def test_a_pool_is_matched_to_its_cluster(names, matched, said):
    document = check(dict.fromkeys(names, with_pool(EKS, "edit")), plan("eks-update", EKS_EDIT))
    assert [each["name"] for each in document["clusters"] if each["daemonsets"]] == [matched] * bool(matched)
    assert said in skipped(document) + warnings(document)


def test_a_pool_that_the_cluster_lacks_is_skipped():
    assert "matches no pool" in skipped(check({"c": with_pool(EKS, "other")}, plan("eks-update", EKS_EDIT)))


def test_a_plan_for_a_cluster_that_was_not_chosen_is_not_a_pass():
    prod, other = (target_of(name, with_pool(EKS, "edit")) for name in ("prod", "c"))
    document = answer(proposal(plan("eks-update", EKS_EDIT)), Scope([prod], [other], is_narrowed=True))
    assert (effects(document), "was not chosen" in skipped(document)) == ({}, True)


def test_an_object_is_matched_by_its_providers_host():
    change = proposal(plan("kubernetes-create", "kubernetes_daemon_set_v1.ds"))
    nodes = cluster([node("n1", labels={"a": "v1", "x": ""})], [])
    targets = [
        target_of(f"on-{port}", nodes, server=f"https://127.0.0.1:{port}") for port in (6449, 6450, 6451)
    ]
    assert effects(answer(change, Scope(targets)), "on-6449")["ds"]["starts"] == ["n1"]
    assert "ambiguous" in skipped(answer(change, Scope(targets[1:])))


def test_a_pool_is_not_taken_for_its_namesake_in_another_cloud():
    fleet = {
        name: with_pool(label, "edit") for name, label in (("aws", EKS), ("google", GKE), ("azure", AKS))
    }
    edit = plan("aks-update", 'azurerm_kubernetes_cluster_node_pool.p["edit"]')
    assert [each["name"] for each in check(fleet, edit)["clusters"] if each["changes"]] == ["azure"]
    assert "matches no cluster" in skipped(check({"aws": fleet["aws"]}, edit))


def test_a_new_pool_goes_to_the_namesake_in_its_own_cloud():
    fleet = {"c": with_pool(GKE, "old"), "c-admin": with_pool(EKS, "old")}
    document = check(fleet, plan("eks-create", EKS_EDIT))
    assert [each["name"] for each in document["clusters"] if each["changes"]] == ["c-admin"]


AMD64_LINUX = {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"}
AKS_POOL, GKE_POOL = "azurerm_kubernetes_cluster_node_pool", "google_container_node_pool"
POOLS = {
    "aws_eks_node_group": (EKS, {"node_group_name": "web", "instance_types": ["m5.large"]}),
    GKE_POOL: (GKE, {"name": "web", "node_config": [{"machine_type": "e2-standard-4"}]}),
    AKS_POOL: (AKS, {"name": "web", "vm_size": "Standard_D4s_v5", "os_sku": "Ubuntu", "max_pods": 30}),
}


def remade(resource_type, actions=("delete", "create"), agents=(), **changed):
    label, before = POOLS[resource_type]
    labels = AMD64_LINUX | {"kubernetes.azure.com/os-sku": "Ubuntu"}
    pool = with_pool(label, "web", [manifest(nodeSelector=labels), *agents], labels, taints=())
    return check(pool, resource(resource_type, before, before | changed, actions), narrowed=True)


@pytest.mark.parametrize(
    ("resource_type", "changed"),
    [
        ("aws_eks_node_group", {"instance_types": ["m7g.large"]}),
        ("aws_eks_node_group", {"ami_type": "WINDOWS_CORE_2022_x86_64"}),
        (GKE_POOL, {"node_config": [{"machine_type": "g2-standard-4"}]}),
        (AKS_POOL, {"vm_size": "Standard_D4ps_v5"}),
        (AKS_POOL, {"os_type": "Windows"}),
        (AKS_POOL, {"os_sku": "AzureLinux", "actions": ["update"]}),
    ],
)
def test_new_nodes_follow_a_new_machine_or_image_and_not_the_old_nodes(resource_type, changed):
    logs = effects(remade(resource_type, **changed))["logs"]
    assert (logs["stops"], logs["new_nodes"]) == (["n1"], {"before": True, "after": False})


@pytest.mark.parametrize("resource_type", POOLS)
def test_a_pool_that_is_made_again_as_it_was_loses_nothing(resource_type):
    document = remade(resource_type)
    assert (effects(document), "No node is of type" in warnings(document)) == ({}, False)


def test_a_lower_max_pods_leaves_an_agent_no_room():
    found = effects(remade(AKS_POOL, ["update"], [manifest("sensor")], max_pods=1))
    assert [each["no_room"] for each in found.values()] == [["n1"]]
