"""A DaemonSet's numbers over time, for a chart."""

from bisect import bisect_right
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import BigIntegerField, F, Max
from django.db.models.functions import Cast

from clusters.history.snapshots import RoughUnixTime
from clusters.history.spans import Period, observed
from clusters.models import DaemonSet

BUCKETS = 150
_ID_RANGE = 2**40


class Point(NamedTuple):
    """Holds until the next point. The numbers are None where nothing is known."""

    at: datetime
    desired: int | None = None
    updated: int | None = None
    available: int | None = None


def series(daemonset: DaemonSet, start: datetime, end: datetime) -> list[Point]:
    """A few hundred points at most, however long the period. Thinning keeps every dip and every gap."""
    end = min(end, daemonset.removed_at or end)
    if end < start:
        return []
    step = max((end - start) / BUCKETS, timedelta(seconds=1))
    changes = _changes(daemonset, start, end, step)
    times = [change.at for change in changes]
    points = []
    for since, until in _thinned(observed(daemonset.cluster, start, end), step):
        first, last = bisect_right(times, since), bisect_right(times, until)
        inside = [changes[first - 1]._replace(at=since)] if first else []
        inside += changes[first:last]
        if not inside:
            continue
        if inside[-1].at < until:
            inside.append(inside[-1]._replace(at=until))
        points += inside
        if until < end:
            points.append(Point(min(until + timedelta(seconds=1), end)))
    return _in_order(points)


def _changes(daemonset: DaemonSet, start: datetime, end: datetime, step: timedelta) -> list[Point]:
    """The snapshot that held at the start, then the worst and the last of each step."""
    snapshots = daemonset.snapshots
    chosen = list(snapshots.filter(at__lte=start).order_by("-at", "-pk").values_list("pk", flat=True)[:1])
    bucket = Cast((RoughUnixTime("at") - start.timestamp()) / step.total_seconds(), BigIntegerField())
    # To find the worst row of each step with one MAX, encode the missing pods and the row's ID together.
    lacking = Cast(F("desired") - F("available"), BigIntegerField()) * _ID_RANGE + F("pk")
    buckets = snapshots.filter(at__gt=start, at__lte=end).annotate(bucket=bucket).values("bucket")
    for row in buckets.annotate(worst=Max(lacking), last=Max("pk")):
        chosen += [row["worst"] % _ID_RANGE, row["last"]]
    rows = snapshots.model.objects.filter(pk__in=chosen).order_by("at", "pk")
    return [Point(*row) for row in rows.values_list(*Point._fields)]


def _thinned(periods: list[Period], step: timedelta) -> list[Period]:
    """A flapping connection leaves thousands of scraps. Dropping most only makes the gaps look wider."""
    kept: list[Period] = []
    for since, until in periods:
        if len(periods) <= BUCKETS or not kept or until - kept[-1][0] >= step or until == periods[-1][1]:
            kept.append((since, until))
    return kept


def _in_order(points: list[Point]) -> list[Point]:
    """Of several points at one moment, the last counts."""
    return sorted({point.at: point for point in points}.values(), key=lambda point: point.at)
