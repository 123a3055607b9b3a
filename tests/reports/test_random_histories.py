"""Whatever happens to a cluster, a resolution is sent only for what was seen well, or is gone."""

from collections import Counter
from datetime import timedelta

import pytest

from clusters.models import Finding, Requirement
from clusters.recording.recorder import record
from dashboard.models import Channel, Notification
from dashboard.reports.alerts import routing
from tests.recording.histories import History
from tests.selection import seeds

STEPS = 120
JOINING = timedelta(minutes=5)
HEALTH_CODES = ("daemonset-degraded", "rollout-stalled")


def is_ready(node):
    return node.conditions[0].status == "True"


def check_recovery(finding, seen):
    """From the objects alone, so that a mistake in the analysis cannot agree with itself."""
    assert "nodes" not in seen.missing or not finding.nodes
    nodes = {node.name: node for node in seen.nodes if node.name in finding.nodes}
    if finding.code == "node-down":
        assert is_ready(nodes[finding.subject])
    if finding.code in (*HEALTH_CODES, "required-agent-missing"):
        subject = "agents/sensor" if finding.subject_kind == "requirement" else finding.subject
        [agent] = [each for each in seen.daemonsets if each.subject == subject]
        serving = {pod.node_name for pod in seen.pods if pod.owner_uid == agent.uid and pod.ready}
        # A rollout that has gone around a dead node is over, once it is seen to work on the others.
        witnesses = seen.nodes if finding.code == "rollout-stalled" else nodes.values()
        alive = {
            node.name for node in witnesses if is_ready(node) or seen.cluster_time - node.created_at < JOINING
        }
        assert not finding.nodes or alive & serving


def check_deletion(finding, seen):
    nodes_are_gone = "nodes" not in seen.missing and not {node.name for node in seen.nodes} & set(
        finding.nodes
    )
    if finding.subject_kind == "pool" or (finding.nodes and nodes_are_gone):
        assert "nodes" not in seen.missing
    else:
        assert "daemonsets" not in seen.missing
        assert finding.subject not in [each.subject for each in seen.daemonsets]


@pytest.mark.parametrize("seed", seeds(30))
def test_no_resolution_is_sent_unless_the_subject_was_seen_well_or_deleted(cluster, stopwatch, seed):
    channel = Channel.objects.create(name="all", hold_minutes=0, recovery_minutes=0, min_severity="info")
    Requirement.objects.create(name="Sensor", daemonsets=["agents/sensor"])
    history, ended_by = History(seed), {}
    for step in range(STEPS):
        seen = history.step()
        stopwatch.now = seen.observed_at
        if step % 25 == 24:
            Requirement.objects.update(name=f"Sensor {step}")
        record(cluster, seen)
        for pk in Finding.objects.exclude(resolved_at=None).values_list("pk", flat=True):
            ended_by.setdefault(pk, seen)
        routing.evaluate(channel.pk)

    outcomes = Counter()
    for message in Notification.objects.filter(kind="resolved"):
        for item in message.items:
            finding = Finding.objects.get(pk=item["url"].split("/")[-2])
            outcomes[item["outcome"]] += 1
            if item["outcome"] == "recovered":
                check_recovery(finding, ended_by[finding.pk])
            elif item["outcome"] == "deleted":
                check_deletion(finding, ended_by[finding.pk])
                assert "deleted" in item["message"]
            else:
                assert item["outcome"] == "withdrawn"
                assert "no longer" in item["message"]
                assert "requirement was deleted" not in item["message"]
    assert outcomes["recovered"]
