"""Judges clusters again after a requirement, waiver or label has changed: a few at once, many in a task."""

import logging
from collections.abc import Iterable

from django.db import DatabaseError
from django.utils import timezone

from clusters.models import Cluster
from clusters.recording.recorder import rejudge

logger = logging.getLogger(__name__)

# The most that a request judges before it answers.
CLUSTERS_AT_ONCE = 3
NODES_AT_ONCE = 2_000


def request_rejudge(clusters: Iterable[Cluster]) -> bool:
    """True if it is done, and False if a worker will do it. Call it outside a transaction."""
    chosen = {cluster.pk: cluster for cluster in clusters}
    nodes = sum(cluster.node_count for cluster in chosen.values())
    if len(chosen) > CLUSTERS_AT_ONCE or nodes > NODES_AT_ONCE:
        Cluster.objects.filter(pk__in=chosen).update(rejudge_asked_at=timezone.now())
        return False
    for cluster in chosen.values():
        rejudge(cluster)
    return True


def rejudge_requested() -> None:
    asked = Cluster.objects.filter(rejudge_asked_at__isnull=False)
    for pk in list(asked.order_by("rejudge_asked_at").values_list("pk", flat=True)):
        # Another worker may have done it meanwhile.
        if cluster := asked.filter(pk=pk).first():
            # A later request changes the time, and so stands.
            this_request = asked.filter(pk=pk, rejudge_asked_at=cluster.rejudge_asked_at)
            try:
                rejudge(cluster)
            except DatabaseError:
                raise
            except Exception:
                logger.exception("Cluster %s could not be judged again.", pk)
            this_request.update(rejudge_asked_at=None)
