import random
from datetime import timedelta

import pytest
from msgspec.structs import replace

from clusters.analysis.policy import DeclaredPool, RequiredAgent, Waiver
from clusters.kube.observation import AffinityTerm, Expression, Toleration
from tests.analysis.judging import findings, in_turn, last
from tests.builders import NOW, daemonset, dead, later, node, nodes, observe, pod, pods, taint, waiting

AGENT = daemonset()
REQUIRED = RequiredAgent("logs", (AGENT.subject,))
GPUS = nodes(2, "gpu", taints=["sku=gpu:NoSchedule"])


@pytest.mark.parametrize(
    ("text", "severity"),
    [
        ("sku=gpu:NoSchedule", "warning"),
        ("node-role.kubernetes.io/control-plane:NoSchedule", "info"),
        ("CriticalAddonsOnly=true:NoSchedule", "info"),
    ],
)
def test_a_gap_on_reserved_nodes_is_only_info(text, severity):
    observation = observe([*nodes(2), node("n", taints=[text])], [AGENT], on=nodes(2))
    assert findings(observation)["coverage-gap"].severity == severity


@pytest.mark.parametrize(
    ("failing", "required", "severity"),
    [(2, (), "warning"), (3, (), "critical"), (1, (REQUIRED,), "critical")],
)
def test_degraded_is_critical_if_required_or_on_most_nodes(failing, required, severity):
    fleet = nodes(4)
    running = [waiting(AGENT, each) for each in fleet[:failing]] + pods(AGENT, fleet[failing:])
    assert (
        findings(observe(fleet, [AGENT], running), required=required)["daemonset-degraded"].severity
        == severity
    )


@pytest.mark.parametrize(
    ("required", "missing_on"),
    [
        (REQUIRED, ("gpu-0", "gpu-1")),
        (replace(REQUIRED, node_selector="agentpool=general"), None),
        (replace(REQUIRED, waivers=(Waiver("agentpool in (gpu)"),)), None),
        (replace(REQUIRED, waivers=(Waiver("agentpool=other"),)), ("gpu-0", "gpu-1")),
        (replace(REQUIRED, daemonsets=("agents/absent",), node_selector="agentpool=gpu"), ("gpu-0", "gpu-1")),
        (replace(REQUIRED, daemonsets=("agents/absent",), waivers=(Waiver(),)), None),
    ],
)
def test_a_required_agent_is_missing_where_nothing_excuses_it(required, missing_on):
    found = findings(observe([*nodes(2), *GPUS, dead("gone")], [AGENT], on=nodes(2)), required=(required,))
    assert getattr(found.get("required-agent-missing"), "nodes", None) == missing_on


@pytest.mark.parametrize(
    ("wanted", "actual", "is_near"),
    [
        ("accelerator=nvida", "accelerator=nvidia", True),
        ("acelerator=nvidia", "accelerator=nvidia", True),
        ("kubernetes.io/os=Linux", "a=b", True),
        ("beta.kubernetes.io/arch=amd64", "kubernetes.io/arch=amd64", True),
        ("node-role.kubernetes.io/master=", "node-role.kubernetes.io/control-plane=", True),
        ("work_load=ml", "work-load=ml", True),
        ("kubernetes.io/os=windows", "a=b", False),
        ("kubernetes.io/arch=arm64", "kubernetes.io/arch=amd64", False),
        ("tier=gpupool", "tier=cpupool", False),
        ("zone=west1", "zone=west2", False),
        ("node.kubernetes.io/instance-type=m5.large", "node.kubernetes.io/instance-type=m5.xlarge", False),
    ],
)
def test_a_near_miss_is_a_slip_and_not_a_sibling(wanted, actual, is_near):
    fleet = nodes(2, labels=dict([actual.split("=")]))
    key, value = wanted.split("=")
    by_affinity = daemonset(affinity=(AffinityTerm((Expression(key, "In", (value,)),)),))
    for agent in (daemonset(selector={key: value}), by_affinity):
        assert ("runs-nowhere" in findings(observe(fleet, [agent], on=[]))) == is_near


@pytest.mark.parametrize(("hours_apart", "looping"), [(8, True), (13, False)])
def test_three_new_boot_ids_in_a_day_are_a_reboot_loop(hours_apart, looping):
    boots = (
        observe([node("n", info={"boot_id": f"{n}"})], at=later(hours=n * hours_apart)) for n in range(4)
    )
    assert [each.code for each in last(boots).findings] == ["reboot-loop"] * looping


@pytest.mark.parametrize(
    ("kubelet", "server", "skewed"),
    [
        ("v1.31.0", "v1.34.3", False),
        ("v1.30.9", "v1.34.3", True),
        ("v1.35.0", "v1.34.3", True),
        ("v1.34.9", "v1.34.3-gke.1", False),
        ("v1.24.0", "v1.26.0", False),
        ("v1.24.0", "v1.27.0", True),
    ],
)
def test_kubelet_skew_follows_the_policy(kubelet, server, skewed):
    fleet = [
        *nodes(2, info={"kubelet_version": kubelet}),
        node("lone", "", info={"kubelet_version": kubelet}),
    ]
    subjects = [each.subject for each in last([observe(fleet, server_version=server)]).findings]
    assert subjects == ["general", "lone"] * skewed


def test_a_mixed_pool_becomes_a_warning_after_a_day():
    fleet = [*nodes(2), node("odd", info={"kernel_version": "6.8.0"})]
    assessments = in_turn(observe(fleet, at=later(hours=hours)) for hours in (0, 23, 25))
    assert [(each.findings[0].severity, each.findings[0].nodes) for each in assessments] == [
        ("info", ("odd",)),
        ("info", ("odd",)),
        ("warning", ("odd",)),
    ]


def test_nodes_that_differ_from_their_pools_spec_drift():
    declared = DeclaredPool("gpu", {"team": "ml"}, dropped_taints=(taint("sku=gpu:NoSchedule"),))
    assert findings(observe(GPUS), pools=(declared,))["pool-drift"].message == (
        "2 nodes lack the pool's label team=ml. 2 nodes still have the removed taint sku=gpu:NoSchedule."
    )


NOT_READY = "node.kubernetes.io/not-ready:NoSchedule"
SCALE_DOWN = ["ToBeDeletedByClusterAutoscaler=1:NoSchedule", "node.kubernetes.io/unschedulable:NoSchedule"]


def autoscaled(name, born, doomed, now, agents):
    """One node of an autoscaling cluster, and its pods, at one moment of its life."""
    age, dying = (now - born).total_seconds(), (now - doomed).total_seconds()
    ready_at = born + timedelta(seconds=60)
    if age < 0 or dying > 150:
        return [], []
    if dying > 90:
        stage = {
            "ready": "Unknown",
            "since": now,
            "taints": [*SCALE_DOWN, "node.kubernetes.io/unreachable:NoSchedule"],
        }
    elif dying > 0:
        stage = {"since": ready_at, "taints": SCALE_DOWN, "cordoned": True}
    elif age < 60:
        stage = {
            "ready": "False",
            "taints": [NOT_READY, "node.cloudprovider.kubernetes.io/uninitialized:NoSchedule"],
        }
    else:
        stage = {"since": ready_at, "taints": ["node.cilium.io/agent-not-ready:NoSchedule"] * (age < 100)}
    machine = node(name, created_at=born, **stage)
    running = []
    for agent in agents:
        made = 10 if agent.scheduling.tolerations else 110
        # The autoscaler evicts daemon pods too, shortly before the machine goes.
        if age >= made and not (dying > 45 and not agent.scheduling.tolerations):
            ready = age > made + 80 and dying <= 90
            running.append(pod(agent, machine, created_at=born + timedelta(seconds=made), ready=ready))
    return [machine], running


@pytest.mark.parametrize("seed", range(3))
def test_an_hour_of_node_churn_raises_no_finding(seed):
    chance = random.Random(seed)
    agents = [AGENT, daemonset("cni", tolerations=[Toleration(operator="Exists")])]
    births = [NOW + timedelta(seconds=chance.uniform(-600, 3600)) for _ in range(40)]
    lives = [(born, born + timedelta(seconds=chance.uniform(200, 1500))) for born in births]

    def moment(now):
        fleet = nodes(3)
        running = [each for agent in agents for each in pods(agent, fleet)]
        for index, life in enumerate(lives):
            machine, its_pods = autoscaled(f"auto-{index}", *life, now, agents)
            fleet, running = fleet + machine, running + its_pods
        return observe(fleet, agents, running, at=now)

    required = tuple(RequiredAgent(agent.name, (agent.subject,)) for agent in agents)
    hour = list(in_turn((moment(later(seconds=30 * tick)) for tick in range(120)), required=required))
    assert [finding for each in hour for finding in each.findings] == []
    seen = {state.state for each in hour for judged in each.daemonsets for state in judged.nodes.values()}
    assert seen == {"ready", "starting", "stranded", "uncovered", "node_down"}


@pytest.mark.parametrize("lacking", ["pods", "nodes"])
def test_a_requirement_is_not_taken_as_met_where_the_data_cannot_show_it(lacking):
    observation = observe([] if lacking == "nodes" else nodes(2), [AGENT], [], missing=(lacking,))
    [found] = findings(observation, required=(REQUIRED,)).values()
    assert (found.severity, "cannot be confirmed" in found.message) == ("critical", True)
