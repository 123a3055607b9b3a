import re

import pytest

from clusters.models import Cluster, Finding
from clusters.recording.rejudging import rejudge_requested
from dashboard.models import Notification
from dashboard.roles import Role
from tests.agents.fleets import NEW_KERNEL, Host, bad_rollout, hosts, limited_client, report
from tests.reports.rows import channel_to

pytestmark = pytest.mark.usefixtures("db", "stopwatch")
BROKEN = [Host(fails="CrashLoopBackOff"), *hosts(3)]
HOLD = {"reason": "Rolling back.", "until": 24}


def break_in(*names, **fields):
    for name in names:
        report(name, BROKEN, namespace=f"in-{name}", **fields)


@pytest.fixture
def wait(stopwatch, tick):
    def wait(minutes):
        for _ in range(minutes):
            stopwatch.advance(minutes=1)
            Cluster.objects.update(observed_at=stopwatch.now, recorded_at=stopwatch.now)
            tick()

    return wait


def test_one_cause_is_one_row_and_the_findings_stay(viewer_client, api):
    break_in("a", "b", "c")
    report("other", [Host(fails="ImagePullBackOff"), *hosts(3)])

    page = viewer_client.get("/").text
    assert re.findall(r'<li id="(incident|finding)-', page) == ["incident", "finding"]
    assert "sensor fails in 3 clusters" in page
    assert "All findings (4)" in page
    assert len(api.items("/findings")) == 4
    (incident,) = api.items("/incidents")
    assert incident["clusters"] == ["a", "b", "c"]
    assert (
        f"/incidents/{incident['id']}/" in viewer_client.get(f"/findings/{incident['finding_ids'][0]}/").text
    )


def test_one_alert_names_the_clusters_says_when_it_spreads_and_resolves_once(webhook, wait):
    channel_to(webhook.url, hold_minutes=0, recovery_minutes=0)
    break_in("a", "b", "c")
    wait(1)
    assert webhook.titles == ["[Warning] sensor fails in 3 clusters"]
    assert "3 nodes in a, b and c" in webhook.accepted[0]["message"]

    break_in("d")
    wait(2)
    break_in("e")
    wait(6)
    assert webhook.titles[1:] == ["[Warning, spreading] sensor fails in 5 clusters"]
    assert "It has spread to d and e." in webhook.accepted[1]["message"]

    for name in "abcde":
        report(name, hosts(4), namespace=f"in-{name}")
        wait(1)
    assert webhook.titles[2:] == ["[Resolved] sensor in 5 clusters"]


def test_a_pair_adds_a_row_and_an_alert_only_where_it_has_yet_to_strike(viewer_client, webhook, wait):
    channel_to(webhook.url, hold_minutes=0)
    bad_rollout(6)
    report("next", [Host("2.1"), *hosts(2, "2.0", NEW_KERNEL)])
    rejudge_requested()
    assert Finding.objects.open().filter(code="bad-pair-ahead").count() == 7
    wait(1)

    (message,) = webhook.accepted
    assert "sensor fails in 6 clusters" in message["message"]
    assert [each["cluster"] for each in message["findings"] if each["code"] == "bad-pair-ahead"] == ["next"]
    rows = viewer_client.get("/").context["findings"]
    assert [row.cluster.name for row in rows if getattr(row, "code", "") == "bad-pair-ahead"] == ["next"]


def test_a_spread_updates_the_same_pagerduty_incident(chat_service, wait):
    channel_to("pagerduty://key@token", hold_minutes=0)
    break_in("a")
    wait(1)
    break_in("b")
    wait(1)
    assert [each["event_action"] for each in chat_service.accepted] == ["trigger", "trigger"]
    assert len({each["dedup_key"] for each in chat_service.accepted}) == 1


@pytest.mark.on_postgres
def test_one_silence_covers_the_clusters_that_it_spreads_to(operator_client, api, webhook, wait):
    channel_to(webhook.url, hold_minutes=0)
    break_in("a", "b")
    page = f"/incidents/{api.items('/incidents')[0]['id']}/"
    operator_client.post(f"{page}silence/", HOLD)
    operator_client.post(f"{page}acknowledge/", HOLD)
    break_in("c")
    wait(2)
    assert not Notification.objects.exists()
    assert [row.is_acknowledged for row in Finding.objects.silenced()] == [True] * 3
    assert "3 of 3 silenced" in operator_client.get(page).text

    operator_client.post(f"{page}unsilence/")
    break_in("d")
    assert not Finding.objects.silenced().exists()


def test_a_limited_operator_silences_only_their_own_clusters(api):
    break_in("mine", labels={"team": "a"})
    break_in("theirs")
    client = limited_client("team=a", Role.OPERATOR)
    page = f"/incidents/{api.items('/incidents')[0]['id']}/"
    client.post(f"{page}silence/", HOLD)
    break_in("mine-too", labels={"team": "a"})
    break_in("theirs-too")

    assert {row.cluster.name for row in Finding.objects.silenced()} == {"mine", "mine-too"}
    assert "theirs" not in client.get(page).text
    assert limited_client("team=b").get(page).status_code == 404
