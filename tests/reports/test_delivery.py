from datetime import timedelta

import pytest
from cryptography.fernet import Fernet

from dashboard.models import Delivery, Report, Schedule
from dashboard.reports import archive, delivery
from tests.reports.receivers import part
from tests.reports.rows import channel_to, open_finding, polled_cluster, resolve
from tests.tools import free_port


@pytest.fixture
def report(db, stopwatch):
    schedule = Schedule.objects.create(name="Daily", recipients="a@example.com, b@example.com, c@example.com")
    Schedule.objects.update(next_run_at=stopwatch.now + timedelta(days=30))
    return archive.send_now(schedule, "admin")


def statuses():
    return list(Delivery.objects.values_list("status", flat=True))


def test_a_report_is_html_and_text_with_csv_attached(incidents, report, mailbox, tick):
    tick()
    (message,) = mailbox.to("a@example.com")
    assert message["Subject"].startswith("[Everynode] Daily: ")
    assert message["To"] == "a@example.com"
    for kind in ("plain", "html"):
        assert "log-shipper" in part(message, kind)
        assert f"http://127.0.0.1:8000/reports/{report.pk}/" in part(message, kind)
    (attachment,) = message.iter_attachments()
    assert attachment.get_filename().endswith(".csv")
    assert attachment.get_content().splitlines() == Report.objects.get().csv.splitlines()


def test_a_bad_recipient_does_not_block_the_others(report, mailbox, tick, stopwatch, viewer_client):
    mailbox.refusals = {"a@example.com": "550 No such user", "b@example.com": "451 Try later"}
    tick()
    assert statuses() == ["failed", "pending", "sent"]
    page = viewer_client.get(report.get_absolute_url()).text
    assert "550 No such user" in page
    assert "Retrying" in page

    mailbox.refusals.clear()
    stopwatch.advance(minutes=1)
    tick()
    assert [message.recipients for message in mailbox.messages] == [["c@example.com"], ["b@example.com"]]


def test_it_backs_off_and_gives_up_after_a_day(report, mailbox, settings, tick, stopwatch):
    settings.EMAIL_PORT = free_port()
    waits = []
    tick()
    while (first := Delivery.objects.first()).status == "pending":
        tick()
        assert Delivery.objects.first().attempts == first.attempts
        waits.append((first.next_attempt_at - stopwatch.now).total_seconds())
        stopwatch.now = first.next_attempt_at
        tick()
    assert waits[:10] == [15, 30, 60, 120, 240, 480, 960, 1920, 3600, 3600]
    assert 22 * 3600 < sum(waits) < 25 * 3600
    assert first.error == "The mail server could not be used: Connection refused"


def test_with_no_mail_server_it_is_archived_and_the_page_says_why(report, tick, viewer_client):
    tick()
    assert Report.objects.get().is_built
    assert "No mail server is set" in viewer_client.get(report.get_absolute_url()).text


def test_trying_again_sends_only_what_was_not_sent(report, mailbox, tick, operator_client):
    mailbox.refusals = {"a@example.com": "550 Mailbox full"}
    tick()
    mailbox.refusals.clear()
    operator_client.post(f"/reports/{report.pk}/retry/")
    tick()
    assert sorted(message["To"] for message in mailbox.messages) == report.addresses


def test_a_doubled_task_sends_once(report, mailbox, tick):
    tick()
    archive.build(report.pk)
    for row in Delivery.objects.all():
        delivery.attempt(row.pk)
    assert len(mailbox.messages) == 3


def test_what_a_dead_worker_held_is_taken_over(report, mailbox, tick, stopwatch):
    archive.build(report.pk)
    Delivery.objects.update(lease_until=stopwatch.now + timedelta(seconds=45))
    tick()
    assert mailbox.messages == []
    stopwatch.advance(minutes=1)
    tick()
    assert statuses() == ["sent"] * 3


def test_a_report_that_cannot_be_built_says_so_and_is_tried_later(report, tick, stopwatch, viewer_client):
    Report.objects.update(time_zone="Lost/Zone")
    tick()
    assert "could not be built" in viewer_client.get(report.get_absolute_url()).text
    Report.objects.update(time_zone="UTC")
    stopwatch.advance(minutes=5)
    tick()
    assert Report.objects.get().is_built


def test_alerts_arrive_in_order_after_an_outage(webhook, tick, stopwatch):
    channel_to(webhook.url, hold_minutes=0, recovery_minutes=0)
    finding = open_finding(polled_cluster())
    webhook.status = 503
    tick()
    resolve(finding)
    tick()
    webhook.status = 200
    tick()
    assert webhook.accepted == []
    stopwatch.advance(minutes=1)
    tick()
    tick()
    assert [payload["status"] for payload in webhook.accepted] == ["firing", "resolved"]


def test_a_lost_key_is_explained(webhook, tick, settings):
    channel_to(webhook.url, hold_minutes=0)
    open_finding(polled_cluster())
    settings.ENCRYPTION_KEYS = [Fernet.generate_key().decode()]
    tick()
    assert "key that this server no longer has" in Delivery.objects.get().error
