"""With no worker running, looking writes nothing, and still shows nothing green."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from clusters.models import Finding
from clusters.recording.findings import open_unreachable_findings
from clusters.recording.recorder import record
from dashboard.models import Schedule
from tests.builders import daemonset, nodes, observe
from tests.pages.crawl import text_of


@pytest.fixture
def abandoned(cluster, stopwatch):
    record(cluster, observe(nodes(2), [daemonset()], at=stopwatch.now))
    stopwatch.advance(minutes=2)
    return cluster


def test_no_page_writes_to_a_clusters_rows(abandoned, viewer_client, api):
    schedule = Schedule.objects.create(name="Daily")
    with CaptureQueriesContext(connection) as queries:
        for path in ("/", f"/clusters/{abandoned.pk}/", "/findings/"):
            assert "The poller may have stopped" in text_of(viewer_client.get(path))
        preview = viewer_client.get(reverse("schedule_preview", args=[schedule.pk]))
        assert "The poller may have stopped" in text_of(preview)
        scraped = api.client.get("/metrics").text
        api.items("/findings")

    assert 'everynode_findings{cluster="prod",code="cluster-unreachable"' in scraped
    assert [q["sql"] for q in queries if "clusters_" in q["sql"] and not q["sql"].startswith("SELECT")] == []


def test_the_api_answers_alike_before_and_after_a_worker_records_it(abandoned, api):
    (before,) = api.items("/findings", severity="critical", subject="prod")
    assert api.items("/findings", code="coverage-gap") == api.items("/findings", status="resolved") == []
    open_unreachable_findings()

    assert api.items("/findings") == [before | {"id": Finding.objects.get().pk}]
