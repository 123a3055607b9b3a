"""Polls a cluster."""

from django.db import DatabaseError, connection
from django.utils import timezone

from clusters import scheduling
from clusters.connecting import open_api
from clusters.errors import ClusterError, InputError
from clusters.kube.contacts import Contacts
from clusters.kube.observation import Cursor, Observation
from clusters.models import Cluster
from clusters.models.cluster import freshness
from clusters.models.prepared import Prepared
from clusters.observing import observe
from clusters.recording import store
from clusters.recording.recorder import record, record_failure
from clusters.right_of_way import give_way

# Released under these names, before scheduling had a module of its own.
LONGEST_BACK_OFF = scheduling.LONGEST_BACK_OFF
REQUEUE_AFTER = scheduling.REQUEUE_AFTER
REQUEUE_WHEN_BUSY_AFTER = scheduling.REQUEUE_WHEN_BUSY_AFTER
next_due = scheduling.next_due
request_poll = scheduling.request_poll
take_due = scheduling.take_due

contacts = Contacts()
_cluster = Prepared(lambda pk: Cluster.objects.filter(pk=pk).order_by())


def poll(cluster: Cluster) -> float:
    """Reads, judges and records the cluster now, and gives the seconds that reading took.

    A failure is recorded, then raised.
    """
    if cluster.is_pushed:
        raise InputError(f"{cluster.name} is pushed, so it is not polled. Its pusher sends each change.")
    if not cluster.is_polled:
        raise InputError(f"{cluster.name} is an imported dump. To update it, run import_dump again.")
    started_at = timezone.now()
    try:
        stored = store.load(cluster)
        _release_database()
        observation, cursor = (_observe_in_contact if contacts.are_kept else _observe)(cluster, stored)
        read_seconds = (timezone.now() - started_at).total_seconds()
        record(cluster, observation, cursor, stored)
    except DatabaseError:
        # Nothing can be recorded, so the data goes stale, which shows.
        raise
    except Exception as error:
        record_failure(cluster, started_at, *_cause(error))
        raise
    return read_seconds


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
    give_way()
    cluster = _cluster.first(pk)
    if cluster is None or not cluster.is_polled or cluster.next_poll_at > timezone.now():
        return
    with cluster.hold("next_poll_at", "source", "removed_at") as is_held:
        if not is_held:
            return
        due_at, started_at, read_seconds = cluster.next_poll_at, timezone.now(), 0.0
        try:
            read_seconds = poll(cluster)
        finally:
            scheduling.schedule_next(cluster, due_at, started_at, read_seconds)
