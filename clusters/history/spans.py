"""When a cluster was observed, and when it was not."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from django.utils import timezone

from clusters.models import Cluster, ObservedSpan

Period = tuple[datetime, datetime]


def observed_by_cluster(
    clusters: Collection[Cluster], start: datetime, end: datetime
) -> dict[int, list[Period]]:
    """The observed parts of the period, in order, by cluster ID."""
    periods: dict[int, list[Period]] = defaultdict(list)
    spans = ObservedSpan.objects.filter(cluster__in=clusters, ended_at__gte=start, started_at__lte=end)
    for pk, since, until in spans.values_list("cluster", "started_at", "ended_at"):
        periods[pk].append((since, until))
    for cluster in clusters:
        if cluster.goes_stale and cluster.observed_at and not cluster.is_unknown:
            # The latest poll holds for as long as it is fresh.
            periods[cluster.pk].append((cluster.observed_at, timezone.now()))
    return {cluster.pk: _merged(periods[cluster.pk], start, end) for cluster in clusters}


def _merged(periods: Iterable[Period], start: datetime, end: datetime) -> list[Period]:
    merged: list[Period] = []
    for since, until in sorted((max(since, start), min(until, end)) for since, until in periods):
        if merged and since <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(until, merged[-1][1]))
        elif since <= until:
            merged.append((since, until))
    return merged


def observed(cluster: Cluster, start: datetime, end: datetime) -> list[Period]:
    return observed_by_cluster([cluster], start, end)[cluster.pk]


def gaps_by_cluster(clusters: Iterable[Cluster], start: datetime, end: datetime) -> dict[int, list[Period]]:
    """The parts of the period in which no poll succeeded, by cluster ID."""
    return {
        pk: _complement(periods, start, end)
        for pk, periods in observed_by_cluster(list(clusters), start, end).items()
    }


def gaps(cluster: Cluster, start: datetime, end: datetime) -> list[Period]:
    return gaps_by_cluster([cluster], start, end)[cluster.pk]


def _complement(periods: list[Period], start: datetime, end: datetime) -> list[Period]:
    edges = [start, *(edge for period in periods for edge in period), end]
    return [(since, until) for since, until in zip(edges[::2], edges[1::2], strict=True) if since < until]
