"""What a report says of a period, from observations that go through the real recorder."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.changes import workflow
from clusters.models import Cluster, Silence
from clusters.recording.recorder import record, record_failure
from dashboard.reports import formats
from dashboard.reports.contents import gather
from dashboard.reports.rendering import html_document
from tests.builders import daemonset, dead, node, nodes, observe, pods, waiting
from tests.pools.driving import pool_draft
from tests.reports.rows import open_finding, polled_cluster, resolve

GMAIL_CLIPS_AT = 102_000


@pytest.fixture
def hourly(cluster, stopwatch, settings):
    """Records an observation, then lets an hour pass."""
    settings.POLL_SECONDS = 3600

    def poll(*objects, **fields):
        record(cluster, observe(*objects, at=stopwatch.now, **fields))
        stopwatch.advance(hours=1)

    return poll


@pytest.fixture
def report(db, stopwatch):
    """The report of the time since the test began."""
    start = stopwatch.now
    return lambda: gather(Cluster.objects.all(), start, stopwatch.now, "Daily")


def section(contents, title):
    sections = [contents.urgent, *contents.before_agents, *contents.after_agents]
    return next(each for each in sections if each.title == title).entries


def test_it_opens_with_what_needs_action_worst_first(incidents, report):
    open_finding(incidents, "agents/worst", severity="critical", code="rollout-stalled")
    text = formats.as_text(report())
    assert text.split("\n\n")[1].startswith("Needs action")
    assert section(report(), "Needs action")[0].title == "agents/worst"
    assert text.index("Needs action") < text.index("Agents") < text.index("Version drift")


def test_a_calm_fleet_says_so(hourly, report):
    hourly(nodes(3), [daemonset()])
    contents = report()
    assert contents.headline == "Nothing needs action"
    assert contents.agents[0].period == (1, 1, 1)
    assert "Every cluster was observed throughout." in formats.as_text(contents)


def test_unobserved_time_is_not_healthy_and_is_listed(cluster, hourly, report, stopwatch):
    for _ in range(2):
        hourly(nodes(3), [daemonset()])
    record_failure(cluster, stopwatch.now, "refused", "The connection was refused.")
    stopwatch.advance(hours=2)
    contents = report()
    assert contents.headline == "1 finding needs action; 1 cluster unknown"
    assert "Healthy for 25% of the period, observed for 25%." in " ".join(formats.as_text(contents).split())
    (entry,) = section(contents, "Clusters that could not be polled")
    assert entry.context.startswith("Unobserved for 3 h")
    assert entry.text == "The connection was refused."


def test_it_lists_the_changes_that_ended_in_the_period(cluster, hourly, report, stopwatch):
    hourly(nodes(2), [daemonset()])
    changes = [
        workflow.propose(pool_draft(cluster, "general", set_labels=[f"team={name}"]), "first")
        for name in ("applied", "earlier", "cancelled", "proposed")
    ]
    applied, earlier, cancelled, _ = changes
    for change, at in ((applied, stopwatch.now), (earlier, stopwatch.now - timedelta(days=1))):
        change.note(status="partial", finished_at=at, applied_by="second", result="Changed 1 of 2 nodes.")
    workflow.cancel(cancelled, "first")
    contents = report()
    (entry,) = section(contents, "Pool changes")
    assert (entry.title, entry.label, entry.tone) == ("Edit pool general", "partly applied", "warn")
    assert entry.context.startswith("prod · by second")
    assert entry.url.endswith(f"/changes/{applied.pk}/")
    assert "Changed 1 of 2 nodes." in formats.as_html(contents)


def test_it_tells_what_is_new_and_what_is_resolved(hourly, report):
    fleet, agent = nodes(2), daemonset()
    hourly([*fleet, dead("old-problem")], [agent], on=fleet)
    hourly(fleet, [agent])
    hourly(fleet, [agent], [waiting(agent, fleet[0]), *pods(agent, fleet[1:])])
    contents = report()
    assert [entry.title for entry in section(contents, "New in this period")] == ["agents/agent"]
    assert [entry.title for entry in section(contents, "Resolved in this period")] == ["old-problem"]


def test_a_problem_that_came_and_went_is_listed_once(report, stopwatch):
    stopwatch.advance(hours=1)
    cluster = polled_cluster()
    for _ in range(3):
        resolve(open_finding(cluster))
    (entry,) = section(report(), "Resolved in this period")
    assert "3 times" in entry.context
    open_finding(cluster)
    assert section(report(), "Resolved in this period") == []


def test_a_silenced_finding_is_shown_but_needs_no_action(report, stopwatch):
    finding = open_finding(polled_cluster())
    until = stopwatch.now + timedelta(days=1)
    Silence.objects.create(
        cluster=finding.cluster, code=finding.code, subject=finding.subject, expires_at=until
    )
    assert report().headline == "Nothing needs action"
    assert [entry.label for entry in section(report(), "Also open")] == ["silenced"]


def test_it_tells_of_rollouts_node_changes_drift_and_deleted_agents(hourly, report, stopwatch):
    before, new = nodes(2), daemonset(version=2)
    after = [
        before[0],
        node("general-1", info={"kernel_version": "6.8.0", "boot_id": "again"}),
        node("extra"),
    ]
    hourly(before, [daemonset(), daemonset("retired")])
    revised_at = stopwatch.now
    hourly(before, [new], pods(new, before[:1]) + pods(new, before[1:], version=1), revised_at=revised_at)
    hourly(after, [new], revised_at=revised_at)
    contents = report()
    (rollout,) = section(contents, "Rollouts")
    assert (rollout.label, rollout.text) == ("completed", "agent:1 → agent:2")
    (changes,) = section(contents, "Node changes")
    assert changes.context == "1 node joined · 1 node rebooted · 1 node changed version"
    assert "6.8.0" in changes.text
    assert section(contents, "Version drift")[0].text == "Kernel: 5.15.0 (2) and 6.8.0 (1)."
    assert [entry.title for entry in section(contents, "Agents deleted")] == ["agents/retired"]


def test_a_large_broken_fleet_takes_no_more_queries_and_fits_a_mail_client(cluster, report, stopwatch):
    def measure():
        with CaptureQueriesContext(connection) as queries:
            contents = report()
        return contents, len(queries)

    def break_agents(cluster, count):
        fleet, agents = nodes(5), [daemonset(f"a-rather-long-agent-name-{number}") for number in range(count)]
        broken = [waiting(agent, fleet[0], "ErrImagePull", "x " * 250) for agent in agents]
        record(cluster, observe(fleet, agents, broken, at=stopwatch.now))

    stopwatch.advance(hours=1)
    break_agents(cluster, 1)
    _, few = measure()
    for number in range(8):
        break_agents(Cluster.objects.create(name=f"cluster-{number}", source="kubeconfig"), 10)
    contents, many = measure()
    assert many == few
    html = html_document("Daily", formats.as_html(contents.abridged()))
    assert len(html.encode()) < GMAIL_CLIPS_AT
    assert f"And {contents.urgent.total - 25} more" in html
    assert formats.as_csv(contents).count("\ndaemonset,") == 81
