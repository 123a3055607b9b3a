"""A taint, a new label, a new pod or a changed requirement hides a failure, and mends nothing."""

from datetime import timedelta

import pytest

from clusters.kube.observation import Container, Exit
from clusters.models import Requirement
from clusters.recording.recorder import record, rejudge
from tests.builders import NOW, daemonset, node, observe, pod, waiting

AGENT = daemonset()
LASTING = "dedicated"


def see(cluster, minute, taint="", make=waiting):
    odd, other = node("a", taints=[f"{taint}:NoSchedule"] if taint else ()), node("b")
    pods = [pod(AGENT, other), *([make(AGENT, odd)] if make else [])]
    record(cluster, observe([odd, other], [AGENT], pods, at=NOW + timedelta(minutes=minute)))
    return cluster.findings.get(code="daemonset-degraded")


@pytest.mark.parametrize("taint", ["karpenter.sh/disrupted", "node.cilium.io/agent-not-ready", LASTING])
def test_the_finding_stays_the_same_while_the_taint_comes_and_goes(cluster, taint):
    opened = see(cluster, 0)
    tainted = see(cluster, 1, taint)
    assert (tainted.resolved_at, "stranded by a taint" in tainted.note) == (None, True)
    assert (see(cluster, 2).pk, see(cluster, 3, make=pod).outcome) == (opened.pk, "recovered")


def test_it_is_withdrawn_once_a_lasting_taint_has_kept_the_pod_off(cluster):
    see(cluster, 0)
    assert see(cluster, 1, LASTING, make=None).outcome == "withdrawn"


def test_a_required_agent_s_alert_goes_on_as_its_absence(cluster):
    Requirement.objects.create(name="Agent", daemonsets=[AGENT.subject])
    see(cluster, 0)
    finding = see(cluster, 1, LASTING)
    assert (finding.outcome, finding.successor.code) == ("continued", "required-agent-missing")


def test_so_does_it_when_the_node_leaves_the_agent_s_selector(cluster):
    agent = daemonset(selector={"agentpool": "general"})
    Requirement.objects.create(name="Agent", daemonsets=[agent.subject])
    for minute, pool in enumerate(["general", "other"]):
        odd, other = node("a", pool), node("b")
        pods = [waiting(agent, odd), pod(agent, other)]
        record(cluster, observe([odd, other], [agent], pods, at=NOW + timedelta(minutes=minute)))
    assert cluster.findings.get(code="daemonset-degraded").successor.code == "required-agent-missing"


def test_a_new_pod_that_has_crashed_too_must_run_a_while(cluster):
    def stumbling(owner, on):
        container = Container(
            "main", running=True, restarts=1, last_exit=Exit(1, "Error", NOW), started_at=NOW
        )
        return pod(owner, on, uid="new", created_at=NOW, containers=(container,))

    see(cluster, 0)
    assert "has just crashed too" in see(cluster, 1, make=stumbling).note
    assert see(cluster, 3, make=stumbling).outcome == "recovered"


def test_a_requirement_that_is_pointed_at_another_agent_has_not_recovered(cluster):
    requirement = Requirement.objects.create(name="Agent", daemonsets=["agents/absent"])
    record(cluster, observe([node("a")], [AGENT], [pod(AGENT, node("a"))]))
    requirement.daemonsets = [AGENT.subject]
    requirement.save()
    rejudge(cluster)
    assert cluster.findings.get(code="required-agent-missing").outcome == "withdrawn"
