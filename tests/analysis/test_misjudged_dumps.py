"""Small dumps that are easy to judge wrongly. A script wrote them, and the answers are model-labelled."""

from pathlib import Path

import pytest

from clusters.analysis.assessment import assess
from clusters.analysis.policy import Policy
from clusters.kube.dump import read_dump


def judged(name):
    return assess(read_dump([Path(__file__).with_name("faults") / f"{name}.json"]), Policy(context="prod"))


@pytest.mark.parametrize(
    ("name", "healths", "findings"),
    [
        ("steady-crash-loop", ["degraded"], [("daemonset-degraded", "critical")]),
        ("killed-every-20-minutes", ["healthy"], [("frequent-restarts", "warning")]),
        ("openshift-project", ["healthy"], []),
        ("cloud-drains", ["healthy"], []),
        ("joining-node", ["progressing", "progressing"], []),
        ("wide-stall", ["stalled"], [("rollout-stalled", "critical")]),
        ("odd-but-valid", ["waiting", "healthy"], [("awaiting-restart", "info")]),
    ],
)
def test_verdicts(name, healths, findings):
    assessment = judged(name)
    assert [each.health for each in assessment.daemonsets] == healths
    assert [(each.code, each.severity) for each in assessment.findings] == findings


def test_an_upgrade_is_to_be_paused_when_the_new_kernel_is_the_suspect():
    fixes = {each.code: each.fix for each in judged("new-kernel-is-bad").findings}
    assert fixes["pool-drift"].startswith(
        "Pause the pool's upgrade: agents/sensor fails on the new kernel 6.12"
    )


def test_two_machine_sets_of_one_deployment_are_one_pool():
    assert set(judged("cluster-api-rollout").pools.values()) == {"dc1-md-0"}
