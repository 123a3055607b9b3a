"""What previews say of each provider's pools. Public reports are named where they apply."""

import pytest
from msgspec.structs import replace

from clusters.analysis.policy import Policy, RequiredAgent
from clusters.kube.observation import Breach, Namespace, Toleration
from clusters.kube.pool_names import pool_of
from clusters.pools.consequences import preview_edit
from clusters.pools.definitions import pool_from_object
from clusters.pools.edits import plan_pool_edit
from clusters.pools.spec import PoolSpec
from dashboard.displays.changes import headline
from tests import builders as build
from tests.pools.objects import machines, node_pool, owned_by
from tests.preview.checking import check, effects
from tests.preview.test_plans import resource, with_pool

EKS = "arn:aws:eks:eu-west-1:123456789012:cluster/prod"
GKE = "projects/shop/locations/us-east1/clusters/prod"
TAINT = "team=web:NoSchedule"
LOGS = build.daemonset("logs")
WEB = PoolSpec("web", count=3, vm_size="m6i.large")


def previewed(resource_id, before, after, nodes=(), agents=(LOGS,), required=(), on=None, **objects):
    observation = build.observe(nodes, agents, on=nodes if on is None else on, **objects)
    return preview_edit(
        plan_pool_edit(resource_id, before, after, nodes), observation, Policy(required=required)
    )


def of_objects(before, after, *others, **options):
    old, new = pool_from_object(before), pool_from_object(after)
    return previewed(old.resource_id, old.spec, new.spec, *others, **options)


def made_by_karpenter(number):
    return build.nodes(number, labels={"karpenter.sh/nodepool": "default", "kubernetes.io/arch": "amd64"})


def tainted(spec):
    return replace(spec, node_taints=(build.taint(TAINT),))


@pytest.mark.parametrize(
    ("budgets", "pace"),
    [
        (None, ", 12 at a time"),
        ([{"nodes": "20%"}, {"nodes": "5"}, {"nodes": "1", "reasons": ["Empty"]}], ", 5 at a time"),
        ([{"nodes": "0"}], ", but not until its disruption budget allows any"),
    ],
)
def test_a_start_up_taint_replaces_every_node_and_must_be_confirmed(budgets, pace):
    """kubernetes-sigs/karpenter#997."""
    before, after = (node_pool(**{"disruption": {"budgets": budgets}} if budgets else {}) for _ in range(2))
    after["spec"]["template"]["spec"]["startupTaints"] = [{"key": "cni", "effect": "NoSchedule"}]
    preview = of_objects(before, after, made_by_karpenter(120))
    assert [risk.text for risk in preview.risks] == [f"This replaces 120 nodes{pace}."]
    assert (preview.arrival, preview.effects) == ("replacement", ())


def test_a_karpenter_taint_takes_pods_only_as_nodes_are_replaced():
    """aws/karpenter-provider-aws#6256."""
    preview = of_objects(node_pool(), node_pool(taints=["a=b:NoExecute"]), made_by_karpenter(2))
    [logs] = preview.effects
    assert (logs.stops, logs.stranded, len(logs.rolled_off), logs.new_after) == ((), (), 2, False)
    assert headline(preview).text == "logs stops on 2 nodes, as nodes are replaced."
    assert not any("evicts at once" in warning for warning in preview.warnings)


def test_a_replacement_warns_of_agents_that_workloads_can_crowd_out():
    """aws/karpenter-provider-aws#9269."""
    agents = [LOGS, build.daemonset("cni", priority_class="system-node-critical")]
    preview = of_objects(node_pool(), node_pool(taints=["a:PreferNoSchedule"]), made_by_karpenter(2), agents)
    assert any("With no priority class, agents/logs can be left Pending" in each for each in preview.cautions)


def test_a_new_pool_names_the_plugin_that_its_extra_taint_keeps_off():
    """eksctl-io/eksctl#5277."""
    plugin = build.daemonset("gpu-plugin", tolerations=[Toleration("nvidia.com/gpu", "Exists")])
    spec = replace(WEB, node_taints=tuple(map(build.taint, ["nvidia.com/gpu:NoSchedule", TAINT])))
    [effect] = previewed(EKS, None, spec, agents=[plugin]).effects
    assert (effect.new_after, effect.why) == (False, f"It does not tolerate {TAINT}.")


def test_a_taint_names_the_add_on_that_it_loses_and_who_owns_that():
    """aws/containers-roadmap#1706."""
    preview = previewed(
        EKS, WEB, tainted(WEB), build.nodes(3), [build.daemonset("ebs-csi-node", managed_by="EKS")]
    )
    assert (len(preview.effects[0].stranded), preview.arrival) == (3, "in_place")
    assert any("agents/ebs-csi-node is managed by EKS" in caution for caution in preview.cautions)


@pytest.mark.parametrize(
    ("fields", "added"),
    [
        ({"own": {"sandbox": "gvisor"}}, "sandbox.gke.io/runtime=gvisor"),
        ({"own": {"accelerator": "nvidia-l4=1"}}, "nvidia.com/gpu=present"),
        ({"vm_size": "t2a-standard-4"}, "kubernetes.io/arch=arm64"),
    ],
)
def test_a_new_pool_has_the_taints_that_the_platform_adds(fields, added):
    """GoogleCloudPlatform/k8s-node-tools#11."""
    preview = previewed(GKE, None, replace(WEB, **fields))
    assert preview.effects[0].why == f"It does not tolerate {added}:NoSchedule."
    assert headline(preview).text == "The new nodes will lack logs."


def test_a_deleted_pool_takes_nothing_from_an_agent_that_it_never_had():
    preview = previewed(EKS, tainted(WEB), None, build.nodes(2, taints=[TAINT]), on=())
    assert (preview.effects, preview.unaffected) == ((), 1)


def test_a_template_edit_that_rolls_nothing_out_says_new_nodes_only():
    """kubernetes-sigs/cluster-api#4145."""
    after = machines()
    after["spec"]["template"]["spec"]["taints"] = [
        {"key": "team", "value": "web", "effect": "NoSchedule", "propagation": "OnInitialization"}
    ]
    preview = of_objects(machines(), after, build.nodes(2))
    [logs] = preview.effects
    assert (preview.arrival, logs.moves_pods, logs.new_after) == ("new_nodes_only", False, False)
    assert "new nodes only" in preview.notes[0]


@pytest.mark.parametrize(
    ("strategy", "arrival"), [("RollingUpdate", "replacement"), ("OnDelete", "new_nodes_only")]
)
def test_another_machine_template_arrives_by_the_strategy(strategy, arrival):
    rollout = {"strategy": {"type": strategy}}
    before, after = (machines(template=name, rollout=rollout) for name in ("small", "large"))
    assert of_objects(before, after, build.nodes(2)).arrival == arrival


def test_an_empty_pool_of_two_architectures_gets_an_agent_on_some_new_nodes():
    sensor = build.daemonset("sensor", selector={"kubernetes.io/arch": "amd64"})
    preview = of_objects(node_pool(), node_pool(architectures=["amd64", "arm64"]), (), [LOGS, sensor])
    [effect] = preview.effects
    assert (effect.name, effect.on_some_new_nodes, preview.arrival) == ("sensor", True, "new_nodes_only")
    assert "some new nodes no longer get sensor" in headline(preview).text


def test_a_replacement_may_be_of_the_other_architecture():
    sensor = build.daemonset("sensor", selector={"kubernetes.io/arch": "amd64"})
    before, after = (
        node_pool(architectures=["amd64", "arm64"], taints=each) for each in ([], ["a:PreferNoSchedule"])
    )
    preview = of_objects(before, after, made_by_karpenter(2), [sensor])
    assert (headline(preview).text, preview.unaffected) == ("The new nodes may lack sensor.", 0)


@pytest.mark.parametrize(("actions", "move"), [(["update"], "stranded"), (["delete", "create"], "stops")])
def test_a_plan_is_judged_by_its_actions_and_not_by_its_fields(actions, move):
    """hashicorp/terraform-provider-google#13872."""
    taint = {"key": "team", "value": "web", "effect": "NO_SCHEDULE"}
    before, after = (
        {"name": "web", "cluster": "c", "node_config": [{"taint": each}]} for each in ([], [taint])
    )
    plan = resource("google_container_node_pool", before, after, actions)
    document = check({"c": with_pool("cloud.google.com/gke-nodepool", "web")}, plan)
    assert effects(document)["by-taint"][move] == ["n1"]


def test_new_requirements_replace_only_the_nodes_that_no_longer_meet_them():
    nodes = [build.node(arch, labels={"kubernetes.io/arch": arch}) for arch in ("amd64", "arm64")]
    sensor = build.daemonset("sensor", selector={"kubernetes.io/arch": "amd64"})
    before, after = node_pool(architectures=["amd64", "arm64"]), node_pool(architectures=["arm64"])
    preview = of_objects(before, after, nodes, [sensor], on=nodes[:1])
    assert (preview.risks[0].text, preview.effects[0].rolled_off) == ("This replaces 1 node.", ("amd64",))


def test_scaling_down_takes_pods_with_it():
    preview = previewed(EKS, WEB, replace(WEB, count=1), build.nodes(3))
    assert (preview.effects[0].scaled_away, preview.unaffected) == (2, 0)
    assert headline(preview).text == "logs stops on 2 nodes, as the pool shrinks."


def test_scaling_up_names_the_agents_that_the_new_nodes_will_lack():
    agents = [LOGS, build.daemonset("cni", tolerations=[Toleration(operator="Exists")])]
    required = (RequiredAgent("Logs", ("agents/logs",)),)
    nodes = build.nodes(3, taints=[TAINT])
    preview = previewed(EKS, tainted(WEB), replace(tainted(WEB), count=5), nodes, agents, required, on=())
    assert {effect.name: effect.scaled_onto for effect in preview.effects} == {"logs": 0, "cni": 2}
    assert preview.cautions[:2] == (
        "The 2 new nodes of web will lack agents/logs.",
        "The 2 new nodes of web will lack the required agent Logs.",
    )


@pytest.mark.parametrize(("bound", "is_told"), [(9, True), (4, False)])
def test_so_does_raising_an_autoscalers_bound(bound, is_told):
    lacking = "The new nodes of {} will lack agents/logs."
    group = replace(tainted(WEB), min_count=1, max_count=5)
    preview = previewed(EKS, group, replace(group, max_count=bound))
    assert (lacking.format("web") in preview.cautions) == is_told
    before, after = (node_pool(taints=[TAINT], limits={"cpu": str(cpu)}) for cpu in (5, bound))
    assert (lacking.format("default") in of_objects(before, after).cautions) == is_told


@pytest.mark.parametrize("before", [None, replace(WEB, count=0)], ids=["new", "scaled"])
def test_no_new_node_is_promised_an_agent_that_pod_security_refuses(before):
    audit = build.daemonset("audit", breaches=(Breach("baseline", "hostPID"),))
    strict = (Namespace("uid", "agents", pod_security="baseline"),)
    [effect] = previewed(EKS, before, WEB, agents=[audit], namespaces=strict).effects
    assert (effect.new_after, "hostPID" in effect.why) == (False, True)


def test_an_edit_of_nodes_claims_nothing_of_new_ones():
    required = (RequiredAgent("Logs", ("agents/logs",)),)
    preview = previewed("", WEB, tainted(WEB), build.nodes(3), required=required)
    assert (preview.new_nodes_inherit, "new nodes" in preview.risks[0].text) == (False, False)


@pytest.mark.parametrize(
    ("node", "pool"),
    [
        (build.node("a", "aksmanagedap", {"karpenter.sh/nodepool": "default"}), "default"),
        (build.node("a", "", annotations=owned_by("dc1-md-0-x7k2p")), "dc1-md-0"),
        (build.node("a", "", annotations=owned_by("spare-large", "MachinePool")), "spare-large"),
    ],
)
def test_a_node_names_its_pool(node, pool):
    assert pool_of(node) == pool
