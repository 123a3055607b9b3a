"""Forgets history past the retention period, but keeps what rebuilds the oldest moment within it."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from clusters.analysis.vocabulary import State
from clusters.history.fleet_pruning import prune_agents, prune_ledgers
from clusters.models import Cluster, DaemonSetSnapshot, NodeSnapshot, PastNodeState, Rollout

# Each batch is a transaction of its own, so that polls are never kept waiting.
BATCH_SIZE = 1000


def prune() -> None:
    now = timezone.now()
    for cluster in Cluster.objects.all():
        # Counted back from the latest data, or an old dump would lose its history on import.
        latest = min(now, cluster.observed_at or now)
        _prune_cluster(cluster, latest - timedelta(days=settings.RETENTION_DAYS))
    prune_agents()
    prune_ledgers()


def _prune_cluster(cluster: Cluster, cutoff: datetime) -> None:
    # First, so that a moment never counts as observed while parts of it are gone.
    _delete(cluster.spans.filter(ended_at__lt=cutoff))
    cluster.spans.filter(started_at__lt=cutoff).update(started_at=cutoff)

    daemonsets = cluster.daemonsets.all()
    _delete(PastNodeState.objects.filter(daemonset__in=daemonsets, state__in=list(State), until__lte=cutoff))
    _delete(_overtaken(DaemonSetSnapshot.objects.filter(daemonset__in=daemonsets), "daemonset", cutoff))
    _delete(_overtaken(NodeSnapshot.objects.filter(node__cluster=cluster), "node", cutoff))
    _delete(cluster.events.filter(at__lt=cutoff))
    _delete(Rollout.objects.filter(daemonset__in=daemonsets, ended_at__lt=cutoff))
    _delete(cluster.findings.filter(resolved_at__lt=cutoff))
    _delete(cluster.silences.filter(expires_at__lt=cutoff))
    _delete(cluster.nodes.filter(removed_at__lt=cutoff))
    _delete(daemonsets.filter(removed_at__lt=cutoff))


def _overtaken(snapshots: QuerySet[Any], owner: str, cutoff: datetime) -> QuerySet[Any]:
    """Those that no longer held at the cutoff."""
    newer = snapshots.model.objects.filter(**{owner: OuterRef(owner)}, at__gt=OuterRef("at"), at__lte=cutoff)
    return snapshots.filter(Exists(newer), at__lt=cutoff)


def _delete(rows: QuerySet[Any]) -> None:
    while batch := list(rows.order_by().values_list("pk", flat=True)[:BATCH_SIZE]):
        rows.model.objects.filter(pk__in=batch).delete()
