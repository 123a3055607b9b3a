"""Whether polling keeps up, judged by its results: a process can be alive and still get nothing done."""

from datetime import timedelta
from typing import Literal

from django.conf import settings
from django.db.models import Count, Exists, Q, QuerySet
from django.utils import timezone

from clusters.models import Cluster, Heartbeat
from clusters.models.cluster import freshness
from clusters.models.grants import Person
from clusters.models.leases import unleased

# A process that has not shown itself for this long counts as gone.
SILENT_AFTER = timedelta(seconds=15)
# An overloaded worker can be late to show itself, and should not lose its clusters to the others for that.
_GONE_AFTER = 2 * SILENT_AFTER
_ORDINARY_WAIT = timedelta(seconds=5)


def _overdue(by: timedelta) -> Q:
    return unleased() & Q(next_poll_at__lt=timezone.now() - by)


def backlog(user: Person | None = None) -> int:
    """How many clusters are overdue, with no worker on them."""
    return Cluster.objects.visible_to(user).polled().filter(_overdue(_ORDINARY_WAIT)).count()


def polling_stopped() -> bool:
    """A poll is long overdue, and no other has been tried lately or is under way."""
    return condition() == "stopped"


def condition() -> Literal["stopped", "behind", ""]:
    """What is wrong with polling, if anything."""
    # Every page asks, and the full question is dear in a large fleet.
    if not Cluster.objects.polled().filter(_overdue(_patience()) | stale() & Q(error="")).exists():
        return ""
    counts = Cluster.objects.polled().aggregate(
        overdue=Count("pk", filter=_overdue(_patience())),
        active=Count("pk", filter=_active()),
        waiting=Count("pk", filter=kept_waiting()),
    )
    if counts["overdue"] and not counts["active"]:
        return "stopped"
    return "behind" if counts["waiting"] else ""


def kept_waiting() -> Q:
    """Chooses the clusters that are stale only because the workers, though at work, have not got to them."""
    now = timezone.now()
    others_wait = Exists(Cluster.objects.polled().filter(_overdue(_patience()), error=""))
    # New credentials make a cluster due afresh, which puts it at the end of the line.
    is_late = Q(next_poll_at__lt=now - timedelta(seconds=settings.POLL_SECONDS)) | others_wait
    # A poll that has itself run for that long is the cluster's doing, unless the workers are overloaded.
    has_not_had_its_turn = unleased() | Q(queued_at__gt=now - _patience()) | others_wait
    workers_are_at_work = Exists(_poll_workers()) & Exists(Cluster.objects.polled().filter(_active()))
    is_blameless = Q(source__in=Cluster.POLLED_SOURCES, error="")
    return is_blameless & stale() & is_late & has_not_had_its_turn & workers_are_at_work


def poll_queues() -> list[str]:
    """The own queue of each poll worker that is alive."""
    return list(_poll_workers().values_list("queue", flat=True))


def _poll_workers() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(seen_at__gt=timezone.now() - _GONE_AFTER).exclude(queue="")


def stale() -> Q:
    cutoff = timezone.now() - freshness()
    return Q(recorded_at__lt=cutoff) | Q(recorded_at=None, created_at__lt=cutoff)


def _patience() -> timedelta:
    return max(freshness() - timedelta(seconds=settings.POLL_SECONDS), _ORDINARY_WAIT)


def _active() -> Q:
    return ~unleased() | Q(attempted_at__gt=timezone.now() - _patience())
