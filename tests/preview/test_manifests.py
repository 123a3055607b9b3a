"""What the engine says of manifests."""

import pytest
from msgspec.structs import replace

from clusters.analysis.policy import KnownPair, Policy, RequiredAgent
from clusters.analysis.vocabulary import Severity
from clusters.kube.observation import Namespace
from clusters.kube.pool_objects import pool_object
from clusters.previews.summary import failure_of
from tests import builders as build
from tests.pools.objects import machines, owned_by
from tests.preview.checking import (
    EVERY_TAINT,
    as_yaml,
    check,
    cluster,
    effects,
    findings,
    installed,
    manifest,
    node,
    skipped,
    warnings,
)

NODES = [node("empty"), node("full"), node("gpu", "gpu", taints=["gpu=yes:NoSchedule"])]
LOGS = manifest(tolerations=EVERY_TAINT)
PROD = cluster(NODES, [LOGS], used={"full": 3800})
REQUIRED = Policy(required=(RequiredAgent("Logs", ("agents/logs",)),))
SURGE = {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}


def logs(**changes):
    return manifest(**{"tolerations": EVERY_TAINT} | changes)


def priority_class(**fields):
    meta = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "agents"}}
    return meta | {"value": 1000} | fields


def namespace(level):
    labels = {"pod-security.kubernetes.io/enforce": level}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "agents", "labels": labels}}


def node_pool(taints=(), architectures=("amd64",)):
    arch = {"key": "kubernetes.io/arch", "operator": "In", "values": list(architectures)}
    template = {"spec": {"requirements": [arch], "taints": list(taints), "nodeClassRef": {"name": "default"}}}
    meta = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "spot"}}
    return meta | {"spec": {"template": template}}


def test_what_is_already_applied_changes_nothing():
    stranded = cluster([*NODES, build.dead("dead")], [manifest()])
    document = check(stranded, as_yaml(manifest(), {"apiVersion": "v1", "kind": "Secret"}))
    assert (effects(document), warnings(document), failure_of(document, Severity.INFO)) == ({}, "", "")
    assert document["verdict"] == "No agent stops, is stranded or lacks room in prod."


@pytest.mark.parametrize("change", ["image", "variable", "annotation"])
def test_any_change_of_the_template_rolls_a_stranded_pod_off(change):
    changed = manifest(image="logs:2" if change == "image" else None)
    template = changed["spec"]["template"]
    if change == "variable":
        template["spec"]["containers"][0]["env"] = [{"name": "LEVEL", "value": "debug"}]
    if change == "annotation":
        template["metadata"]["annotations"] = {"checksum/config": "abc"}
    assert effects(check(cluster(NODES, [manifest()]), changed))["logs"]["stops"] == ["gpu"]


def test_a_dropped_toleration_loses_a_required_agent():
    document = check(PROD, manifest(), policy=REQUIRED)
    assert effects(document)["logs"]["stops"] == ["gpu"]
    assert ("required-agent-missing", "critical") in findings(document)
    assert "Logs loses coverage of 1 node (gpu)" in warnings(document)


def test_under_on_delete_it_is_stranded_instead():
    effect = effects(check(PROD, manifest(spec={"updateStrategy": {"type": "OnDelete"}})))["logs"]
    assert (effect["stops"], effect["stranded"]) == ([], ["gpu"])


@pytest.mark.parametrize(("memory", "no_room"), [("296Mi", []), ("297Mi", ["full"])])
def test_a_larger_request_has_the_old_pods_room_and_no_more(memory, no_room):
    document = check(PROD, logs(memory=memory))
    assert effects(document).get("logs", {"no_room": []})["no_room"] == no_room
    assert bool(failure_of(document, Severity.WARNING)) == bool(no_room)
    assert ("likely to stall" in warnings(document)) == bool(no_room)


def test_surge_needs_room_for_both_pods():
    effect = effects(check(PROD, logs(memory="200Mi", spec=SURGE)))["logs"]
    assert effect["no_room"] == ["full"]
    assert "maxSurge keeps the old pod" in effect["why_no_room"]


def test_a_priority_class_beside_it_lets_it_preempt():
    raised = logs(memory="1Gi", priorityClassName="agents")
    effect = effects(check(PROD, as_yaml(raised, priority_class())))["logs"]
    assert (effect["no_room"], effect["preempts"]) == ([], ["full"])
    assert "about 1 pod of priority 0" in effect["pushes_out"]
    polite = priority_class(preemptionPolicy="Never")
    assert effects(check(PROD, as_yaml(raised, polite)))["logs"]["no_room"] == ["full"]
    assert "no PriorityClass agents" in effects(check(PROD, raised))["logs"]["refusal"]


def test_a_new_agent_with_no_room_is_in_starts_too():
    document = check(PROD, manifest("sensor", "1Gi"))
    effect = effects(document)["sensor"]
    assert (effect["starts"], effect["no_room"]) == (["empty", "full"], ["full"])
    assert document["verdict"].startswith("In prod, sensor has no room on 1 node and starts on 1 node.")


def test_a_harmless_new_agent_opens_nothing():
    assert findings(check(PROD, manifest("sensor", tolerations=EVERY_TAINT))) == set()


def test_a_runtime_class_adds_its_overhead():
    meta = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata"}}
    kata = meta | {"handler": "kata", "overhead": {"podFixed": {"memory": "250Mi"}}}
    assert effects(check(PROD, as_yaml(logs(runtimeClassName="kata"), kata)))["logs"]["no_room"] == ["full"]


def test_pod_security_refuses_now_or_at_the_next_restart():
    document = check(PROD, as_yaml(namespace("baseline"), logs(hostPID=True)))
    assert effects(document)["logs"]["refused"] == ["empty", "full", "gpu"]
    later = check(PROD, namespace("restricted"))
    assert "lost as they are next replaced" in warnings(later)
    assert failure_of(later, Severity.WARNING)


def test_a_pod_that_is_pending_already_is_no_new_loss():
    agent = installed(logs(memory="1Gi", spec={"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}}))
    pods = [*build.pods(agent, NODES[::2]), build.unscheduled(agent, NODES[1], "Insufficient memory")]
    pending = replace(PROD, daemonsets=(agent,), pods=tuple(replace(pod, claim=agent.claim) for pod in pods))
    bumped = logs(
        memory="1Gi", image="logs:2", spec={"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}}
    )
    document = check(pending, bumped, policy=REQUIRED)
    assert effects(document)["logs"]["no_room"] == ["full"]
    assert (findings(document), "loses coverage" in warnings(document)) == (set(), False)


@pytest.mark.parametrize(
    ("image", "expected"), [("logs:2", {("bad-pair-ahead", "warning")}), ("logs:3", set())]
)
def test_a_version_that_fails_elsewhere_is_warned_of(image, expected):
    policy = Policy(pairs=(KnownPair(("2",), "kernelVersion", "5.15.0", ("agents/logs",)),))
    assert findings(check(PROD, logs(image=image), policy=policy)) == expected


def test_a_dead_node_stalls_the_rollout():
    document = check(cluster([*NODES, build.dead("dead")], [LOGS]), logs(image="logs:2"))
    assert "rollout-stalled" in dict(findings(document))


@pytest.mark.parametrize(
    ("files", "deletions"),
    [([], ["agents/logs"]), ([], ["Namespace/agents"]), ([LOGS | {"$patch": "delete"}], [])],
)
def test_a_deletion_can_be_stated(files, deletions):
    document = check(PROD, *files, deletions=deletions, policy=REQUIRED)
    assert effects(document)["logs"]["stops"] == ["empty", "full", "gpu"]
    assert failure_of(document, Severity.CRITICAL)


def test_a_misspelt_deletion_is_not_a_pass():
    assert "nothing of that name" in skipped(check(PROD, deletions=["agents/lgos"]))


def test_a_missing_namespace_is_given_or_doubted():
    bare = manifest() | {"metadata": {"name": "logs"}}
    assert effects(check(PROD, bare, namespace="agents"))["logs"]["stops"] == ["gpu"]
    assert "Give --namespace" in skipped(check(PROD, bare))


def test_room_that_was_not_read_is_not_assumed():
    blind = replace(PROD, workloads=None)
    assert "Whether pods fit on 3 nodes" in skipped(check(blind, logs(memory="1Gi")))
    assert skipped(check(blind, logs(image="logs:2"))) == ""


def test_costs_are_given_before_and_after():
    [general, _] = check(PROD, logs(memory="256Mi"))["clusters"][0]["costs"]
    assert (general["before"], general["after"]["memory"]) == ({"cpu": 0, "memory": 2.4, "pods": 10}, 6.2)


def test_openshift_keeps_a_new_agent_to_its_projects_nodes():
    project = Namespace("ns", "agents", project_selector={"agentpool": "gpu"}, is_project=True)
    openshift = cluster(NODES, [], namespaces=(project,))
    assert effects(check(openshift, LOGS))["logs"]["starts"] == ["gpu"]


def test_a_node_pool_is_judged_by_the_nodes_that_it_would_make():
    amd64 = manifest("amd64", nodeSelector={"kubernetes.io/arch": "amd64"}, tolerations=EVERY_TAINT)
    labels = {"karpenter.sh/nodepool": "spot", "kubernetes.io/arch": "amd64"}
    spot = cluster([node("spot-1", "", labels=labels)], [manifest(), amd64])
    assert effects(check(spot, node_pool(architectures=["arm64"])))["amd64"]["stops"] == ["spot-1"]
    spot = replace(spot, pool_objects=(pool_object(node_pool()),))
    changed = node_pool([{"key": "spot", "effect": "NoSchedule"}], ["amd64", "arm64"])
    document = check({"spot": spot, "plain": PROD}, changed)
    assert effects(document, "spot")["logs"]["new_nodes"] == {"before": True, "after": False}
    assert effects(document, "spot")["amd64"]["new_nodes_by_pool"][0]["after"] == "some"
    assert effects(document, "plain") == {}
    assert effects(check(spot, deletions=["NodePool/spot"]))["logs"]["stops"] == ["spot-1"]


def test_a_machine_deployment_goes_to_the_cluster_that_it_names():
    taint = {"key": "db", "effect": "NoSchedule", "propagation": "Always"}
    deployment = {
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachineDeployment",
        "metadata": {"name": "db"},
        "spec": {"clusterName": "dc1", "replicas": 2, "template": {"spec": {"taints": [taint]}}},
    }
    plain = cluster(NODES[:1], [manifest()])
    document = check({"dc1": plain, "dc2": plain}, deployment)
    assert effects(document, "dc1")["logs"]["new_nodes"] == {"before": None, "after": False}
    assert effects(document, "dc2") == {}


def test_what_a_cluster_renders_is_not_a_pass():
    release = {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "logs"}}
    document = check(PROD, release)
    assert document["verdict"] == "Not known: 1 thing could not be judged."
    assert failure_of(document, Severity.CRITICAL)


def other(kind, api_version="example.com/v1", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, "spec": spec}


@pytest.mark.parametrize(
    ("document", "is_skipped"),
    [
        (other("OpenTelemetryCollector", mode="daemonset"), True),
        (other("OpenTelemetryCollector", mode="deployment"), False),
        (other("Beat", daemonSet={}), True),
        (other("DatadogAgent", "datadoghq.com/v2alpha1"), True),
        (other("InstanceGroup"), True),
        (other("ContainerNodePool"), True),
        (other("Cluster", topology={"workers": {}}), True),
        (other("Cluster", instances=3), False),
        (other("IPAddressPool"), False),
    ],
)
def test_another_way_to_make_agents_or_nodes_is_not_a_pass(document, is_skipped):
    assert bool(check(PROD, as_yaml(LOGS, document))["skipped"]) == is_skipped


def test_a_node_class_is_noted_beside_its_pool_and_is_no_pass_alone():
    node_class = other("EC2NodeClass")
    both = check(PROD, as_yaml(node_pool(), node_class))
    assert (both["skipped"], both["notes"][0][:30]) == ([], "EC2NodeClass x: It is not read")
    assert "EC2NodeClass x" in skipped(check(PROD, node_class))


@pytest.mark.parametrize(("name", "is_skipped"), [("old", False), ("new", True)])
def test_a_new_bootstrap_template_is_not_a_pass(name, is_skipped):
    old, new = machines(), machines(replicas=3)
    for each, template in ((old, "old"), (new, name)):
        each["spec"]["template"]["spec"]["bootstrap"] = {"configRef": {"kind": "Kubeadm", "name": template}}
    nodes = [node("a", "", annotations=owned_by("workers-x7k2p"))]
    document = check(cluster(nodes, [LOGS], pool_objects=(pool_object(old),)), new)
    assert ("new bootstrap template" in skipped(document)) == is_skipped


def test_nor_is_a_new_machine_template():
    old, new = machines(), machines()
    new["spec"]["template"]["spec"]["infrastructureRef"] = {"kind": "AWSMachineTemplate", "name": "arm"}
    nodes = [node("a", "", annotations=owned_by("workers-x7k2p"))]
    document = check(cluster(nodes, [LOGS], pool_objects=(pool_object(old),)), new)
    assert "new machine template" in skipped(document)


def test_an_agent_that_would_run_nowhere_is_warned_of_once():
    nowhere = manifest("sensor", nodeSelector={"team": "web"})
    assert "agents/sensor would run on none of the present nodes" in warnings(check(PROD, nowhere))
    bumped = manifest("sensor", image="sensor:2", nodeSelector={"team": "web"})
    assert warnings(check(cluster(NODES, [nowhere], on={"sensor": []}), bumped)) == ""


def test_a_class_that_was_not_read_is_not_assumed():
    blind = replace(PROD, priority_classes=None, missing=("runtimeclasses",))
    assert "RuntimeClass kata was not read" in skipped(check(blind, logs(runtimeClassName="kata")))
    assert "If there is none named high" in warnings(check(blind, logs(priorityClassName="high")))
    assert warnings(check(blind, logs(priorityClassName="system-node-critical"))) == ""


def test_a_new_pod_beside_those_that_stay_is_no_stalled_rollout():
    """With neither revisions nor a template generation, only the pods' hashes say which are current."""
    made = {"karpenter.sh/nodepool": "spot", "kubernetes.io/arch": "amd64"}
    amd64 = manifest(nodeSelector={"kubernetes.io/arch": "amd64"})
    nodes = [node("spot-1", "", labels=made), node("other", labels={"kubernetes.io/arch": "amd64"})]
    seen = cluster(nodes, [amd64], pool_objects=(pool_object(node_pool(architectures=["amd64", "arm64"])),))
    bare = replace(seen, revisions=(), daemonsets=(replace(seen.daemonsets[0], template_generation=""),))
    document = check(bare, node_pool([{"key": "a", "effect": "PreferNoSchedule"}], ["amd64", "arm64"]))
    assert ("This replaces 1 node" in warnings(document), findings(document)) == (True, set())


def test_a_taken_port_is_not_mended_by_lower_requests():
    ports = [{"containerPort": 80, "hostPort": 9100}]
    first, second = (
        logs(name=name, containers=[{"name": "a", "image": "a:1", "ports": ports}]) for name in "ab"
    )
    [finding] = check(cluster(NODES, [first]), second)["clusters"][0]["findings"]
    assert finding["fix"].startswith("Give it another hostPort")


def test_two_versions_of_one_object_are_pointed_out():
    assert "agents/logs is given more than once" in warnings(check(PROD, manifest(), LOGS))
    assert warnings(check(PROD, LOGS, LOGS)) == ""


def test_a_dropped_toleration_is_felt_by_a_pool_that_has_no_nodes():
    idle = cluster(
        NODES[:2], [LOGS], pool_objects=(pool_object(node_pool([{"key": "a", "effect": "NoSchedule"}])),)
    )
    document = check(idle, manifest(), policy=REQUIRED)
    assert effects(document)["logs"]["new_nodes"] == {"before": True, "after": False}
    assert document["verdict"].startswith("In prod, new nodes lack logs.")
    assert ("required-agent-missing", "critical") in findings(document)
    bumped = check(idle, logs(image="logs:2"), policy=REQUIRED)
    assert (effects(bumped), findings(bumped)) == ({}, set())
