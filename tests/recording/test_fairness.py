"""Slow and failing clusters share the threads, hurried polls keep to a budget, and lag is said once."""

import random
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from clusters import liveness, polling, scheduling
from clusters.models import Cluster, Finding, Heartbeat
from clusters.recording.findings import open_unreachable_findings, unrecorded_findings
from clusters.recording.recorder import record
from clusters.scheduling import Pace, admit, home_of
from dashboard.management.commands.serve import further_workers
from tests.builders import daemonset, node, observe, pod
from tests.recording.test_scheduling import add
from tests.reports.rows import channel_to


def ago(seconds):
    return timezone.now() - timedelta(seconds=seconds)


def worker_is_alive(name="one"):
    Heartbeat.objects.update_or_create(
        name=name, defaults={"seen_at": timezone.now(), "queue": f"polls-{name}"}
    )


@pytest.mark.parametrize("seed", range(20))
def test_slow_and_failing_clusters_always_leave_a_quarter_of_the_threads(seed):
    chance = random.Random(seed)
    waiting = [(pk, chance.choice(list(Pace))) for pk in range(chance.randrange(400))]
    threads = chance.choice([8, 64, 256])
    admitted = Counter(dict(waiting)[pk] for pk in admit(waiting, Counter(), threads, 1))
    # Nobody passes the first quick cluster that finds no room.
    line_ends = [*(pk for pk, pace in waiting if pace is Pace.QUICK), len(waiting)][:65][-1]
    asked = Counter(pace for _, pace in waiting[:line_ends])
    assert admitted[Pace.SLOW] <= asked[Pace.SLOW]
    assert admitted[Pace.QUICK] == min(asked[Pace.QUICK], 64)
    assert admitted[Pace.FAILING] <= threads // 2
    assert (
        min(asked[Pace.SLOW], threads // 4) <= admitted[Pace.SLOW] + admitted[Pace.FAILING] <= threads * 0.75
    )


def test_when_the_processor_is_short_slow_clusters_wait_their_turn_too():
    busy = Counter({Pace.QUICK: scheduling.QUICK_POLLS_PER_WORKER})
    assert admit([(1, Pace.SLOW), (2, Pace.QUICK), (3, Pace.SLOW), (4, Pace.FAILING)], busy, 256, 1) == [1]


def test_a_poll_that_drags_on_makes_room_for_a_quick_one(db, monkeypatch):
    monkeypatch.setattr(scheduling, "QUICK_POLLS_PER_WORKER", 1)
    add("running", queued_at=ago(1), lease_until=ago(-30), poll_seconds=1)
    waiting = add("waiting", poll_seconds=1)
    assert polling.take_due() == []
    Cluster.objects.filter(name="running").update(queued_at=ago(21))
    assert polling.take_due() == [waiting.pk]


def test_a_crowd_of_new_clusters_is_read_a_few_at_a_time_and_delays_no_other(db):
    for number in range(20):
        add(f"new-{number}", overdue=9)
    known = add("known", poll_seconds=1)
    taken = polling.take_due()
    assert (len(taken), known.pk in taken) == (scheduling.FIRST_POLLS_PER_WORKER + 1, True)


def test_a_cluster_keeps_its_worker_unless_a_new_one_takes_it():
    before = {pk: home_of(pk, ["a", "b"]) for pk in range(600)}
    after = {pk: home_of(pk, ["a", "b", "c"]) for pk in range(600)}
    assert all(after[pk] in (before[pk], "c") for pk in before)
    assert min(Counter(after.values()).values()) > 150


def test_a_lost_message_is_sent_again_to_any_worker(db):
    worker_is_alive("one"), worker_is_alive("two")
    cluster = add("due")
    assert scheduling.take_turns()[0].queue in ("polls-one", "polls-two")
    Cluster.objects.update(queued_at=ago(11))
    assert scheduling.take_turns() == [(cluster.pk, None)]


@pytest.mark.parametrize(("clusters", "most", "further"), [(199, 4, 0), (200, 4, 1), (900, 2, 1)])
def test_serve_adds_workers_as_the_fleet_grows(db, settings, monkeypatch, clusters, most, further):
    monkeypatch.setattr("django.db.connection.close", lambda: None)
    settings.POLL_WORKERS = most
    Cluster.objects.bulk_create(Cluster(name=f"c{index}", source="upload") for index in range(clusters))
    assert len(further_workers()) == further


@pytest.fixture
def interval_after_a_poll(monkeypatch):
    def interval(cluster, is_rolling):
        now, agent, machine = timezone.now(), daemonset(), node("n")
        pods = [pod(agent, machine, ready=not is_rolling, created_at=now)]
        monkeypatch.setattr(
            polling, "poll", lambda it: record(it, observe([machine], [agent], pods, now, now))
        )
        Cluster.objects.filter(pk=cluster.pk).update(next_poll_at=now)
        polling.poll_if_due(cluster.pk)
        cluster.refresh_from_db()
        return round((cluster.next_poll_at - now).total_seconds() / 5) * 5

    return interval


def test_a_rollout_is_polled_every_five_seconds_while_it_lasts(cluster, interval_after_a_poll):
    assert [interval_after_a_poll(cluster, rolling) for rolling in (False, True, False)] == [30, 5, 30]


@pytest.mark.parametrize("other", [{"is_hurried": True, "node_count": 5600, "overdue": -5}, {"overdue": 20}])
def test_no_poll_is_hurried_past_the_budget_or_while_others_wait(cluster, interval_after_a_poll, other):
    add("other", **other)
    assert interval_after_a_poll(cluster, True) == 30


@pytest.fixture
def lagging(db):
    """The workers are at work, but have not got to this cluster."""
    worker_is_alive()
    add("just polled", overdue=-30, attempted_at=ago(1), recorded_at=ago(1), observed_at=ago(1))
    return add("waiting", overdue=70, recorded_at=ago(100), observed_at=ago(100))


def test_a_cluster_that_waits_for_a_worker_is_unknown_but_not_blamed(lagging, viewer_client):
    open_unreachable_findings()
    assert lagging.is_unknown
    assert not Finding.objects.exists() and not unrecorded_findings(Cluster.objects.all())
    assert viewer_client.get("/").text.count("Everynode is behind") == 1
    Heartbeat.objects.bulk_create(Heartbeat(name=name, seen_at=ago(0)) for name in ("beat", "ticks"))
    status = viewer_client.get("/status/").text
    assert (status.count("Everynode is behind"), "cannot keep up" in status) == (1, True)


def test_poll_now_keeps_a_waiting_cluster_in_its_place_and_unblamed(lagging, operator_client):
    operator_client.post(f"/clusters/{lagging.pk}/poll/")
    open_unreachable_findings()
    assert Cluster.objects.get(pk=lagging.pk).next_poll_at == lagging.next_poll_at
    assert not Finding.objects.exists()


def test_a_cluster_at_the_end_of_a_long_line_is_not_blamed(lagging):
    add("given new credentials", overdue=1, recorded_at=ago(100), observed_at=ago(100))
    open_unreachable_findings()
    assert not Finding.objects.exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda waiting: waiting.update(error="Connection refused."),
        lambda waiting: waiting.update(queued_at=ago(70), lease_until=ago(-30)),
        lambda waiting: waiting.update(source="push"),
        lambda _: Heartbeat.objects.update(seen_at=ago(60)),
        lambda _: Cluster.objects.update(attempted_at=ago(100)),
    ],
    ids=["its poll failed", "its own poll drags on", "pushed", "no worker is alive", "nothing is polled"],
)
def test_any_other_stale_cluster_still_gets_its_finding(lagging, change):
    change(Cluster.objects.filter(pk=lagging.pk))
    open_unreachable_findings()
    assert [row.subject for row in Finding.objects.all()] == ["waiting"]
    assert liveness.condition() != "behind"


def test_a_poll_that_drags_on_while_others_wait_is_not_blamed_either(lagging):
    add("dragging", overdue=70, recorded_at=ago(100), queued_at=ago(70), lease_until=ago(-30))
    open_unreachable_findings()
    assert not Finding.objects.exists()


def test_a_channel_hears_once_that_everynode_is_behind(stopwatch, lagging, webhook, tick):
    channel_to(webhook.url, hold_minutes=2, recovery_minutes=2)

    def pass_minutes(minutes, polled):
        for _ in range(minutes):
            stopwatch.advance(minutes=1)
            worker_is_alive()
            polled.update(attempted_at=ago(0), recorded_at=ago(0), next_poll_at=ago(-30))
            tick()

    pass_minutes(6, Cluster.objects.exclude(pk=lagging.pk))
    assert webhook.titles == ["[Warning] polling-behind: Everynode"]
    pass_minutes(4, Cluster.objects.all())
    assert webhook.titles[1:] == ["[Resolved] polling-behind: Everynode"]
