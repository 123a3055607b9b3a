"""The server's side of a push: puts messages in order, and records them as a poll would."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db import DataError, IntegrityError, OperationalError
from django.utils import timezone
from msgspec.structs import replace

from clusters.connecting import check_name
from clusters.errors import InputError
from clusters.kube.differences import Difference, patched
from clusters.kube.observation import Cursor, Observation
from clusters.models import Cluster
from clusters.models.cluster import freshness
from clusters.push.messages import Failure, Message, Outcome, Status
from clusters.push.unpacking import check_size
from clusters.recording import store
from clusters.recording.recorder import record, record_failure

logger = logging.getLogger(__name__)

# How far apart the clocks of two web servers may be.
_CLOCK_SLACK = timedelta(seconds=2)
# With a very short interval, an honest message could otherwise be late on arrival.
_LEAST_PATIENCE = timedelta(seconds=5)
_FAILURE_CHARACTERS = 1000


def pushed_cluster(name: str) -> Cluster:
    """Makes it, if there is none of that name."""
    cluster, _ = Cluster.objects.get_or_create(
        name=check_name(name), defaults={"source": Cluster.Source.PUSH}
    )
    if not cluster.is_pushed:
        kind = "a cluster that is polled" if cluster.is_polled else "an imported dump"
        raise InputError(f"“{name}” is already the name of {kind}. Give the pushed cluster another name.")
    return cluster


def status_of(cluster: Cluster, outcome: str = "") -> Status:
    status = Status(cluster.name, timezone.now(), settings.POLL_SECONDS, cluster.read_logs, outcome=outcome)
    cursor = store.load_cursor(cluster)
    if cursor is None:
        return status
    read_at = None if cluster.error else cluster.observed_at
    return replace(status, pusher=cursor.pusher, number=cursor.message_number, read_at=read_at)


def receive(cluster: Cluster, message: Message) -> Outcome:
    if not _is_news(cluster, message.read_at):
        return Outcome.IGNORED
    if message.change is not None:
        return _receive_change(cluster, message, message.change)
    assert message.failure is not None
    return _receive_failure(cluster, message, message.failure)


def _is_news(cluster: Cluster, read_at: datetime) -> bool:
    now = timezone.now()
    if not now - max(freshness(), _LEAST_PATIENCE) <= read_at <= now + _CLOCK_SLACK:
        return False
    latest = cluster.attempted_at if cluster.error else cluster.observed_at
    # A time in the future means that our clock was set back. It must not shut out all later messages.
    return latest is None or read_at > latest or latest > now + _CLOCK_SLACK


def _receive_change(cluster: Cluster, message: Message, change: Difference) -> Outcome:
    stored = store.load(cluster)
    if message.base is None:
        base = Observation(message.read_at, message.read_at)
    elif stored.observation and _position(stored.cursor) == (message.pusher, message.base):
        base = stored.observation
    else:
        return Outcome.NEEDS_WHOLE
    observation = replace(patched(base, change), observed_at=message.read_at)
    if not cluster.read_logs:
        observation = replace(observation, logs=None)
    check_size(observation)
    _check_same_cluster(cluster, stored.observation, observation)
    cursor = Cursor(message.read_at, pusher=message.pusher, message_number=message.number)
    try:
        recorded = record(cluster, observation, cursor, stored)
    except OperationalError:
        raise
    except (DataError, IntegrityError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        logger.exception("What was pushed for cluster %s could not be recorded.", cluster.pk)
        cause = f"What was pushed could not be recorded ({type(error).__name__}). The server's log has more."
        record_failure(cluster, message.read_at, "internal", cause)
        raise InputError(cause) from None
    return Outcome.RECORDED if recorded else Outcome.IGNORED


def _receive_failure(cluster: Cluster, message: Message, failure: Failure) -> Outcome:
    pusher, _ = _position(store.load_cursor(cluster))
    if pusher != message.pusher and not cluster.is_unknown:
        # Another pusher can read the cluster.
        return Outcome.IGNORED
    cause = f"The pusher cannot read its cluster. {failure.message[:_FAILURE_CHARACTERS]}"
    record_failure(cluster, message.read_at, failure.kind[:40], cause)
    return Outcome.RECORDED


def _position(cursor: Cursor | None) -> tuple[str, int | None]:
    return (cursor.pusher, cursor.message_number) if cursor else ("", None)


def _check_same_cluster(cluster: Cluster, before: Observation | None, after: Observation) -> None:
    """One token pasted into two clusters would make them overwrite each other in turn."""
    if before is None or cluster.is_unknown:
        return
    known, given = _identity(before), _identity(after)
    if known and given and known != given:
        raise InputError(
            f"Another Kubernetes cluster is pushing as “{cluster.name}”. Give this one a token of its own."
        )


def _identity(observation: Observation) -> str:
    return next((each.uid for each in observation.namespaces if each.name == "kube-system"), "")
