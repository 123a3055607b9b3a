"""Alerts for situations from public bug reports, from observation to webhook."""

import pytest

from clusters.models import Requirement
from clusters.recording.recorder import record
from tests.builders import daemonset, dead, node, nodes, observe, pod, pods, waiting
from tests.reports.rows import channel_to

AGENT = daemonset()


@pytest.fixture
def hold_for(cluster, webhook, stopwatch, tick):
    """Polls the same objects once a minute, with a channel that has the default hold time."""
    channel_to(webhook.url)
    Requirement.objects.create(name="Logs", daemonsets=["agents/agent"])

    def hold_for(minutes, fleet, running=None, agents=(AGENT,)):
        for _ in range(minutes):
            record(cluster, observe(fleet, agents, running, at=stopwatch.now))
            tick()
            stopwatch.advance(minutes=1)

    return hold_for


def test_nodes_that_reboot_in_turn_send_nothing(cluster, hold_for, webhook, stopwatch):
    """kubernetes-sigs/kubernetes-mixin#625: some pod is always unready, but never the same one for long."""
    fleet = nodes(6)
    for turn, rebooting in enumerate(fleet):
        others = fleet[:turn] + fleet[turn + 1 :]
        hold_for(2, [*others, dead(rebooting.name, since=stopwatch.now)], pods(AGENT, fleet))
        fleet[turn] = node(rebooting.name, since=stopwatch.now, info={"boot_id": f"second-{turn}"})
        hold_for(1, fleet, [*pods(AGENT, others), waiting(AGENT, fleet[turn])])
    hold_for(6, fleet)
    assert cluster.findings.filter(code="node-down").count() == 6
    assert webhook.titles == []


def test_one_long_finding_alerts_only_when_the_same_node_stays_bad(cluster, hold_for, webhook):
    fleet = nodes(5)

    def failing_on(bad):
        return [waiting(AGENT, each) if each is bad else pod(AGENT, each) for each in fleet]

    for each in fleet:
        hold_for(3, fleet, failing_on(each))
    assert cluster.findings.filter(code="daemonset-degraded").count() == 1
    assert webhook.titles == []
    hold_for(4, fleet, failing_on(fleet[-1]))
    (payload,) = webhook.accepted
    assert "general-4" in payload["message"]


def test_a_dead_node_is_one_alert_not_one_for_each_agent(hold_for, webhook):
    """kubernetes/kubernetes#139226"""
    agents = [AGENT, daemonset("sensor"), daemonset("cni")]
    running = [each for agent in agents for each in pods(agent, nodes(3))]
    hold_for(7, [*nodes(2), dead("general-2")], running, agents)
    assert webhook.titles == ["[Warning] node-down: general-2 in prod"]


def test_nodes_that_an_autoscaler_adds_and_removes_send_nothing(hold_for, webhook, stopwatch):
    """jupyter-infra/jupyter-deploy#329, kubernetes/kube-state-metrics#812"""
    fleet = nodes(2)
    for name in ("burst-0", "burst-1"):
        born = {"created_at": stopwatch.now}
        joining = node(name, ready="False", taints=["node.kubernetes.io/not-ready:NoSchedule"], **born)
        hold_for(2, [*fleet, joining], pods(AGENT, fleet))
        starting = pod(AGENT, joining, ready=False, created_at=stopwatch.now)
        hold_for(2, [*fleet, node(name, **born)], [*pods(AGENT, fleet), starting])
        leaving = node(name, taints=["ToBeDeletedByClusterAutoscaler=1:NoSchedule"], **born)
        hold_for(7, [*fleet, leaving], [*pods(AGENT, fleet), pod(AGENT, leaving)])
    assert webhook.titles == []


def test_a_gpu_plugin_with_no_gpu_node_sends_nothing(hold_for, webhook):
    """jupyter-infra/jupyter-deploy#339"""
    hold_for(
        7,
        nodes(2),
        pods(AGENT, nodes(2)),
        agents=[AGENT, daemonset("gpu-plugin", selector={"nvidia.com/gpu": "true"})],
    )
    assert webhook.titles == []
