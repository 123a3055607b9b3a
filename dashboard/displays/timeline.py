"""Events, with the times between them in which nothing could be seen."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.core.paginator import Page
from django.db.models import F, QuerySet

from clusters.history.spans import gaps
from clusters.models import Cluster, TimelineEvent
from dashboard.displays.periods import earliest_moment, latest_moment

_GAPS_SHOWN = 20


class Gap(NamedTuple):
    at: datetime
    end: datetime

    @property
    def length(self) -> timedelta:
        return self.end - self.at


def event_rows(events: QuerySet[TimelineEvent]) -> QuerySet[TimelineEvent]:
    """Adds the names of each event's node and DaemonSet, without loading either."""
    return events.annotate(node_name=F("node__name"), daemonset_name=F("daemonset__name"))


def with_gaps(
    cluster: Cluster, page: Page[int], since: datetime | None = None, until: datetime | None = None
) -> list[TimelineEvent | Gap]:
    """The events whose IDs are on the page, latest first. A gap shows on the page of the event after it."""
    ids = page.paginator.object_list[max(page.start_index() - 1, 0) : page.end_index() + 1]
    events = list(event_rows(TimelineEvent.objects.filter(pk__in=list(ids))))
    start = events.pop().at if page.has_next() and events else earliest_moment(cluster)
    end = events[0].at if page.has_previous() and events else until or latest_moment(cluster)
    if start is None:
        return list(events)
    unseen = [Gap(*each) for each in gaps(cluster, max(start, since or start), end)]
    longest = sorted(unseen, key=lambda gap: gap.length)[-_GAPS_SHOWN:]
    rows: list[TimelineEvent | Gap] = [*longest, *events]
    return sorted(rows, key=lambda row: row.at, reverse=True)
