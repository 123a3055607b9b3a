"""One cause is one message, and a resolution means what it says. From observation to webhook."""

import pytest

from clusters.kube.observation import Toleration
from clusters.models import Finding, Requirement
from clusters.recording.recorder import record, rejudge
from dashboard.models import Channel, Delivery, Notification
from tests.builders import daemonset, dead, node, nodes, observe, pod, pods, waiting
from tests.reports.rows import channel_to, open_finding, polled_cluster, resolve

AGENT = daemonset()
FLEET = nodes(3)
CRASHING = [waiting(AGENT, FLEET[0]), *pods(AGENT, FLEET[1:])]
WELL = pods(AGENT, FLEET)
DEGRADED = "daemonset-degraded: agents/agent in prod"


@pytest.fixture
def poll(cluster, webhook, stopwatch, tick):
    channel_to(webhook.url, hold_minutes=2, recovery_minutes=0, min_severity="warning")

    def poll(running, fleet=FLEET, agents=(AGENT,), minutes=1, **fields):
        for _ in range(minutes):
            record(cluster, observe(fleet, agents, running, at=stopwatch.now, **fields))
            tick()
            stopwatch.advance(minutes=1)

    return poll


def test_an_image_bump_during_an_incident_keeps_the_finding_and_its_alert(cluster, poll, webhook, stopwatch):
    poll(CRASHING, minutes=3)
    bumped, began = daemonset(version=2), stopwatch.now
    old = pods(bumped, FLEET[1:], version=1)
    poll([pod(bumped, FLEET[0], ready=False, created_at=began), *old], agents=[bumped], revised_at=began)
    assert cluster.daemonsets.get().health == "progressing"
    assert cluster.findings.get().unconfirmed_since
    poll([waiting(bumped, FLEET[0]), *old], agents=[bumped], minutes=3)
    assert cluster.findings.get().code == "rollout-stalled"
    poll(pods(bumped, FLEET), agents=[bumped])
    assert webhook.titles == [f"[Warning] {DEGRADED}", f"[Resolved] {DEGRADED}"]
    assert "Seen to be well" in webhook.accepted[1]["message"]


def test_a_silence_outlasts_a_change_from_degraded_to_stalled(cluster, poll, webhook, stopwatch):
    poll(CRASHING)
    cluster.findings.get().silence("ann", "known", stopwatch.now.replace(year=2100))
    bumped = daemonset(version=2)
    poll([waiting(bumped, FLEET[0]), *pods(bumped, FLEET[1:], version=1)], agents=[bumped], minutes=4)
    assert cluster.findings.silenced().get().code == "rollout-stalled"
    assert webhook.titles == []


def test_the_last_affected_node_going_down_resolves_nothing(poll, webhook):
    poll(CRASHING, minutes=3)
    poll(CRASHING, [dead(FLEET[0].name), *FLEET[1:]], minutes=3)
    assert webhook.titles == [f"[Warning] {DEGRADED}", "[Warning] node-down: general-0 in prod"]


def test_a_deletion_is_told_as_one(poll, webhook):
    poll(CRASHING, minutes=3)
    poll([], agents=[])
    (item,) = webhook.accepted[1]["findings"]
    assert (item["outcome"], item["message"]) == ("deleted", "The DaemonSet was deleted.")


def test_a_renamed_requirement_keeps_its_finding_silence_and_alert(cluster, poll, webhook, stopwatch):
    Requirement.objects.create(name="Logs", daemonsets=["agents/other"])
    poll(WELL, minutes=3)
    finding = cluster.findings.get()
    Requirement.objects.update(name="Logging")
    poll(WELL, minutes=3)
    finding.refresh_from_db()
    finding.silence("ann", "known", stopwatch.now.replace(year=2100))
    Requirement.objects.update(name="Log shipping")
    rejudge(cluster)
    assert list(cluster.findings.silenced().values_list("pk", "subject")) == [(finding.pk, "Log shipping")]
    assert webhook.titles == ["[Critical] required-agent-missing: Logs in prod"]


def test_a_gap_that_becomes_a_crash_is_not_called_resolved(poll, webhook):
    Requirement.objects.create(name="Logs", daemonsets=["agents/agent"])
    Channel.objects.update(codes=["required-agent-missing"])
    fleet = [node("gpu-0", "gpu", taints=["gpu=true:NoSchedule"]), *FLEET]
    poll(WELL, fleet, minutes=3)
    tolerant = daemonset(tolerations=[Toleration("gpu", "Exists")])
    poll([waiting(tolerant, fleet[0]), *WELL], fleet, [tolerant], minutes=4)
    assert len(webhook.titles) == 1
    poll(pods(tolerant, fleet), fleet, [tolerant])
    assert webhook.titles[1:] == ["[Resolved] required-agent-missing: Logs in prod"]


def test_a_channel_for_required_agents_hears_of_one_that_crashes(cluster, poll, webhook):
    Requirement.objects.create(name="Logs", daemonsets=["agents/agent"])
    Channel.objects.update(codes=["required-agent-missing"])
    poll(CRASHING, minutes=3)
    assert cluster.findings.get().requirements == ["Logs"]
    assert webhook.titles == [f"[Critical] {DEGRADED}"]


@pytest.mark.parametrize("between", [WELL, [pod(AGENT, FLEET[0]), waiting(AGENT, FLEET[1]), WELL[2]]])
def test_a_problem_that_flaps_faster_than_the_hold_time_alerts_once(poll, webhook, between):
    Channel.objects.update(hold_minutes=3, recovery_minutes=2)
    for _ in range(4):
        poll(CRASHING, minutes=2)
        poll(between)
    assert webhook.titles == [f"[Warning] {DEGRADED}"]


@pytest.fixture
def pair(db, webhook, stopwatch, tick):
    channel_to(webhook.url, hold_minutes=0, recovery_minutes=0)
    prod = polled_cluster()
    prod.source = "dump"
    prod.save()
    return open_finding(prod, "agents/one"), open_finding(prod, "agents/two")


def test_what_fired_together_resolves_together(pair, webhook, stopwatch, tick):
    tick()
    for finding in pair:
        stopwatch.advance(minutes=10)
        resolve(finding)
        tick()
    assert webhook.titles == ["[Warning] 2 findings in prod", "[Resolved] 2 findings in prod"]


def test_a_resolution_does_not_wait_for_ever(pair, webhook, stopwatch, tick):
    tick()
    resolve(pair[0])
    stopwatch.advance(minutes=31)
    tick()
    assert webhook.titles[1:] == ["[Resolved] daemonset-degraded: agents/one in prod"]


@pytest.fixture
def try_again(pair, webhook, tick, operator_client):
    """Both findings have fired in a message that was given up on."""
    tick()
    firing = Notification.objects.get()
    firing.deliveries.update(status="failed", error="Refused.")

    def try_again():
        page = operator_client.post(f"/alerts/{firing.pk}/retry/", follow=True)
        before = len(webhook.titles)
        tick()
        return page.text, webhook.titles[before:]

    return try_again


def test_trying_again_sends_what_still_holds(try_again):
    assert try_again()[1] == ["[Warning] 2 findings in prod"]


def test_trying_again_sends_no_firing_after_its_resolution(try_again, stopwatch, tick):
    Finding.objects.update(resolved_at=stopwatch.now)
    tick()
    page, sent = try_again()
    assert "is over" in page
    assert sent == []


def test_trying_again_tells_only_of_the_part_that_is_left(try_again, pair, stopwatch, tick):
    resolve(pair[0])
    stopwatch.advance(minutes=31)
    tick()
    assert try_again()[1] == ["[Warning] daemonset-degraded: agents/two in prod"]


def test_a_paused_channel_sends_nothing(try_again, webhook, tick):
    Channel.objects.update(enabled=False)
    page, sent = try_again()
    assert "paused" in page
    Delivery.objects.update(status="pending")
    tick()
    assert (sent, len(webhook.titles)) == ([], 1)


def test_a_paused_channel_is_not_said_to_be_sending(try_again, admin_client):
    Delivery.objects.update(status="pending")
    assert "until the channel is resumed" not in admin_client.get("/alerts/").text
    Channel.objects.update(enabled=False)
    page = admin_client.get("/alerts/").text
    assert "until the channel is resumed" in page
    assert "Retrying" not in page and "Sending" not in page


def test_nothing_goes_to_an_address_that_was_removed(try_again, mailbox):
    Delivery.objects.update(address="left@example.com")
    Channel.objects.update(kind="email", recipients="stayed@example.com")
    page, _ = try_again()
    assert "left@example.com is no longer a recipient" in page
    assert Delivery.objects.get().status == "dropped"
