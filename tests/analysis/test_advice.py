"""Advice must be safe to follow, and severity must follow what is at stake."""

import re
import shlex

import pytest
from msgspec.structs import replace

from clusters.analysis.assessment import assess
from clusters.analysis.policy import Policy, RequiredAgent, Waiver
from clusters.kube import managers
from clusters.kube.dump import read_dump
from tests.builders import daemonset, dead, node, nodes, observe, pods, unscheduled, waiting
from tests.recording.fixtures import RECORDINGS

POLICY = Policy(context="prod eu")
FLEET = [node("gpu-0", "gpu"), *nodes(3)]


def commands(findings):
    return [shlex.split(text) for each in findings for text in re.findall("`(kubectl [^`]+)`", each.fix)]


def stalled(**fields):
    agent = daemonset(version=2, **fields)
    running = [waiting(agent, FLEET[0], "ErrImagePull"), *pods(agent, FLEET[1:], version=1)]
    [finding] = assess(observe(FLEET, [agent], running), POLICY).findings
    return finding


def test_every_command_names_the_context():
    findings = [
        finding
        for name in ("incidents", "dead-node")
        for finding in assess(read_dump([RECORDINGS / name]), POLICY).findings
    ]
    assert len(commands(findings)) >= 4
    assert all(words[words.index("--context") + 1] == "prod eu" for words in commands(findings))


def test_a_name_never_becomes_a_flag():
    found = commands(assess(observe([*nodes(2), dead("--all")]), POLICY).findings)
    assert [words[-2:] for words in found] == [["--", "--all"]] * 2


def test_an_unmanaged_agent_is_rolled_back_with_kubectl():
    assert "rollout undo" in stalled().fix


@pytest.mark.parametrize(
    "manager", [managers.ARGO_CD, managers.FLUX, managers.EKS, managers.GKE, managers.AKS, managers.OPERATOR]
)
def test_a_managed_agent_is_changed_at_its_source(manager):
    fix = stalled(managed_by=manager, managed_from="its-own-object").fix
    assert "rollout undo" not in fix
    assert manager in fix
    assert "its-own-object" in fix


def test_nobody_is_told_to_lower_requests_blindly():
    agent = daemonset()
    running = [unscheduled(agent, FLEET[0], "1 Insufficient cpu."), *pods(agent, FLEET[1:])]
    [finding] = assess(observe(FLEET, [agent], running)).findings
    assert "priority" in finding.fix
    assert "lower its requests" not in finding.fix.lower()


def test_a_bad_revision_is_no_reason_to_pause_an_upgrade():
    agent = daemonset(version=2)
    fleet = [node("new", info={"kernel_version": "6.8.0"}), *nodes(3)]
    running = [waiting(agent, fleet[0]), *pods(agent, fleet[1:], version=1)]
    fixes = {each.code: each.fix for each in assess(observe(fleet, [agent], running)).findings}
    assert fixes["pool-drift"].startswith("Finish")


@pytest.mark.parametrize(
    ("waivers", "severity", "unmet"),
    [((), "critical", ("Logs",)), (("agentpool=gpu",), "warning", ()), (("",), "warning", ())],
)
def test_a_required_agent_that_crashes_is_one_finding_and_critical_unless_waived(waivers, severity, unmet):
    agent = daemonset()
    policy = replace(
        POLICY, required=(RequiredAgent("Logs", (agent.subject,), "", tuple(map(Waiver, waivers))),)
    )
    running = [waiting(agent, FLEET[0]), *pods(agent, FLEET[1:])]
    [finding] = assess(observe(FLEET, [agent], running), policy).findings
    assert (finding.code, finding.severity, finding.requirements) == ("daemonset-degraded", severity, unmet)
