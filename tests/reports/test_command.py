import csv
import io
import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from clusters.models import Cluster, Silence
from clusters.recording.recorder import record
from tests.builders import daemonset, node, nodes, observe
from tests.reports.rows import open_finding, polled_cluster

STATUS_FIELDS = {
    *("currentNumberScheduled", "desiredNumberScheduled", "numberAvailable", "numberMisscheduled"),
    *("numberReady", "numberUnavailable", "updatedNumberScheduled", "observedGeneration"),
    *("collisionCount", "conditions"),
}
NODE_INFO_FIELDS = {
    *("architecture", "bootID", "containerRuntimeVersion", "kernelVersion", "kubeProxyVersion"),
    *("kubeletVersion", "machineID", "operatingSystem", "osImage", "systemUUID"),
}


def run(*arguments):
    """What it prints, and its exit status."""
    output = io.StringIO()
    try:
        call_command("report", *arguments, stdout=output, stderr=io.StringIO())
    except CommandError as error:
        return output.getvalue(), error.returncode
    return output.getvalue(), 0


def clusters(*arguments):
    return json.loads(run("--format=json", *arguments)[0])["clusters"]


def test_json_has_the_published_shape(incidents):
    (cluster,) = clusters()
    assert (cluster["name"], cluster["error"]) == ("incidents", None)
    assert cluster["observed_at"] == f"{incidents.observed_at:%Y-%m-%dT%H:%M:%SZ}"
    (shipper,) = [each for each in cluster["daemonsets"] if each["name"] == "log-shipper"]
    assert shipper["health"] == shipper["last_known_health"] == "healthy"
    assert shipper["coverage"] == {"covered": 18, "eligible": 24, "down": 0}
    assert set(shipper["status"]) == STATUS_FIELDS
    assert (shipper["status"]["desiredNumberScheduled"], shipper["status"]["numberUnavailable"]) == (18, 0)
    assert len(cluster["nodes"]) == incidents.node_count
    assert set(cluster["nodes"][0]["nodeInfo"]) == NODE_INFO_FIELDS
    gaps = {each["subject"]: each for each in cluster["findings"] if each["code"] == "coverage-gap"}
    assert gaps["agents/log-shipper"].keys() >= {"severity", "message", "fix"}
    assert len(gaps["agents/log-shipper"]["nodes"]) == 6


def test_a_node_with_no_pool_label_has_a_null_pool(cluster):
    record(cluster, observe([node("lone", pool=None)], at=timezone.now()))
    assert clusters()[0]["nodes"][0]["pool"] is None


def test_a_cluster_that_was_never_polled_has_empty_lists_and_fails_the_gate(cluster):
    (found,) = clusters()
    assert found["observed_at"] is None
    assert found["error"] == "The cluster has not been polled yet."
    assert found["daemonsets"] == found["nodes"] == found["findings"] == []
    assert run("--fail-on=critical")[1] == 1


def test_stale_data_is_unknown_with_no_server_running(cluster, stopwatch):
    record(cluster, observe(nodes(2), [daemonset()], at=stopwatch.now))
    assert run("--fail-on=info")[1] == 0
    stopwatch.advance(minutes=2)
    (found,) = clusters()
    agent = found["daemonsets"][0]
    assert (agent["health"], agent["last_known_health"]) == ("unknown", "healthy")
    assert [finding["code"] for finding in found["findings"]] == ["cluster-unreachable"]
    assert run("--fail-on=critical")[1] == 1


@pytest.mark.parametrize(("severity", "status"), [("info", 1), ("warning", 1), ("critical", 0)])
def test_the_gate_fails_at_its_severity_or_worse_and_still_prints(db, severity, status):
    open_finding(polled_cluster(), severity="warning")
    printed, exited = run(f"--fail-on={severity}")
    assert exited == status
    assert "agents/log-shipper" in printed


def test_a_silence_does_not_open_the_gate(db):
    finding = open_finding(polled_cluster())
    until = timezone.now() + timedelta(days=1)
    Silence.objects.create(
        cluster=finding.cluster, code=finding.code, subject=finding.subject, expires_at=until
    )
    assert run("--fail-on=warning")[1] == 1


def test_only_the_chosen_clusters_count(incidents, dead_node):
    polled_cluster("calm")
    assert [each["name"] for each in clusters("--cluster=calm", "--cluster=dead-node")] == [
        "calm",
        "dead-node",
    ]
    assert run("--cluster=calm", "--fail-on=info")[1] == 0


@pytest.mark.parametrize("argument", ["--cluster=misspelt", "--hours=0", "--hours=99999999999"])
def test_bad_input_exits_2_and_prints_no_report(incidents, argument):
    assert run(argument) == ("", 2)


@pytest.mark.parametrize("form", ["text", "json", "csv", "html"])
def test_every_format_works_with_no_clusters(db, form):
    printed, status = run(f"--format={form}")
    assert printed.strip()
    assert status == 0


def test_csv_has_a_row_for_each_cluster_finding_and_daemonset(incidents):
    rows = list(csv.DictReader(io.StringIO(run("--format=csv")[0])))
    kinds = [row["record"] for row in rows]
    assert kinds.count("cluster") == 1
    assert kinds.count("finding") == incidents.findings.count()
    assert kinds.count("daemonset") == incidents.daemonsets.count()
    (row,) = [row for row in rows if (row["record"], row["subject"]) == ("daemonset", "agents/log-shipper")]
    assert (row["covered"], row["eligible"]) == ("18", "24")


def test_text_from_a_cluster_is_no_formula_markup_or_terminal_escape(db):
    hostile = '=HYPERLINK("http://a.test")\n<img src=x>\x1b[2J'
    open_finding(polled_cluster("@prod"), "-1+1", message=hostile, fix="+cmd")
    Cluster.objects.update(error=hostile)
    cells = [cell for row in csv.reader(io.StringIO(run("--format=csv")[0])) for cell in row]
    assert "'@prod" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert "<img" not in run("--format=html")[0]
    for form in ("text", "json", "csv", "html"):
        assert "\x1b" not in run(f"--format={form}")[0], form
