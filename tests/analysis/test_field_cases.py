"""Situations from public reports. The answers are model-labelled.

Those that need history are in tests/history, and those about pool edits and alerts are with their subjects.
"""

import pytest

from clusters.analysis.policy import RequiredAgent
from clusters.analysis.versions import leading_numbers, skew_problem
from clusters.kube.observation import DaemonSetStatus, Toleration
from tests.analysis.judging import findings, states, verdict
from tests.builders import (
    NOW,
    ago,
    daemonset,
    dead,
    event,
    node,
    nodes,
    observe,
    pod,
    pods,
    unscheduled,
    waiting,
)

EVERYTHING = (Toleration(operator="Exists"),)


def test_a_dead_node_is_one_finding_and_not_the_agents_fault():
    """kubernetes/kubernetes#139226"""
    fleet = [*nodes(3), dead("gone")]
    agents = [daemonset("logs"), daemonset("proxy", tolerations=EVERYTHING)]
    running = [pod(agent, each, ready=each.name != "gone") for agent in agents for each in fleet]
    observation = observe(fleet, agents, running)
    assert states(observation)["gone"] == "node_down"
    assert verdict(observation).health == "healthy"
    assert list(findings(observation)) == ["node-down"]


@pytest.mark.parametrize(("version_on_dead_node", "order"), [(1, "before"), (2, "after")])
def test_a_dead_node_halts_a_rollout(version_on_dead_node, order):
    """kubernetes/kubernetes#117658"""
    agent, live, gone = daemonset(version=2), nodes(3), dead("gone", since=ago(minutes=1))
    held = pod(agent, gone, version_on_dead_node, ready=False, created_at=ago(minutes=2))
    judged = verdict(
        observe([*live, gone], [agent], [*pods(agent, live, 1), held], revised_at=ago(minutes=3))
    )
    assert (judged.health, judged.blocking_nodes) == ("stalled", ("gone",))
    assert f"gone went down {order} it got the new revision" in judged.summary


def test_pods_beyond_the_desired_count_are_stranded():
    """fluent/fluent-bit-kubernetes-logging#41"""
    agent, fleet = daemonset(), [*nodes(15), *nodes(3, "infra", taints=["dedicated=infra:NoSchedule"])]
    observation = observe(fleet, [agent], [pod(agent, each) for each in fleet])
    assert verdict(observation).progress.desired == 15
    assert findings(observation)["stranded-pods"].nodes == ("infra-0", "infra-1", "infra-2")


def test_a_gpu_plugin_with_no_gpu_node_is_idle_and_no_finding():
    """jupyter-infra/jupyter-deploy#339"""
    observation = observe(nodes(3, labels={"role": "cpu"}), [daemonset(selector={"role": "gpu"})], on=[])
    assert verdict(observation).health == "idle"
    assert findings(observation) == {}


def test_matching_nodes_that_are_all_tainted_are_evidence_that_it_runs_nowhere():
    gpus = nodes(2, "gpu", labels={"role": "gpu"}, taints=["nvidia.com/gpu=present:NoSchedule"])
    found = findings(observe([*nodes(3), *gpus], [daemonset(selector={"role": "gpu"})], on=[]))
    assert list(found) == ["runs-nowhere"]
    assert (
        '{key: nvidia.com/gpu, operator: Equal, value: "present", effect: NoSchedule}'
        in found["runs-nowhere"].fix
    )


def test_a_quota_blocks_creation_while_the_status_stays_zero():
    """kubernetes/kubernetes#100683"""
    agent = daemonset(created_at=ago(seconds=20), status=DaemonSetStatus())
    said = 'Error creating: pods "agent-x7k2p" is forbidden: exceeded quota: small, requested: pods=1'
    refusal = event(agent, "FailedCreate", said)
    judged = verdict(observe(nodes(2), [agent], [], revised_at=agent.created_at, events=(refusal,)))
    assert (judged.health, judged.nodes["general-0"].state) == ("degraded", "missing")
    assert "exceeded quota: small, requested: pods=1" in judged.nodes["general-0"].detail
    assert "0 desired where there are 2" in judged.notes[0]


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ("insufficient quota to match these scopes: [{PriorityClass In [a]}]", "for that priority class"),
        ('failed calling webhook "a": no endpoints available for service "a"', "does not answer"),
    ],
)
def test_a_refusal_that_no_edit_of_the_pod_would_mend_has_its_own_fix(said, words):
    agent = daemonset(created_at=ago(seconds=20), status=DaemonSetStatus())
    refusal = event(agent, "FailedCreate", f"Error creating: {said}")
    judged = verdict(observe(nodes(2), [agent], [], revised_at=agent.created_at, events=(refusal,)))
    assert words in judged.causes[0].fix


def test_on_delete_waits_unless_its_pods_fail():
    """fluxcd/flux2#2078"""
    agent, fleet = daemonset(version=2, strategy="OnDelete"), nodes(3)
    old = pods(agent, fleet, 1)
    assert verdict(observe(fleet, [agent], old)).health == "waiting"
    assert findings(observe(fleet, [agent], old))["awaiting-restart"].severity == "info"
    assert (
        verdict(observe(fleet, [agent], [waiting(agent, fleet[0], version=1), *old[1:]])).health == "degraded"
    )


@pytest.mark.parametrize(
    "taint",
    [
        "node.kubernetes.io/not-ready:NoSchedule",
        "node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule",
        "node.cilium.io/agent-not-ready=true:NoExecute",
        "ebs.csi.aws.com/agent-not-ready:NoExecute",
        "karpenter.sh/unregistered:NoExecute",
        "karpenter.sh/disrupted:NoSchedule",
        "ToBeDeletedByClusterAutoscaler=1766000000:NoSchedule",
        "DeletionCandidateOfClusterAutoscaler=1766000000:PreferNoSchedule",
        "node.kubernetes.io/unschedulable:NoSchedule",
        "node.kubernetes.io/disk-pressure:NoSchedule",
    ],
)
@pytest.mark.parametrize("has_pod", [True, False])
def test_start_up_and_scale_down_taints_make_no_finding(taint, has_pod):
    """jupyter-infra/jupyter-deploy#329, kubernetes/kube-state-metrics#812"""
    agent, fleet, passing = daemonset(), nodes(3), node("new", taints=[taint], created_at=ago(minutes=1))
    running = pods(agent, fleet) + [pod(agent, passing)] * has_pod
    required = (RequiredAgent("logs", (agent.subject,)),)
    assert findings(observe([*fleet, passing], [agent], running), required=required) == {}


def test_a_joining_node_is_starting_until_its_grace_is_over():
    def state_at(age):
        joining = node(
            "new", ready="False", taints=["node.kubernetes.io/not-ready:NoSchedule"], created_at=age
        )
        return states(observe([joining, *nodes(1)], [daemonset()], on=nodes(1)))["new"]

    assert (state_at(ago(minutes=4)), state_at(ago(minutes=6))) == ("starting", "node_down")


def test_surge_with_a_host_port_stalls_while_the_old_pod_covers():
    """kubernetes/kubernetes#106417"""
    agent, fleet = daemonset(version=2, max_surge=1, max_unavailable=0, host_ports=(9100,)), nodes(3)
    said = (
        "0/3 nodes are available: 1 node(s) didn't have free ports for the requested pod ports, "
        "2 node(s) didn't match Pod's node affinity/selector."
    )
    new = unscheduled(agent, fleet[0], said, created_at=ago(seconds=10))
    observation = observe(fleet, [agent], [*pods(agent, fleet, 1), new], revised_at=ago(seconds=10))
    judged = verdict(observation)
    assert (judged.health, judged.coverage.covered) == ("stalled", 3)
    assert "hostPort 9100, which the old pod holds" in judged.summary
    assert "maxSurge to 0" in findings(observation)["rollout-stalled"].fix


def test_a_pod_with_no_room_names_the_resource_and_a_priority_class():
    """aws/karpenter-provider-aws#4793"""
    agent, fleet = daemonset(), nodes(4)
    said = (
        "0/4 nodes are available: 1 Insufficient cpu. preemption: 0/4 nodes are available: "
        "4 No preemption victims found for incoming pod."
    )
    observation = observe(fleet, [agent], [unscheduled(agent, fleet[0], said), *pods(agent, fleet[1:])])
    found = findings(observation)["daemonset-degraded"]
    assert found.message == "Pending on general-0. The node has no room for the pod: Insufficient cpu."
    assert "priority class" in found.fix
    assert "More nodes will not help" in found.fix


def fargate():
    return node("fargate-0", pool="", taints=["eks.amazonaws.com/compute-type=fargate:NoSchedule"])


def test_an_agent_that_tolerates_everything_is_told_to_exclude_fargate():
    """aws/amazon-cloudwatch-agent-operator#183"""
    agent, fleet = daemonset(tolerations=EVERYTHING), nodes(2)
    stuck = unscheduled(agent, fargate(), "0/3 nodes are available: 1 Too many pods.")
    fix = findings(observe([*fleet, fargate()], [agent], [*pods(agent, fleet), stuck]))[
        "daemonset-degraded"
    ].fix
    assert "NotIn fargate" in fix


def test_fargate_is_no_coverage_gap():
    observation = observe([*nodes(2), fargate()], [daemonset()], on=nodes(2))
    assert states(observation)["fargate-0"] == "excluded"
    assert findings(observation, required=(RequiredAgent("logs", ("agents/agent",)),)) == {}


def test_a_cni_that_takes_its_nodes_down_is_degraded_with_its_suspect():
    """poseidon/typhoon#1680"""
    cni, well = daemonset("cni", tolerations=EVERYTHING), nodes(9)
    broken = [
        node(f"new-{index}", ready="False", since=ago(minutes=1), info={"kernel_version": "6.12.0"})
        for index in range(4)
    ]
    observation = observe([*well, *broken], [cni], pods(cni, well) + [waiting(cni, each) for each in broken])
    judged = verdict(observation)
    assert judged.health == "degraded"
    assert "Fails on 4 of 4 nodes with kernel 6.12.0, and on 0 of 9 others." in judged.summary
    assert "Mend agents/cni first" in findings(observation)["node-down"].fix

    alone = verdict(observe(broken, [cni], [waiting(cni, each) for each in broken]))
    assert (alone.health, alone.suspects) == ("degraded", ())


@pytest.mark.parametrize("field", ["machine_id", "system_uuid"])
def test_nodes_that_share_an_id_stay_separate(field):
    """Azure/AKS#3452, kubernetes-sigs/kind#1027"""
    observation = observe(nodes(3, info={field: "cloned"}), [daemonset()])
    assert verdict(observation).coverage.covered == 3
    assert [(code, each.severity) for code, each in findings(observation).items()] == [
        ("duplicate-machine-id", "info")
    ]


def test_versions_compare_by_their_leading_numbers():
    """helm/helm#31063, kubermatic/kubeone#4008, falcosecurity/falco#3278"""
    versions = ["28+", "6.12.74+deb13+1-amd64", "6.1.85+", "v1.32.8-eks-99d6cc0", "unknown", ""]
    assert list(map(leading_numbers, versions)) == [(28,), (6, 12, 74), (6, 1, 85), (1, 32, 8), (), ()]
    assert "v1.28.3+k3s1 is 4 minor versions behind" in skew_problem("v1.28.3+k3s1", "v1.32+")
    assert skew_problem("unknown", "v1.32.0") == skew_problem("v1.20.0", "") == ""


def test_a_ready_pod_is_not_available_before_min_ready_seconds():
    """kubernetes/kubernetes#53023"""
    agent, fleet = daemonset(min_ready_seconds=600), nodes(2)
    running = [
        pod(agent, fleet[0], created_at=ago(minutes=9)),
        pod(agent, fleet[1], created_at=ago(minutes=10)),
    ]
    judged = verdict(observe(fleet, [agent], running, at=NOW))
    assert [(each.state, each.covered) for each in judged.nodes.values()] == [
        ("starting", False),
        ("ready", True),
    ]


def test_a_requirement_is_met_by_either_variant():
    """flannel-io/flannel#1459"""
    fleet = [*nodes(2), *nodes(2, "win", info={"operating_system": "windows"})]
    linux, windows = (
        daemonset(f"cni-{os}", selector={"kubernetes.io/os": os}) for os in ("linux", "windows")
    )
    required = (RequiredAgent("cni", (linux.subject, windows.subject)),)
    running = pods(linux, fleet[:2]) + pods(windows, fleet[2:])
    assert findings(observe(fleet, [linux, windows], running), required=required) == {}
    gap = findings(observe(fleet, [linux], on=fleet[:2]), required=required)["required-agent-missing"]
    assert (gap.severity, gap.nodes) == ("critical", ("win-0", "win-1"))
