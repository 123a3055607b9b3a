"""A taint on a failing node mends nothing."""

from datetime import timedelta

import pytest

from clusters.models import Requirement
from clusters.recording.recorder import record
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
