"""How well a DaemonSet ran over a period. Time that was not observed never counts as healthy."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from django.db.models import Q

from clusters.analysis.vocabulary import Health
from clusters.history import snapshots
from clusters.history.spans import Period, observed_by_cluster
from clusters.models import DaemonSet, DaemonSetSnapshot

_UNWELL = frozenset({Health.UNKNOWN, Health.STALLED, Health.DEGRADED})
# A snapshot's time, health, and covered and eligible nodes.
_Reading = tuple[float, str, int, int]


class Availability(NamedTuple):
    """Shares from 0 to 1. Time in which the DaemonSet was seen not to exist is left out."""

    observed: float
    # Observed, and neither unknown, stalled nor degraded.
    healthy: float
    # Of the eligible nodes' observed time, how much had an available pod. None if there was none.
    coverage: float | None


class _Stopwatch:
    """Tells how many seconds had been observed by a given moment."""

    def __init__(self, periods: list[Period]) -> None:
        self._starts = [since.timestamp() for since, _ in periods]
        self._lengths = [(until - since).total_seconds() for since, until in periods]
        self._totals = [0.0, *accumulate(self._lengths)]

    def __call__(self, moment: float) -> float:
        index = bisect_right(self._starts, moment) - 1
        if index < 0:
            return 0.0
        return self._totals[index] + min(moment - self._starts[index], self._lengths[index])


def availability(daemonset: DaemonSet, start: datetime, end: datetime) -> Availability:
    return availabilities([daemonset], start, end)[daemonset.pk]


def availabilities(
    daemonsets: Sequence[DaemonSet], start: datetime, end: datetime
) -> dict[int, Availability]:
    """By DaemonSet ID."""
    periods = observed_by_cluster({daemonset.cluster for daemonset in daemonsets}, start, end)
    stopwatches = {pk: _Stopwatch(each) for pk, each in periods.items()}
    readings = _readings([daemonset.pk for daemonset in daemonsets], start, end)
    return {
        daemonset.pk: _weigh(
            readings[daemonset.pk],
            stopwatches[daemonset.cluster_id],
            start.timestamp(),
            end.timestamp(),
            (daemonset.removed_at or end).timestamp(),
        )
        for daemonset in daemonsets
    }


def _readings(ids: list[int], start: datetime, end: datetime) -> dict[int, list[_Reading]]:
    opening = DaemonSet.objects.filter(pk__in=ids).values(held=snapshots.of_daemonset(start))
    readings: dict[int, list[_Reading]] = defaultdict(list)
    for chosen in (Q(pk__in=opening), Q(daemonset__in=ids, at__gt=start, at__lte=end)):
        rows = DaemonSetSnapshot.objects.filter(chosen).annotate(second=snapshots.UnixTime("at"))
        fields = ("daemonset", "second", "judged_health", "covered", "eligible")
        for row in rows.order_by("daemonset_id", "at", "pk").values_list(*fields):
            readings[row[0]].append(row[1:])
    return readings


def _weigh(
    readings: list[_Reading], stopwatch: _Stopwatch, start: float, end: float, removed_at: float
) -> Availability:
    marks = [stopwatch(min(moment, removed_at)) for moment in (*(reading[0] for reading in readings), end)]
    seen = well = covered_time = eligible_time = 0.0
    for (_, health, covered, eligible), since, until in zip(readings, marks, marks[1:], strict=False):
        seconds = until - since
        seen += seconds
        well += 0 if health in _UNWELL else seconds
        covered_time += covered * seconds
        eligible_time += eligible * seconds
    length = seen + max(end - start - stopwatch(end), 0)
    if not seen:
        return Availability(0.0, 0.0, None)
    return Availability(seen / length, well / length, covered_time / eligible_time if eligible_time else None)
