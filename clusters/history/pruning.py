"""Forgets history past the retention period, but keeps what rebuilds the oldest moment within it."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Greatest
from django.utils import timezone

from clusters.analysis.vocabulary import State
from clusters.history import deleting
from clusters.history.deleting import delete_in_batches, shrink_file
from clusters.history.fleet_pruning import prune_agents, prune_ledgers
from clusters.models import (
    Cluster,
    DaemonSet,
    DaemonSetSnapshot,
    Finding,
    Node,
    NodeSnapshot,
    NodeState,
    ObservedSpan,
    PastNodeState,
    Rollout,
    Silence,
    TimelineEvent,
)
from clusters.recording.excluded import UNSELECTED_REASONS

BATCH_SIZE = deleting.BATCH_SIZE
# Clusters whose data is no older than this are pruned together, as of the oldest of them.
_TOGETHER = timedelta(hours=1)


def prune() -> None:
    """Retention counts back from a cluster's latest data, or an old dump would lose its history on import."""
    now, retention = timezone.now(), timedelta(days=settings.RETENTION_DAYS)
    is_current = Q(observed_at=None) | Q(observed_at__gte=now - _TOGETHER)
    current = Cluster.objects.filter(is_current)
    oldest = current.aggregate(at=Min("observed_at"))["at"]
    _prune(current, min(now, oldest or now) - retention)

    others = Cluster.objects.exclude(is_current).annotate(first_observed_at=Min("spans__started_at"))
    for pk, latest, first in others.values_list("pk", "observed_at", "first_observed_at"):
        if latest and (first is None or first < latest - retention):
            _prune(Cluster.objects.filter(pk=pk), latest - retention)
    delete_in_batches(_always_excluded())
    prune_agents()
    prune_ledgers()
    shrink_file()


def _prune(clusters: QuerySet[Cluster], cutoff: datetime) -> None:
    spans = ObservedSpan.objects.filter(cluster__in=clusters)
    # First, so that a moment never counts as observed while parts of it are gone.
    delete_in_batches(spans.filter(ended_at__lt=cutoff))
    spans.filter(started_at__lt=cutoff).update(started_at=cutoff)

    nodes = Node.objects.filter(cluster__in=clusters)
    daemonsets = DaemonSet.objects.filter(cluster__in=clusters)
    for rows in (
        PastNodeState.objects.filter(node__in=nodes, until__lte=cutoff),
        _overtaken(DaemonSetSnapshot.objects.filter(daemonset__in=daemonsets), "daemonset", cutoff),
        _overtaken(NodeSnapshot.objects.filter(node__in=nodes), "node", cutoff),
        TimelineEvent.objects.filter(cluster__in=clusters, at__lt=cutoff),
        Rollout.objects.filter(daemonset__in=daemonsets, ended_at__lt=cutoff),
        Finding.objects.filter(cluster__in=clusters, resolved_at__lt=cutoff),
        Silence.objects.filter(cluster__in=clusters, expires_at__lt=cutoff),
        nodes.filter(removed_at__lt=cutoff),
        daemonsets.filter(removed_at__lt=cutoff),
    ):
        delete_in_batches(rows)


def _overtaken(snapshots: QuerySet[Any], owner: str, cutoff: datetime) -> QuerySet[Any]:
    """Those that no longer held at the cutoff."""
    newer = snapshots.model.objects.filter(**{owner: OuterRef(owner)}, at__gt=OuterRef("at"), at__lte=cutoff)
    return snapshots.filter(Exists(newer), at__lt=cutoff)


def _always_excluded() -> QuerySet[NodeState]:
    """Rows that the first release wrote, and that `clusters.recording.excluded` now works out."""
    start = Greatest(F("daemonset__judged_since"), F("node__first_seen_at"))
    return NodeState.objects.filter(state=State.EXCLUDED, reason__in=UNSELECTED_REASONS, since=start)
