"""What a preview cannot see, or sees only on nodes to come, never reads as harmless."""

import pytest

from tests.preview.checking import MI, ROOM, check, cluster, findings, manifest, node, plan, skipped, warnings
from tests.preview.test_manifests import node_pool
from tests.preview.test_plans import EKS, EKS_EDIT, resource

SIZE = "node.kubernetes.io/instance-type"
TERM = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "kubernetes.io/hostname"}]}
GROUP = plan("eks-update", EKS_EDIT)["resource_changes"][0]["change"]["before"] | {"taint": []}


@pytest.mark.parametrize(
    ("fields", "told_in", "words"),
    [
        ({"schedulerName": "other"}, skipped, "gains the scheduler other"),
        ({"schedulingGates": [{"name": "quota"}]}, skipped, "gains the scheduling gates quota"),
        ({"affinity": {"podAntiAffinity": TERM}}, warnings, "pod anti-affinity is not judged"),
        ({"affinity": {"podAffinity": TERM}}, warnings, "pod affinity is not judged"),
    ],
)
def test_a_way_to_stay_pending_is_told_when_it_is_new(fields, told_in, words):
    assert words in told_in(check(cluster([node("a")], [manifest()]), manifest(**fields)))
    assert (
        told_in(check(cluster([node("a")], [manifest(**fields)]), manifest(image="logs:2", **fields))) == ""
    )


def test_the_default_scheduler_is_no_change():
    document = check(cluster([node("a")], [manifest()]), manifest(schedulerName="default-scheduler"))
    assert (skipped(document), document["clusters"][0]["notes"]) == ("", [])


def test_room_that_a_dump_of_one_namespace_shows_is_in_doubt():
    narrow = cluster([node("a")], [manifest()], only_namespaces=("agents",))
    assert "less room than was judged" in warnings(check(narrow, manifest(memory="200Mi")))
    assert warnings(check(narrow, manifest(image="logs:2"))) == ""


@pytest.mark.parametrize(
    "document",
    [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}},
        {"apiVersion": "template.openshift.io/v1", "kind": "Template", "metadata": {"name": "a"}},
        resource("aws_eks_cluster", {"name": "prod"}, None, ["delete"]),
        resource("azapi_resource", {}, {"type": "Microsoft.ContainerService/managedClusters/agentPools@1"}),
        resource("aws_eks_node_group", GROUP, GROUP, after_unknown={"instance_types": True}),
    ],
)
def test_what_holds_agents_or_nodes_is_skipped(document):
    assert skipped(check(cluster([node("a")], [manifest()]), document))


@pytest.mark.parametrize("other", ["aws_eks_cluster", "azapi_resource"])
def test_an_update_that_touches_no_node_is_not(other):
    assert not skipped(check(cluster([node("a")], [manifest()]), resource(other, {}, {"type": "a"})))


def eks_pool(types):
    return resource("aws_eks_node_group", None, GROUP | {"instance_types": types}, ["create"])


def karpenter_pool(types):
    document = node_pool()
    document["spec"]["template"]["spec"]["requirements"] += [{"key": SIZE, "operator": "In", "values": types}]
    return document


@pytest.mark.parametrize(
    ("pool", "lacks_room"),
    [
        (eks_pool(["small"]), True),
        (eks_pool(["large", "small"]), True),
        (eks_pool(["large"]), False),
        (karpenter_pool(["small"]), True),
        (karpenter_pool(["large", "small"]), False),
    ],
)
def test_a_new_pool_s_nodes_have_the_room_of_others_of_their_type(pool, lacks_room):
    large = node("large", "", labels={EKS: "main", SIZE: "large"})
    small = node("small", "", labels={EKS: "kept", SIZE: "small"}, allocatable=ROOM | {"memory": 500 * MI})
    seen = cluster([large, small], [manifest(memory="1Gi")], on={"logs": ["large"]})
    document = check({"c": seen}, pool, narrowed=True)
    assert ("that are small: it needs 1Gi" in warnings(document)) is lacks_room
    assert findings(document) == ({("daemonset-degraded", "warning")} if lacks_room else set())
    assert ("new nodes get logs" in document["verdict"]) is not lacks_room


def test_a_type_that_no_node_has_is_said_to_be_unknown():
    document = check({"c": cluster([node("a")], [manifest()])}, eks_pool(["tiny"]))
    assert "whether agents fit in edit is not known" in " ".join(document["clusters"][0]["notes"])
