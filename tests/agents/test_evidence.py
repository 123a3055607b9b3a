import csv
import io
import json
from datetime import timedelta

import pytest

from clusters.history.pruning import prune
from clusters.models import Cluster, LedgerPage, Requirement, Waiver
from clusters.recording.recorder import record, rejudge
from clusters.removal import remove_cluster
from tests.agents.fleets import Host, hosts, limited_client, observation, report, run
from tests.agents.histories import History
from tests.api.fixtures import Caller
from tests.selection import seeds

pytestmark = pytest.mark.usefixtures("db", "stopwatch")


@pytest.mark.parametrize("seed", seeds(50, quick=2))
def test_it_agrees_with_a_brute_force_count(seed, stopwatch):
    history = History(seed, stopwatch)
    history.live(40)
    for since, until in history.periods(5):
        assert history.reported(since, until) == history.counted(since, until)


@pytest.fixture
def period(stopwatch, settings):
    """Three hours of polls: a node fails in the second, and is waived in the third. Then it leaves."""
    settings.POLL_SECONDS = 3600
    began = stopwatch.now
    requirement = Requirement.objects.create(name="Sensor", daemonsets=["agents/sensor"])
    broken = [*hosts(2), Host(fails="CrashLoopBackOff", pool="gpu")]
    cluster = report("prod", [*hosts(2), Host(pool="gpu")], {"team": "a"})
    stopwatch.advance(hours=1)
    report("prod", broken)
    stopwatch.advance(hours=1)
    terms = {"owner": "=platform", "reason": "No <driver>.", "expires_at": began + timedelta(days=1)}
    Waiver.objects.create(requirement=requirement, cluster=cluster, node_selector="agentpool=gpu", **terms)
    report("prod", broken)
    stopwatch.advance(hours=1)
    report("prod", hosts(2))
    stopwatch.advance(hours=1)
    return {"since": (began - timedelta(hours=1)).isoformat(), "until": stopwatch.now.isoformat()}


def evidence(period, format="json", name="Sensor"):
    said, status = run(
        "evidence", name, "--since", period["since"], "--until", period["until"], "--format", format
    )
    assert status == 0, said
    return json.loads(said) if format == "json" else said


HOURS = {"required": 14, "covered": 7, "waived": 1, "unobserved": 5, "uncovered": 1}


def test_every_format_gives_the_hours_the_gap_and_the_waiver(period, api, viewer_client):
    statement = evidence(period)
    assert statement["node_hours"] == HOURS
    assert [(gap["nodes"], gap["state"], gap["node_hours"]) for gap in statement["gaps"]] == [
        (["node-2"], "failing", 1)
    ]
    assert [part["node_hours"] for part in statement["unobserved"]] == [3, 2]
    assert api.get("/evidence", requirement="Sensor", **period) == statement

    assert "=platform: No <driver>." in evidence(period, "text")
    rows = {row["record"]: row for row in csv.DictReader(io.StringIO(evidence(period, "csv")))}
    assert (rows["total-covered"]["node_hours"], rows["waiver"]["owner"]) == ("7.0", "'=platform")
    for html in (evidence(period, "html"), viewer_client.get("/required/evidence/", period).text):
        assert "covered 50% of 14 required node-hours" in html
        assert "No &lt;driver&gt;." in html


@pytest.mark.on_postgres
def test_it_outlives_history_the_cluster_and_the_requirement(period, stopwatch):
    cluster = report("prod", hosts(2))
    before = evidence(period)["node_hours"]
    Requirement.objects.all().delete()
    rejudge(cluster)
    remove_cluster(cluster)
    stopwatch.advance(days=399)
    prune()
    assert evidence(period)["node_hours"] == before
    assert [(each["name"], each["removed"]) for each in evidence(period)["clusters"]] == [("prod", True)]
    assert Caller(limited_client("team=a").user).get("/evidence", requirement="Sensor", **period)["gaps"]
    Caller(limited_client("team=b").user).get("/evidence", 404, requirement="Sensor", **period)

    stopwatch.advance(days=2)
    prune()
    assert not LedgerPage.objects.exists()


def test_a_cluster_that_was_never_read_is_still_listed_once_the_requirement_is_gone(period):
    Cluster.objects.create(name="dark", source="kubeconfig")
    before = evidence(period)
    Requirement.objects.all().delete()
    assert [each["name"] for each in before["clusters"]] == ["dark", "prod"]
    assert evidence(period)["clusters"] == before["clusters"]


def test_a_gap_in_a_dump_is_listed_though_it_adds_no_hours(stopwatch):
    Requirement.objects.create(name="Sensor", daemonsets=["agents/sensor"])
    cluster, since = Cluster.objects.create(name="prod", source="dump"), stopwatch.now
    for fails in ("", "CrashLoopBackOff", ""):
        record(cluster, observation([Host(), Host(fails=fails)]))
        stopwatch.advance(hours=1)
    statement = evidence({"since": since.isoformat(), "until": stopwatch.now.isoformat()})
    seen_at = f"{since + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
    gaps = [(gap["nodes"], gap["since"], gap["until"]) for gap in statement["gaps"]]
    assert gaps == [(["node-1"], seen_at, seen_at)]
    assert statement["node_hours"]["unobserved"] == statement["node_hours"]["required"] == 6


def test_a_renamed_requirement_keeps_its_record(period):
    Requirement.objects.update(name="EDR")
    assert evidence(period, name="EDR")["node_hours"] == HOURS


@pytest.mark.parametrize(
    ("name", "since", "until", "cause"),
    [
        ("Sensr", "2026-01-01", "2026-02-01", "Known requirements: Sensor."),
        ("Sensor", "last quarter", "2026-02-01", "--since needs a date"),
        ("Sensor", "2026-02-01", "2026-01-01", "must begin before it ends"),
    ],
)
def test_bad_input_is_named(name, since, until, cause):
    Requirement.objects.create(name="Sensor", daemonsets=["agents/sensor"])
    said, status = run("evidence", name, "--since", since, "--until", until)
    assert (status, cause in said) == (2, True), said
