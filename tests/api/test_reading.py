from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.documents import explain_daemonset
from clusters.models import Cluster, Silence
from clusters.recording.recorder import record
from dashboard.api.root import openapi_document
from dashboard.models import Schedule
from tests.builders import daemonset, dead, node, nodes, observe, pods


def names(items):
    return [item["name"] for item in items]


def test_a_script_can_follow_a_gap_from_finding_to_nodes(api, incidents, dead_node):
    (finding,) = api.items(
        "/findings", cluster="incidents", code="coverage-gap", subject="agents/log-shipper"
    )
    assert api.get(f"/findings/{finding['id']}") == finding
    (agent,) = api.items("/daemonsets", cluster="incidents", name="log-shipper")
    assert api.get(f"/daemonsets/{agent['id']}")["coverage"] == {"covered": 18, "eligible": 24, "down": 0}
    states = api.items("/node-states", daemonset_id=agent["id"], state=["uncovered", "failing"])
    assert sorted(state["node"] for state in states) == sorted(finding["nodes"])
    assert api.get(f"/nodes/{states[0]['node_id']}")["taints"][0]["effect"] == "NoSchedule"
    stored = incidents.daemonsets.get(name="log-shipper")
    assert api.get(f"/daemonsets/{agent['id']}/explain") == explain_daemonset(stored)


def test_pages_hold_each_row_once(api, incidents):
    pages = [api.get("/nodes", limit=10, offset=offset) for offset in (0, 10, 20, 30)]
    assert {page["count"] for page in pages} == {incidents.node_count}
    seen = [name for page in pages for name in names(page["items"])]
    assert sorted(seen) == sorted(incidents.nodes.values_list("name", flat=True))


def test_nodes_are_filtered(api, cluster, stopwatch):
    fleet = [node("a"), node("b", "gpu", info={"kernel_version": "6.8.0+"}), dead("c")]
    record(cluster, observe(fleet, at=stopwatch.now))
    assert (
        names(api.items("/nodes", pool="gpu")) == names(api.items("/nodes", kernel_version="6.8.0+")) == ["b"]
    )
    assert names(api.items("/nodes", ready=False)) == ["c"]


def test_findings_are_filtered_by_status_severity_and_silence(api, cluster, stopwatch):
    record(cluster, observe([node("a"), dead("b"), dead("c"), dead("d")], at=stopwatch.now))
    record(cluster, observe([node("a"), dead("b"), dead("c")], at=stopwatch.now))
    until = stopwatch.now + timedelta(hours=1)
    Silence.objects.create(cluster=cluster, code="node-down", subject="c", expires_at=until)

    def subjects(**query):
        return [finding["subject"] for finding in api.items("/findings", **query)]

    assert subjects() == subjects(severity="info") == ["b", "c"]
    assert subjects(severity="critical") == []
    assert subjects(status="resolved") == ["d"]
    assert subjects(silenced=False) == ["b"]


def test_stale_data_is_never_given_as_current(api, cluster, stopwatch):
    record(cluster, observe(nodes(1), [daemonset()], at=stopwatch.now))
    assert names(api.items("/daemonsets", health="healthy")) == ["agent"]
    stopwatch.advance(minutes=2)
    assert api.items("/daemonsets", health="healthy") == []
    assert api.items("/daemonsets", health="unknown")[0]["last_known_health"] == "healthy"
    assert names(api.items("/clusters", unknown=True)) == ["prod"]
    assert api.items("/nodes")[0]["stale"] is api.items("/node-states")[0]["stale"] is True
    assert api.items("/findings")[0]["code"] == "cluster-unreachable"


def test_history_has_snapshots_events_rollouts_and_gaps(api, cluster, stopwatch):
    start, new = stopwatch.now, daemonset(version=2)
    record(cluster, observe(nodes(1), [daemonset()], at=start))
    stopwatch.advance(minutes=1)
    rebooted = [node("general-0", info={"boot_id": "again"})]
    record(cluster, observe(rebooted, [new], pods(new, rebooted, 1), stopwatch.now, stopwatch.now))
    stopwatch.advance(minutes=3)
    agent, machine = f"/daemonsets/{cluster.daemonsets.get().pk}", f"/nodes/{cluster.nodes.get().pk}"
    assert [each["health"] for each in api.items(f"{agent}/history")] == ["progressing", "healthy"]
    assert len(api.items(f"{agent}/history", since=(start + timedelta(seconds=1)).isoformat())) == 1
    assert api.items(f"{machine}/history")[0]["nodeInfo"]["bootID"] == "again"
    assert api.items("/events", kind="reboot")[0]["node"] == "general-0"
    assert api.items("/rollouts", outcome="running")[0]["images"] == ["agent:2"]
    availability = api.get(f"{agent}/availability", since=start.isoformat())
    assert (availability["healthy"], len(availability["gaps"])) == (pytest.approx(0.25), 1)


def test_a_report_is_sent_and_fetched(operator_api, incidents, tick):
    Schedule.objects.create(name="Daily", recipients="ops@example.com")
    (schedule,) = operator_api.items("/schedules")
    report = operator_api.post(f"/schedules/{schedule['id']}/send", 202)
    assert not report["built"]
    tick()
    assert "agents/log-shipper" in operator_api.get(f"/reports/{report['id']}")["text"]
    (listed,) = operator_api.items("/reports", schedule_id=schedule["id"])
    assert "No mail server" in listed["deliveries"][0]["error"]


def test_only_a_live_cluster_can_be_polled(operator_api, cluster, incidents, stopwatch):
    operator_api.post(f"/clusters/{cluster.pk}/poll", 202)
    assert Cluster.objects.get(pk=cluster.pk).next_poll_at == stopwatch.now
    assert "dump" in operator_api.post(f"/clusters/{incidents.pk}/poll", 409)["detail"]


@pytest.mark.parametrize(
    ("path", "query", "status", "detail"),
    [
        ("/findings", {"cluster": "misspelt"}, 404, "No cluster is named"),
        ("/findings", {"severity": "high"}, 422, "'critical', 'warning' or 'info'"),
        ("/nodes", {"limit": 1001}, 422, "limit"),
        ("/nodes", {"name": "a\x00"}, 422, "name"),
        ("/events", {"since": "yesterday"}, 422, "since"),
        (f"/nodes/{10**30}", {}, 422, "id"),
        ("/nodes/1", {}, 404, "Nothing has that ID"),
        ("/nodez", {}, 404, "no such endpoint"),
    ],
)
def test_a_mistake_is_an_error_and_not_an_empty_list(api, path, query, status, detail):
    assert detail in api.get(path, status, **query)["detail"]


def test_no_list_makes_more_queries_for_more_rows(api, incidents, dead_node):
    def queries(path, limit):
        with CaptureQueriesContext(connection) as captured:
            assert len(api.items(path, limit=limit)) >= min(limit, 2)
        return len(captured)

    api.get("/")
    for path in ("/clusters", "/daemonsets", "/nodes", "/node-states", "/findings"):
        assert queries(path, 1) == queries(path, 1000), path


def test_the_reference_page_has_every_endpoint(viewer_client):
    page = viewer_client.get("/api/v1/docs").text
    assert (
        viewer_client.get("/api/v1/openapi.json").json()["paths"].keys() == openapi_document()["paths"].keys()
    )
    for path in openapi_document()["paths"]:
        assert f"<code>{path}</code>" in page
    assert '<a href="#object-Finding">page of Finding</a>' in page
    assert 'id="object-Coverage"' in page
