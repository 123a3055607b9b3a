from datetime import timedelta

import pytest
from msgspec.structs import replace

from clusters.kube.dump import read_dump
from clusters.models import Cluster, Silence
from clusters.recording.recorder import record
from dashboard.models import Alert, Channel, Notification
from tests.causes.dumping import Container, Incident, write
from tests.reports.rows import channel_to, open_finding, polled_cluster, resolve

FIRING = "[Warning] daemonset-degraded: agents/log-shipper in prod"
RESOLVED = "[Resolved] daemonset-degraded: agents/log-shipper in prod"


@pytest.fixture
def prod(db, stopwatch):
    return polled_cluster()


@pytest.fixture
def channel(db, webhook):
    return channel_to(webhook.url, hold_minutes=5, recovery_minutes=2)


@pytest.fixture
def wait(stopwatch, tick):
    """Lets minutes pass, in each of which every cluster without an error is polled."""

    def wait(minutes):
        for _ in range(minutes):
            stopwatch.advance(minutes=1)
            Cluster.objects.filter(error="").update(observed_at=stopwatch.now, recorded_at=stopwatch.now)
            tick()

    return wait


def test_it_alerts_once_after_the_hold_time_and_once_on_recovery(prod, channel, webhook, wait):
    finding = open_finding(prod)
    wait(4)
    assert webhook.titles == []
    wait(4)
    assert webhook.titles == [FIRING]
    assert f"/findings/{finding.pk}/" in webhook.accepted[0]["message"]
    assert webhook.accepted[0]["findings"][0]["fix"] == "Read its log."

    resolve(finding)
    wait(1)
    assert webhook.titles == [FIRING]
    wait(3)
    assert webhook.titles == [FIRING, RESOLVED]
    assert [payload["status"] for payload in webhook.accepted] == ["firing", "resolved"]


def test_an_alert_carries_the_cause_with_its_secrets_masked(prod, channel, webhook, wait, tmp_path):
    log = "FATAL login refused for postgres://app:hunter2@db/logs\n"
    write(Incident("", "", (), 3, 1, [Container(ill=log, well="INFO ready\n", exit=1)]), tmp_path)
    record(prod, replace(read_dump([tmp_path]), observed_at=prod.observed_at + timedelta(seconds=1)))
    wait(8)

    sentence = "On node-0 it exits with “login refused for postgres://***@db/logs”."
    [alert] = webhook.accepted
    assert [each["message"] for each in alert["findings"]] == [sentence]
    assert "login refused for postgres" in alert["message"]
    assert "hunter2" not in str(alert)


def test_a_finding_shorter_than_the_hold_time_sends_nothing(prod, channel, webhook, wait):
    finding = open_finding(prod)
    wait(4)
    resolve(finding)
    wait(5)
    assert not Notification.objects.exists()


def test_findings_that_open_together_share_a_message(prod, channel, webhook, stopwatch, wait):
    open_finding(prod)
    late = stopwatch.now + timedelta(seconds=40)
    open_finding(polled_cluster("staging"), severity="critical", persisting_since=late)
    wait(8)
    assert webhook.titles == ["[Critical] 2 findings in staging and prod"]


def test_a_steady_stream_of_findings_does_not_hold_back_the_first(prod, channel, webhook, wait):
    for number in range(7):
        open_finding(prod, f"agents/agent-{number}")
        wait(1)
    assert "agents/agent-0" in webhook.accepted[0]["message"]


def test_a_mass_failure_is_one_short_message(prod, channel, webhook, wait):
    for number in range(120):
        open_finding(prod, f"node-{number}", code="node-down", subject_kind="node")
    wait(6)
    (payload,) = webhook.accepted
    assert payload["title"] == "[Warning] 120 findings in prod"
    assert len(payload["title"] + payload["message"]) < 2000
    shown = payload["message"].count("node-down:")
    assert f"And {120 - shown} more" in payload["message"]


def test_it_routes_by_cluster_severity_and_code(prod, webhook, wait):
    staging = polled_cluster("staging")
    channel_to(webhook.url, "by cluster", all_clusters=False).clusters.add(staging)
    channel_to(webhook.url, "by severity", min_severity="critical")
    channel_to(webhook.url, "by code", min_severity="info", codes=["pool-drift"])
    channel_to(webhook.url, "paused", enabled=False)
    open_finding(staging, "a/in-staging")
    open_finding(prod, "a/critical", severity="critical")
    open_finding(prod, "gpu", code="pool-drift", severity="info")
    wait(6)
    assert sorted(Alert.objects.values_list("notification__channel__name", "subject")) == [
        ("by cluster", "a/in-staging"),
        ("by code", "gpu"),
        ("by severity", "a/critical"),
    ]


def test_deleting_the_only_chosen_cluster_does_not_widen_a_channel(prod, webhook, wait):
    staging = polled_cluster("staging")
    channel_to(webhook.url, all_clusters=False).clusters.add(staging)
    staging.delete()
    open_finding(prod)
    wait(6)
    assert webhook.titles == []


def test_a_silence_holds_until_it_expires(prod, channel, webhook, stopwatch, wait):
    finding = open_finding(prod)
    until = stopwatch.now + timedelta(minutes=10)
    Silence.objects.create(cluster=prod, code=finding.code, subject=finding.subject, expires_at=until)
    wait(9)
    assert webhook.titles == []
    wait(2)
    assert webhook.titles == [FIRING]


def test_silencing_a_finding_does_not_resolve_its_alert(prod, channel, webhook, stopwatch, wait):
    finding = open_finding(prod)
    wait(6)
    until = stopwatch.now + timedelta(days=1)
    Silence.objects.create(cluster=prod, code=finding.code, subject=finding.subject, expires_at=until)
    wait(5)
    assert webhook.titles == [FIRING]


def test_it_alerts_again_when_a_finding_gets_worse_but_not_better(prod, channel, webhook, wait):
    finding = open_finding(prod)
    for severity in ("warning", "critical", "warning", "critical"):
        finding.severity = severity
        finding.save()
        wait(6)
    assert webhook.titles == [FIRING, FIRING.replace("Warning", "Critical")]


def test_a_flapping_finding_is_one_alert_until_it_stays_away(prod, webhook, wait):
    channel_to(webhook.url, hold_minutes=0, recovery_minutes=2)
    for _ in range(8):
        finding = open_finding(prod)
        wait(1)
        resolve(finding)
        wait(3)
    assert webhook.titles == [FIRING, RESOLVED, FIRING, RESOLVED, FIRING]
    wait(28)
    assert webhook.titles[5:] == [RESOLVED]


def test_an_unreachable_cluster_is_one_alert_and_resolves_nothing(prod, channel, webhook, wait):
    open_finding(prod)
    wait(6)
    open_finding(prod, "agents/seen-only-briefly")
    Cluster.objects.update(error="The connection was refused.")
    wait(20)
    assert webhook.titles == [FIRING, "[Critical] cluster-unreachable: prod"]
    assert "The connection was refused." in webhook.accepted[1]["message"]


def test_a_dead_poller_is_one_alert_for_the_whole_fleet(prod, channel, webhook, stopwatch, tick):
    polled_cluster("staging")
    for _ in range(10):
        stopwatch.advance(minutes=1)
        tick()
    assert webhook.titles == ["[Critical] 2 findings in prod and staging"]


def test_coming_back_from_downtime_alerts_nobody_before_the_first_poll(prod, channel, stopwatch, tick, wait):
    wait(2)
    stopwatch.advance(hours=1)
    tick()
    assert prod.findings.open().get().code == "cluster-unreachable"
    assert not Notification.objects.exists()


def test_a_channel_that_one_worker_holds_is_left_alone_by_another(prod, channel, webhook, stopwatch, wait):
    open_finding(prod)
    Channel.objects.update(lease_until=stopwatch.now + timedelta(minutes=7))
    wait(6)
    assert webhook.titles == []
    wait(2)
    assert webhook.titles == [FIRING]
