"""What changed just before a DaemonSet went wrong."""

from datetime import timedelta

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet

from clusters.analysis.vocabulary import BROKEN_STATES, EventKind, State
from clusters.models import DaemonSet, TimelineEvent

JUST_BEFORE = timedelta(hours=1)


def changes_before(daemonset: DaemonSet) -> QuerySet[TimelineEvent]:
    """Events on each broken node in the hour before it broke, and the DaemonSet's revisions; newest first."""
    states = [*BROKEN_STATES, *([State.NODE_DOWN] if daemonset.blocking_nodes else [])]
    broken = daemonset.node_states.filter(state__in=states)
    times = broken.aggregate(first=Min("since"), last=Max("since"))
    if times["first"] is None:
        return TimelineEvent.objects.none()
    broke_soon_after = broken.filter(
        node=OuterRef("node"), since__gte=OuterRef("at"), since__lte=OuterRef("at") + JUST_BEFORE
    )
    return daemonset.cluster.events.filter(
        Q(Exists(broke_soon_after)) | Q(daemonset=daemonset, kind=EventKind.REVISION),
        at__range=(times["first"] - JUST_BEFORE, times["last"]),
    )
