import random

import pytest

from clusters.analysis.vocabulary import BROKEN_STATES
from clusters.kube.observation import DaemonSetStatus, Toleration
from tests.analysis.judging import verdict
from tests.builders import ago, daemonset, dead, node, nodes, observe, pod, pods, unscheduled, waiting

FLEET = nodes(10)


def rollout(failing=0, updated=0, began=None, extra_nodes=(), **strategy):
    began = began or ago(minutes=1)
    agent = daemonset(version=2, **strategy)
    new = [waiting(agent, each, created_at=began) for each in FLEET[:failing]]
    new += pods(agent, FLEET[failing : failing + updated], created_at=began)
    old = pods(agent, FLEET if strategy.get("max_surge") else FLEET[failing + updated :], 1)
    old += [pod(agent, each, 1, ready=False) for each in extra_nodes]
    return verdict(observe([*FLEET, *extra_nodes], [agent], new + old, revised_at=began))


@pytest.mark.parametrize(
    ("options", "health"),
    [
        ({"updated": 3}, "progressing"),
        ({"updated": 10}, "healthy"),
        ({"failing": 1}, "stalled"),
        ({"failing": 1, "max_unavailable": 2}, "degraded"),
        ({"failing": 2, "max_unavailable": "21%"}, "degraded"),
        ({"failing": 3, "max_unavailable": "21%"}, "stalled"),
        ({"failing": 1, "max_unavailable": 0}, "stalled"),
        ({"failing": 1, "updated": 9}, "degraded"),
        ({"failing": 1, "max_surge": 1, "max_unavailable": 0}, "stalled"),
        ({"extra_nodes": [dead("gone")]}, "stalled"),
        ({"extra_nodes": [dead("gone")], "max_unavailable": 2}, "progressing"),
        ({"extra_nodes": [dead("gone")], "max_surge": 1, "max_unavailable": 0}, "progressing"),
        ({"updated": 3, "began": ago(minutes=10)}, "progressing"),
        ({"updated": 3, "began": ago(minutes=11)}, "stalled"),
        ({"updated": 3, "began": ago(minutes=11), "termination_grace_seconds": 600}, "progressing"),
        ({"updated": 3, "began": ago(days=3), "strategy": "OnDelete"}, "waiting"),
    ],
)
def test_a_rollout_is_stalled_only_when_it_cannot_go_on(options, health):
    assert rollout(**options).health == health


def test_with_every_matching_node_down_health_is_unknown():
    assert verdict(observe([dead("a"), dead("b")], [daemonset()], on=[])).health == "unknown"


def test_an_unobserved_generation_is_progressing():
    assert verdict(observe(FLEET, [daemonset(status=DaemonSetStatus())])).health == "progressing"


def test_coverage_leaves_out_excluded_and_down_nodes_but_not_uncovered_ones():
    others = [
        dead("gone"),
        node("gpu", taints=["gpu:NoSchedule"]),
        node("win", info={"operating_system": "windows"}),
    ]
    judged = verdict(
        observe([*FLEET, *others], [daemonset(selector={"kubernetes.io/os": "linux"})], on=FLEET)
    )
    coverage = judged.coverage
    assert (judged.health, coverage.covered, coverage.eligible, coverage.down) == ("healthy", 10, 11, 1)


@pytest.mark.parametrize(
    ("available", "updated", "health"), [(5, 5, "healthy"), (4, 5, "degraded"), (4, 2, "progressing")]
)
def test_without_pods_the_counters_decide_and_it_says_so(available, updated, health):
    status = DaemonSetStatus(5, 5, available, updated_number_scheduled=updated, observed_generation=1)
    judged = verdict(observe(FLEET, [daemonset(status=status)], [], missing=("pods",)))
    assert judged.health == health
    assert "counters alone" in judged.summary


@pytest.mark.parametrize("seed", range(20))
def test_healthy_means_that_every_live_desired_node_has_a_current_available_pod(seed):
    chance = random.Random(seed)
    healths = set()
    for _ in range(60):
        agent = daemonset(
            version=2,
            strategy=chance.choice(["RollingUpdate", "OnDelete"]),
            max_surge=chance.choice([0, 1]),
            tolerations=chance.choice([(), (Toleration(operator="Exists"),)]),
        )
        fleet = [chance.choice([node, node, node, dead])(f"n{index}") for index in range(3)]
        good, bad = {}, []
        for each in fleet:
            born = {"created_at": chance.choice([ago(seconds=5), ago(hours=1)])}
            flawed = [
                [],
                [pod(agent, each, 1)],
                [pod(agent, each, ready=False, **born)],
                [pod(agent, each, gone_by=ago(seconds=1))],
                [waiting(agent, each, **born)],
                [unscheduled(agent, each, "no room", **born)],
            ]
            if chance.random() < 0.6:
                good[each.name] = pod(agent, each, **born)
            else:
                bad += chance.choice(flawed)
        judged = verdict(
            observe(fleet, [agent], [*good.values(), *bad], revised_at=ago(minutes=chance.choice([1, 60])))
        )
        live = {each.name for each in fleet if not each.taints}
        assert (judged.health == "healthy") == (bool(live) and live <= good.keys())
        if any(each.state in BROKEN_STATES for each in judged.nodes.values()):
            assert judged.health in ("degraded", "stalled")
        healths.add(judged.health)
    assert {"healthy", "degraded"} <= healths
