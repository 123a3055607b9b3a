from datetime import timedelta

import pytest
from django.utils import timezone

from clusters import liveness, polling
from clusters.models import Cluster
from tests.builders import NOW, later


def add(name, overdue=0, **fields):
    due_at = timezone.now() - timedelta(seconds=overdue)
    return Cluster.objects.create(name=name, **{"source": "kubeconfig", "next_poll_at": due_at} | fields)


@pytest.mark.parametrize(
    ("late_by", "failures", "next_in"), [(1, 0, 30), (12, 0, 42), (1, 1, 30), (1, 2, 60), (1, 50, 120)]
)
def test_polls_keep_their_beat_and_back_off_after_failures(late_by, failures, next_in):
    assert polling.next_due(NOW, later(seconds=late_by), failures) == later(seconds=next_in)


def test_a_due_cluster_is_queued_once_and_again_if_its_message_is_lost(db):
    due = add("due")
    add("not yet", overdue=-20)
    add("dump", source="dump")
    add("being polled", lease_until=timezone.now() + timedelta(seconds=30))
    assert [polling.take_due(), polling.take_due()] == [[due.pk], []]
    Cluster.objects.update(queued_at=timezone.now() - polling.REQUEUE_AFTER)
    assert polling.take_due() == [due.pk]


def test_a_message_gets_longer_to_be_taken_while_the_workers_are_busy(db, settings):
    settings.POLL_THREADS = 4
    for index in range(4):
        add(f"busy-{index}", lease_until=timezone.now() + timedelta(seconds=30))
    waiting = add("waiting", queued_at=timezone.now() - polling.REQUEUE_AFTER)
    assert polling.take_due() == []
    Cluster.objects.update(queued_at=timezone.now() - polling.REQUEUE_WHEN_BUSY_AFTER)
    assert polling.take_due() == [waiting.pk]


def test_failing_clusters_get_at_most_half_of_the_threads(db, settings):
    settings.POLL_THREADS = 4
    failing = [add(f"failing-{index}", overdue=9 - index, failures=1).pk for index in range(5)]
    well = [add(f"well-{index}").pk for index in range(5)]
    assert sorted(polling.take_due()) == failing[:2] + well
    assert polling.take_due() == []


def test_a_doubled_message_polls_once_and_a_request_during_a_poll_stands(cluster, monkeypatch):
    polled = []

    def poll(claimed):
        polled.append(claimed.pk)
        polling.poll_if_due(claimed.pk)
        if len(polled) == 1:
            polling.request_poll(claimed)

    monkeypatch.setattr(polling, "poll", poll)
    for _ in range(4):
        polling.poll_if_due(cluster.pk)
    assert polled == [cluster.pk] * 2


def test_polling_has_stopped_when_a_poll_is_long_overdue_and_none_is_tried(db):
    add("dump", overdue=900, source="dump")
    add("a little late", overdue=10)
    assert (liveness.backlog(), liveness.polling_stopped()) == (1, False)
    add("forgotten", overdue=70)
    assert (liveness.backlog(), liveness.polling_stopped()) == (2, True)
    add("just polled", overdue=-30, attempted_at=timezone.now())
    assert (liveness.backlog(), liveness.polling_stopped()) == (2, False)


def test_of_two_workers_that_read_a_row_only_one_holds_it(db):
    add("due")
    first, second, late = (Cluster.objects.get() for _ in range(3))
    with first.hold("next_poll_at") as is_held, second.hold("next_poll_at") as is_also_held:
        assert (is_held, is_also_held) == (True, False)
        with Cluster.objects.get().hold() as is_taken_over:
            assert not is_taken_over
        Cluster.objects.update(next_poll_at=later(days=1))
    # The lease is free again, but the poll that this one read of has been made.
    with late.hold("next_poll_at") as is_held:
        assert not is_held


def test_a_lease_that_has_expired_is_taken_over_and_its_old_holder_leaves_it_alone(db):
    add("due")
    old = Cluster.objects.get().hold()
    assert old.__enter__()
    Cluster.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    new = Cluster.objects.get()
    with new.hold() as is_held:
        old.__exit__(None, None, None)
        assert (is_held, Cluster.objects.get().lease_token) == (True, new.lease_token)
