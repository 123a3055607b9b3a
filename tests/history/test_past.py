import random
from datetime import timedelta

import pytest

from clusters.history import pruning
from clusters.history.availability import availability
from clusters.history.compare import compare
from clusters.history.series import BUCKETS, Point, series
from clusters.history.snapshots import UnixTime
from clusters.history.spans import gaps
from clusters.models import Cluster, DaemonSetSnapshot, NodeSnapshot, NodeState, PastNodeState
from clusters.recording.recorder import record, record_failure
from tests.builders import NOW, ago, daemonset, dead, later, node, nodes, observe, pod, waiting

AGENT, FLEET = daemonset(), nodes(4)


@pytest.fixture
def imported(db):
    return Cluster.objects.create(name="imported", source=Cluster.Source.DUMP)


def seen(cluster, minute, failing=0, fleet=FLEET):
    running = [(waiting if index < failing else pod)(AGENT, each) for index, each in enumerate(fleet)]
    record(cluster, observe(fleet, [AGENT], running, at=later(minutes=minute)))


@pytest.fixture
def interrupted(imported):
    """Well for a minute, half failing for one, unobserved for six, then well for two."""
    for minute, failing in ((0, 0), (1, 2), (2, 0), (8, 0), (9, 0), (10, 0)):
        seen(imported, minute, failing)
    return imported


def test_unobserved_time_is_a_gap_and_never_a_flat_line(interrupted):
    assert gaps(interrupted, ago(minutes=1), later(minutes=10)) == [
        (ago(minutes=1), NOW),
        (later(minutes=2), later(minutes=8)),
    ]
    assert series(interrupted.daemonsets.get(), later(seconds=30), later(minutes=10)) == [
        Point(later(seconds=30), 4, 4, 4),
        Point(later(minutes=1), 4, 4, 2),
        Point(later(minutes=2), 4, 4, 4),
        Point(later(minutes=2, seconds=1)),
        Point(later(minutes=8), 4, 4, 4),
        Point(later(minutes=10), 4, 4, 4),
    ]


def test_unobserved_time_never_counts_as_healthy(interrupted):
    shares = availability(interrupted.daemonsets.get(), NOW, later(minutes=10))
    assert shares == pytest.approx((0.4, 0.3, 14 / 16), abs=1e-12)
    assert availability(interrupted.daemonsets.get(), later(minutes=3), later(minutes=7)) == (0, 0, None)


def test_the_database_reads_a_moment_to_the_microsecond(cluster):
    seen(cluster, 0)
    chance = random.Random(1)
    for fraction in (0, 999_600, *chance.sample(range(10**6), 20)):
        at = later(seconds=chance.randrange(10**8), microseconds=fraction)
        DaemonSetSnapshot.objects.update(at=at)
        read = DaemonSetSnapshot.objects.values_list(UnixTime("at"), flat=True).get()
        assert read == pytest.approx(at.timestamp(), abs=1e-6)


def test_one_failed_poll_makes_a_gap(cluster):
    seen(cluster, 0)
    record_failure(cluster, later(seconds=30), "timeout", "No answer.")
    seen(cluster, 1)
    assert gaps(cluster, NOW, later(minutes=1)) == [(NOW, later(minutes=1))]


def test_a_long_series_is_thinned_but_keeps_its_one_dip(imported):
    seen(imported, 0)
    row, minutes = imported.daemonsets.get(), 5000
    imported.spans.update(ended_at=later(minutes=minutes))
    DaemonSetSnapshot.objects.bulk_create(
        DaemonSetSnapshot(daemonset=row, at=later(minutes=n), desired=n, available=n - 9 * (n == 777))
        for n in range(1, minutes)
    )
    points = series(row, NOW, later(minutes=minutes))
    assert len(points) <= 2 * BUCKETS + 4
    assert [point.at for point in points if point.available < point.desired] == [later(minutes=777)]


def test_two_moments_are_compared_by_their_net_difference(imported):
    flapping = node("flaps", labels={"a": "b"})
    seen(imported, 0, fleet=[node("upgraded"), node("flaps"), node("leaves")])
    seen(imported, 1, fleet=[node("upgraded"), flapping, node("visits")])
    upgraded = node("upgraded", info={"kubelet_version": "v1.34.4"})
    seen(imported, 2, failing=1, fleet=[upgraded, node("flaps"), dead("joins")])
    seen(imported, 9, fleet=[])

    found = compare(imported, later(seconds=10), later(minutes=2))
    assert [each.name for each in found.joined.shown + found.left.shown] == ["joins", "leaves"]
    assert [(each.node.name, each.changes) for each in found.changed.shown] == [
        ("upgraded", ["Changed kubelet from v1.34.3 to v1.34.4."])
    ]
    assert [
        (each.node.name, each.before and each.before.state, each.after.state) for each in found.states.shown
    ] == [
        ("upgraded", "ready", "failing"),
        ("joins", None, "node_down"),
    ]
    assert [(each.before.judged_health, each.after.judged_health) for each in found.daemonsets] == [
        ("healthy", "degraded")
    ]
    assert [each.code for each in found.opened.shown] == ["daemonset-degraded", "node-down", "pool-drift"]
    assert (found.before_observed, found.after_observed) == (True, True)
    assert not compare(imported, NOW, later(minutes=5)).after_observed


def rebuilt(moment):
    past = PastNodeState.objects.filter(since__lte=moment, until__gt=moment)
    current = NodeState.objects.filter(since__lte=moment)
    return sorted(pair for rows in (past, current) for pair in rows.values_list("node__uid", "state"))


@pytest.mark.parametrize("seed", range(3))
def test_every_moment_can_be_rebuilt_and_pruning_keeps_the_oldest_retained_one(
    imported, settings, monkeypatch, seed
):
    chance, truth = random.Random(seed), {}
    settings.POLL_SECONDS, settings.RETENTION_DAYS = 86_400, 10
    monkeypatch.setattr(pruning, "BATCH_SIZE", 7)
    for day in range(25):
        names = ["steady", *(f"n{index}" for index in range(day // 3, day // 3 + 4))]
        fleet = [
            node(name, info={"boot_id": str(name != "steady" and chance.randrange(2))}) for name in names
        ]
        seen(imported, day * 1440, chance.randrange(3), chance.sample(fleet, len(fleet)))
        truth[day] = sorted(NodeState.objects.values_list("node__uid", "state"))
    assert {day: rebuilt(later(days=day, hours=1)) for day in truth} == truth

    cutoff, end = later(days=14), later(days=24)
    row, snapshots = imported.daemonsets.get(), NodeSnapshot.objects.count()

    def retained():
        return compare(imported, cutoff, end), series(row, cutoff, end), rebuilt(cutoff)

    before = retained()
    pruning.prune()
    assert retained() == before
    assert NodeSnapshot.objects.count() < snapshots
    assert row.snapshots.filter(at__lte=cutoff).count() == 1
    assert not imported.nodes.filter(name="n0").exists()
    assert not imported.events.filter(at__lt=cutoff).exists()
    assert gaps(imported, NOW, end) == [(NOW, cutoff)]
    assert not compare(imported, cutoff - timedelta(hours=1), end).before_observed
