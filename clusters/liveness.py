"""Whether polling keeps up, judged by its results: a process can be alive and still get nothing done."""

from datetime import timedelta

from django.conf import settings
from django.db.models import Count, Q
from django.utils import timezone

from clusters.models import Cluster
from clusters.models.cluster import freshness
from clusters.models.grants import Person
from clusters.models.leases import unleased

_ORDINARY_WAIT = timedelta(seconds=5)


def _overdue(by: timedelta) -> Q:
    return unleased() & Q(next_poll_at__lt=timezone.now() - by)


def backlog(user: Person | None = None) -> int:
    """How many clusters are overdue, with no worker on them."""
    return Cluster.objects.visible_to(user).polled().filter(_overdue(_ORDINARY_WAIT)).count()


def polling_stopped() -> bool:
    """A poll is long overdue, and no other has been tried lately or is under way."""
    patience = max(freshness() - timedelta(seconds=settings.POLL_SECONDS), _ORDINARY_WAIT)
    active = ~unleased() | Q(attempted_at__gt=timezone.now() - patience)
    counts = Cluster.objects.polled().aggregate(
        overdue=Count("pk", filter=_overdue(patience)), active=Count("pk", filter=active)
    )
    return bool(counts["overdue"]) and not counts["active"]
