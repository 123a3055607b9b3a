"""The recorded clusters' answers are model-labelled, from how each incident was set up."""

import json
from collections import Counter
from io import StringIO

import pytest
from django.core.management import CommandError, call_command


def explain(*args):
    out = StringIO()
    call_command("explain", *args, stdout=out)
    return out.getvalue()


def explained(cluster):
    document = json.loads(explain(cluster.name, "--format", "json"))
    return {each["name"]: each for each in document["daemonsets"]}


def in_state(document, state):
    return {node["name"]: node for node in document["nodes"] if node["state"] == state}


def findings(cluster):
    return {(each.code, each.subject): each for each in cluster.findings.open()}


def test_incidents_get_their_healths_and_states(incidents):
    found = {
        name: (each["health"], dict(Counter(node["state"] for node in each["nodes"])))
        for name, each in explained(incidents).items()
    }
    assert found == {
        "net-proxy": ("healthy", {"ready": 24, "excluded": 2}),
        "log-shipper": ("healthy", {"ready": 17, "uncovered": 6, "stranded": 1, "excluded": 2}),
        "runtime-security": ("degraded", {"ready": 19, "failing": 5, "excluded": 2}),
        "node-metrics": ("degraded", {"ready": 23, "pending": 1, "excluded": 2}),
        "sandbox-probe": ("degraded", {"ready": 2, "pending": 22, "excluded": 2}),
        "host-audit": ("degraded", {"missing": 24, "excluded": 2}),
        "dns-cache": ("stalled", {"outdated": 23, "failing": 1, "excluded": 2}),
        "storage-driver": ("waiting", {"outdated": 24, "excluded": 2}),
        "gpu-plugin": ("idle", {"excluded": 26}),
        "edge-sync": ("healthy", {"ready": 2, "stranded": 1, "excluded": 23}),
    }


def test_incidents_name_their_causes(incidents):
    agents = explained(incidents)
    uncovered = in_state(agents["log-shipper"], "uncovered")
    assert "CriticalAddonsOnly" in uncovered["aks-system-0"]["detail"]
    assert "gpu" in uncovered["aks-gpu-0"]["detail"]
    assert list(in_state(agents["log-shipper"], "stranded")) == ["aks-edge-2"]
    assert "18 desired where there are 17" in agents["log-shipper"]["notes"][0]
    assert agents["runtime-security"]["suspects"] == [
        {
            "attribute": "kernelVersion",
            "value": "6.8.0-1034-azure",
            "failing_with": 5,
            "total_with": 5,
            "failing_without": 0,
            "total_without": 19,
        }
    ]
    assert in_state(agents["node-metrics"], "pending")["aks-tiny-0"]["detail"] == (
        "The node has no room for the pod: Insufficient cpu."
    )
    assert all(
        "RuntimeClass kata" in n["detail"] for n in in_state(agents["sandbox-probe"], "pending").values()
    )
    assert all("hostPID" in n["detail"] for n in in_state(agents["host-audit"], "missing").values())
    assert agents["dns-cache"]["blocking_nodes"] == list(in_state(agents["dns-cache"], "failing"))
    assert "cannot pull" in agents["dns-cache"]["summary"]


def test_incidents_raise_exactly_their_findings(incidents):
    found = findings(incidents)
    assert {(code, subject.rpartition("/")[2]): each.severity for (code, subject), each in found.items()} == {
        ("coverage-gap", "log-shipper"): "warning",
        ("stranded-pods", "log-shipper"): "warning",
        ("stranded-pods", "edge-sync"): "warning",
        ("daemonset-degraded", "runtime-security"): "warning",
        ("daemonset-degraded", "node-metrics"): "warning",
        ("daemonset-degraded", "sandbox-probe"): "critical",
        ("daemonset-degraded", "host-audit"): "critical",
        ("rollout-stalled", "dns-cache"): "warning",
        ("awaiting-restart", "storage-driver"): "info",
        ("runs-nowhere", "gpu-plugin"): "warning",
        ("version-skew", "tiny"): "warning",
        ("duplicate-machine-id", "incidents"): "info",
        ("pool-drift", "general"): "info",
        ("pool-drift", "batch"): "info",
    }
    near_miss = next(each for (code, _), each in found.items() if code == "runs-nowhere")
    assert "accelerator=nvida, and 3 nodes have accelerator=nvidia" in near_miss.message


def test_a_dead_node_blocks_only_the_rollout_that_cannot_surge(dead_node):
    agents = explained(dead_node)
    assert {name: each["health"] for name, each in agents.items()} == {
        "log-shipper": "stalled",
        "net-proxy": "healthy",
        "surging-agent": "healthy",
    }
    assert agents["log-shipper"]["blocking_nodes"] == ["aks-general-4"]
    assert list(in_state(agents["net-proxy"], "node_down")) == ["aks-general-4"]
    assert sorted(code for code, _ in findings(dead_node)) == ["node-down", "rollout-stalled"]


def test_explain_as_text_lists_every_node_under_its_reason(dead_node):
    text = explain("dead-node", dead_node.daemonsets.get(name="log-shipper").subject)
    assert "log-shipper: stalled" in text
    assert "node_down (NodeUnreachable)" in text
    assert all(f"    aks-general-{index}\n" in text for index in range(5))


@pytest.mark.parametrize(("args", "said"), [(["nowhere"], "dead-node"), (["dead-node", "typo"], "net-proxy")])
def test_explain_names_what_exists_when_given_what_does_not(dead_node, args, said):
    with pytest.raises(CommandError, match=said) as raised:
        explain(*args)
    assert raised.value.returncode == 2
