from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from clusters.secrets import unseal
from dashboard.models import Channel, Report, Schedule
from dashboard.reports import archive
from tests.reports.rows import channel_to, open_finding, polled_cluster

SCHEDULE = {
    "name": "Weekdays",
    "frequency": "cron",
    "cron": "0 8 * * 1-5",
    "weekday": 1,
    "time_of_day": "08:00",
    "time_zone": "Europe/Berlin",
    "all_clusters": "on",
    "recipients": "ops@example.com",
    "enabled": "on",
}
CHANNEL = {
    "name": "Hook",
    "kind": "apprise",
    "url": "json://127.0.0.1:9/s3cr3t",
    "all_clusters": "on",
    "min_severity": "warning",
    "hold_minutes": 5,
    "recovery_minutes": 2,
    "enabled": "on",
}


@pytest.mark.parametrize(
    ("form", "listing"),
    [("/schedules/new/", "/reports/"), ("/admin/dashboard/schedule/add/", "/admin/dashboard/schedule/")],
)
def test_a_new_schedule_is_listed_with_its_next_runs(admin_client, form, listing):
    assert admin_client.post(form, SCHEDULE).status_code == 302
    page = admin_client.get(listing).text
    assert "At 08:00 on Monday through Friday" in page
    assert page.count("08:00") >= 4


@pytest.mark.parametrize(
    ("field", "value", "error"),
    [
        ("cron", "", "Give a cron expression."),
        ("cron", "* * * * * *", "Give five fields"),
        ("cron", "61 * * * *", "not a cron expression"),
        ("cron", "0 0 31 2 *", "not a cron expression"),
        ("time_zone", "../etc/passwd", "Select a valid choice"),
        ("recipients", "ops@example.com\nBcc: x", "“Bcc:” is not an email address."),
        ("recipients", " ".join(f"{n}@example.com" for n in range(51)), "at most 50"),
        ("all_clusters", "", "Choose all clusters, or at least one."),
    ],
)
def test_a_bad_schedule_is_explained_and_keeps_what_was_typed(admin_client, field, value, error):
    page = admin_client.post("/schedules/new/", SCHEDULE | {field: value}).text
    assert error in page
    assert 'value="Weekdays"' in page
    assert not Schedule.objects.exists()


def test_only_a_change_of_timing_drops_an_overdue_run(admin_client):
    admin_client.post("/schedules/new/", SCHEDULE)
    overdue = timezone.now() - timedelta(hours=1)
    Schedule.objects.update(next_run_at=overdue)
    path = f"/schedules/{Schedule.objects.get().pk}/"
    admin_client.post(path, SCHEDULE | {"name": "Renamed"})
    assert Schedule.objects.get().next_run_at == overdue
    admin_client.post(path, SCHEDULE | {"time_zone": "UTC"})
    assert Schedule.objects.get().next_run_at > timezone.now()


def test_a_preview_sends_and_keeps_nothing(incidents, viewer_client):
    schedule = Schedule.objects.create(name="Daily")
    assert "agents/log-shipper" in viewer_client.get(f"/schedules/{schedule.pk}/preview/").text
    assert not Report.objects.exists()


def test_send_now_shows_progress_then_a_report_that_outlasts_its_schedule(incidents, operator_client, tick):
    schedule = Schedule.objects.create(name="Daily")
    url = operator_client.post(f"/schedules/{schedule.pk}/send/").url
    assert "Building the report" in operator_client.get(url).text
    tick()
    schedule.delete()
    assert "agents/log-shipper" in operator_client.get(url).text
    for kind in ("csv", "html"):
        download = operator_client.get(f"{url.rstrip('/')}.{kind}")
        assert download["Content-Disposition"].startswith("attachment")
        assert "agents/log-shipper" in download.text


def test_the_admin_site_sends_now_and_sends_tests(admin_client, webhook, tick):
    schedule, channel = Schedule.objects.create(name="Daily"), channel_to(webhook.url)
    admin_client.post("/admin/dashboard/schedule/", {"action": "send_now", "_selected_action": schedule.pk})
    admin_client.post("/admin/dashboard/channel/", {"action": "test", "_selected_action": channel.pk})
    tick()
    assert Report.objects.get().requested_by == "admin"
    assert webhook.titles == ["Test of the channel “on-call”"]


def test_a_channels_url_is_kept_but_never_shown(admin_client):
    refused = admin_client.post("/channels/new/", CHANNEL | {"name": ""})
    admin_client.post("/channels/new/", CHANNEL)
    pk = Channel.objects.get().pk
    admin_client.post(f"/channels/{pk}/", CHANNEL | {"name": "Renamed", "url": ""})
    channel = Channel.objects.get(name="Renamed")
    assert unseal(channel.sealed_url).decode() == CHANNEL["url"]
    paths = ("/alerts/", f"/channels/{pk}/", f"/admin/dashboard/channel/{pk}/change/")
    for page in (refused, *map(admin_client.get, paths)):
        assert page.status_code == 200
        assert "s3cr3t" not in page.text
        assert channel.sealed_url not in page.text


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"url": ""}, "Give the service"),
        ({"url": "https://example.com/s3cr3t"}, "write jsons:// in place of https://"),
        ({"url": "json://[s3cr3t"}, "does not recognise"),
        ({"url": "pagerduty://s3cr3t"}, "does not recognise"),
        ({"kind": "email"}, "Give at least one address."),
    ],
)
def test_a_bad_channel_is_explained(admin_client, caplog, change, error):
    page = admin_client.post("/channels/new/", CHANNEL | change).text
    assert error in page
    assert "s3cr3t" not in page + caplog.text


def test_the_outcome_of_a_test_is_shown(admin_client, webhook, tick):
    webhook.status = 404
    admin_client.post(f"/channels/{channel_to(webhook.url).pk}/test/")
    assert "Sending" in admin_client.get("/alerts/").text
    tick()
    assert "The service answered with HTTP 404." in admin_client.get("/alerts/").text


def test_no_page_makes_more_queries_for_a_larger_fleet(admin_client, webhook, tick):
    def grow(number):
        cluster = polled_cluster(f"cluster-{number}")
        open_finding(cluster)
        channel_to(webhook.url, f"channel-{number}", hold_minutes=0, all_clusters=False).clusters.add(cluster)
        archive.send_now(Schedule.objects.create(name=number, recipients="a@example.com"), "admin")
        tick()

    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            assert admin_client.get(path).status_code == 200
        return len(captured)

    grow(0)
    paths = ["/reports/", "/alerts/", "/status/", "/tokens/", Report.objects.get().get_absolute_url()]
    paths.append(f"/schedules/{Schedule.objects.get().pk}/preview/")
    small = {path: queries(path) for path in paths}
    for number in range(1, 4):
        grow(number)
    assert {path: queries(path) for path in paths} == small


def test_a_deleted_schedule_leaves_its_reports_and_a_deleted_channel_nothing(admin_client):
    polled_cluster()
    schedule, channel = Schedule.objects.create(name="Daily"), channel_to("json://127.0.0.1:9/")
    report = archive.send_now(schedule, "admin")
    archive.build(report.pk)
    admin_client.post(f"/schedules/{schedule.pk}/delete/")
    admin_client.post(f"/channels/{channel.pk}/delete/")
    assert (Schedule.objects.count(), Channel.objects.count()) == (0, 0)
    assert b"Daily" in admin_client.get(f"/reports/{report.pk}/").content
