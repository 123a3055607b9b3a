"""The database holds what is due, so a lost or doubled message changes nothing."""

import logging

from celery import shared_task

from clusters import polling
from clusters.errors import ClusterError, InputError
from clusters.history import pruning
from clusters.recording.catching_up import catch_up
from clusters.recording.recorder import rejudge_lapsed_waivers

logger = logging.getLogger(__name__)


@shared_task
def schedule_polls() -> None:
    for pk in polling.take_due():
        poll_cluster.apply_async((pk,), expires=polling.REQUEUE_WHEN_BUSY_AFTER.total_seconds())
    rejudge_lapsed_waivers()


@shared_task
def poll_cluster(pk: int) -> None:
    try:
        polling.poll_if_due(pk)
    except (ClusterError, InputError) as error:
        logger.warning("Cluster %s could not be polled: %s", pk, error)


@shared_task
def review_fleet() -> None:
    catch_up(most_clusters=20)


@shared_task
def prune_history() -> None:
    pruning.prune()
