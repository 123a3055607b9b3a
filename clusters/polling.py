"""Polls a cluster, and decides when each is due."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Q
from django.utils import timezone

from clusters.connecting import open_api
from clusters.errors import ClusterError, InputError
from clusters.kube.contacts import Contacts
from clusters.kube.observation import Cursor, Observation
from clusters.models import Cluster
from clusters.models.cluster import freshness
from clusters.models.leases import unleased
from clusters.observing import observe
from clusters.recording import store
from clusters.recording.recorder import record, record_failure

# A message that no worker has taken by then is presumed lost, and sent again.
REQUEUE_AFTER = timedelta(seconds=10)
# While the workers are busy it is more likely just waiting, and copies would only lengthen the queue.
REQUEUE_WHEN_BUSY_AFTER = timedelta(seconds=60)
LONGEST_BACK_OFF = 4
# The delay of a poll that waited only for the scheduler's tick.
_ON_TIME = timedelta(seconds=3)

contacts = Contacts()


def poll(cluster: Cluster) -> None:
    """Reads, judges and records the cluster now. A failure is recorded, then raised."""
    if cluster.is_pushed:
        raise InputError(f"{cluster.name} is pushed, so it is not polled. Its pusher sends each change.")
    if not cluster.is_polled:
        raise InputError(f"{cluster.name} is an imported dump. To update it, run import_dump again.")
    started_at = timezone.now()
    try:
        stored = store.load(cluster)
        _release_database()
        observation, cursor = (_observe_in_contact if contacts.are_kept else _observe)(cluster, stored)
        record(cluster, observation, cursor, stored)
    except DatabaseError:
        # Nothing can be recorded, so the data goes stale, which shows.
        raise
    except Exception as error:
        record_failure(cluster, started_at, *_cause(error))
        raise


def _observe(cluster: Cluster, stored: store.Stored) -> tuple[Observation, Cursor]:
    with open_api(cluster) as api:
        return observe(api, stored.observation, stored.cursor, cluster.read_logs)


def _observe_in_contact(cluster: Cluster, stored: store.Stored) -> tuple[Observation, Cursor]:
    api = open_api(cluster)
    with contacts.using(cluster.pk, api) as contact:
        observation, cursor = observe(
            api, *contact.latest(stored.observation, stored.cursor), cluster.read_logs
        )
        contacts.follow(contact, observation, cursor, freshness().total_seconds())
    return observation, cursor


def _cause(error: Exception) -> tuple[str, str]:
    if isinstance(error, ClusterError):
        return error.kind, str(error)
    if isinstance(error, InputError):
        return "credentials", str(error)
    return "internal", f"The poll failed inside Everynode ({type(error).__name__}). The log has the details."


def _release_database() -> None:
    """A poll that waits on a dead cluster must not hold one of PostgreSQL's few connections."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()


def poll_if_due(pk: int) -> None:
    """What a worker does with a message. Whoever holds the lease polls; a doubled message does nothing."""
    with Cluster.claim(
        pk, Q(next_poll_at__lte=timezone.now()), Q(source__in=Cluster.POLLED_SOURCES)
    ) as cluster:
        if cluster is None:
            return
        due_at, started_at = cluster.next_poll_at, timezone.now()
        try:
            poll(cluster)
        finally:
            # If someone asked for a poll meanwhile, that request stands.
            Cluster.objects.filter(pk=pk, next_poll_at=due_at).update(
                next_poll_at=next_due(due_at, started_at, cluster.failures), queued_at=None
            )


def next_due(due_at: datetime, started_at: datetime, failures: int) -> datetime:
    """A poll on time keeps its beat. A late one starts a new beat, which spreads a crowd of them out."""
    intervals = min(max(failures, 1), LONGEST_BACK_OFF)
    beat = due_at if started_at - due_at <= _ON_TIME else started_at
    return beat + timedelta(seconds=settings.POLL_SECONDS * intervals)


def request_poll(cluster: Cluster) -> None:
    """Makes the cluster due now. A worker takes it within a second or two."""
    Cluster.objects.polled().filter(pk=cluster.pk).update(next_poll_at=timezone.now(), queued_at=None)


def take_due() -> list[int]:
    """Marks the clusters that are due as queued, and gives their IDs."""
    now = timezone.now()
    live = Cluster.objects.polled()
    is_busy = live.filter(lease_until__gt=now).count() > settings.POLL_THREADS // 2 + 1
    lost_before = now - (REQUEUE_WHEN_BUSY_AFTER if is_busy else REQUEUE_AFTER)
    waiting = unleased() & (Q(queued_at=None) | Q(queued_at__lt=lost_before))
    due = list(
        live.filter(waiting, next_poll_at__lte=now).order_by("next_poll_at").values_list("pk", "failures")
    )
    taken = [pk for pk, failures in due if not failures]
    if failing := [pk for pk, failures in due if failures]:
        # Clusters that hang may fill half of a worker's threads, and no more.
        in_flight = live.filter(failures__gt=0).exclude(waiting).count()
        taken += failing[: max(max(settings.POLL_THREADS // 2, 1) - in_flight, 0)]
    if taken:
        live.filter(pk__in=taken).update(queued_at=now)
    return taken
