"""The database holds what is due, so a lost or doubled message changes nothing."""

import logging
import threading
from typing import Any

from celery import shared_task

from clusters import polling, scheduling
from clusters.errors import ClusterError, InputError
from clusters.history import pruning
from clusters.models import Cluster
from clusters.recording.catching_up import catch_up
from clusters.recording.recorder import rejudge_lapsed_waivers
from clusters.recording.rejudging import rejudge_requested
from clusters.removal import purge_removed

logger = logging.getLogger(__name__)

# A chore can outlast many ticks, which must not each take a thread for it.
_CHORES = {rejudge_requested: threading.Lock(), purge_removed: threading.Lock()}


@shared_task
def schedule_polls() -> None:
    for pk, queue in scheduling.take_turns():
        route: dict[str, Any] = {"queue": queue} if queue else {}
        poll_cluster.apply_async((pk,), expires=scheduling.REQUEUE_WHEN_BUSY_AFTER.total_seconds(), **route)
    rejudge_lapsed_waivers()


@shared_task
def poll_cluster(pk: int) -> None:
    try:
        polling.poll_if_due(pk)
    except (ClusterError, InputError) as error:
        name = Cluster.objects.filter(pk=pk).values_list("name", flat=True).first()
        logger.warning("Cluster %s could not be polled: %s", name or pk, error)


@shared_task
def review_fleet() -> None:
    catch_up(most_clusters=20)


@shared_task
def do_chores() -> None:
    for chore, lock in _CHORES.items():
        if lock.acquire(blocking=False):
            try:
                chore()
            finally:
                lock.release()


@shared_task
def prune_history() -> None:
    pruning.prune()
