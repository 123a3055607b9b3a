"""Removes a cluster. One with a long history is hidden at once, and a worker deletes the history."""

import uuid
from typing import Any

from django.db import connection, transaction
from django.db.models import Model, QuerySet
from django.db.models.deletion import Collector
from django.utils import timezone

from clusters.history.deleting import delete_in_batches, shrink_file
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
    TimelineEvent,
)
from clusters.models.compact import LabelSample

# With no more rows than this in any table, the history goes within the request.
SHORT_HISTORY = 2_000
# The way from each table of history to its cluster. Rows come before those that they refer to.
_HISTORY: dict[type[Model], str] = {
    PastNodeState: "node__cluster",
    NodeState: "node__cluster",
    NodeSnapshot: "node__cluster",
    DaemonSetSnapshot: "daemonset__cluster",
    Rollout: "daemonset__cluster",
    TimelineEvent: "cluster",
    ObservedSpan: "cluster",
    Finding: "cluster",
    Node: "cluster",
    DaemonSet: "cluster",
    LabelSample: "cluster",
}


class _SparingHistory(Collector):
    def related_objects(self, related_model: type[Model], related_fields: Any, objs: Any) -> QuerySet[Any]:
        rows = super().related_objects(related_model, related_fields, objs)
        if related_model is Finding:
            return rows.filter(resolved_at=None)
        return rows.none() if related_model in _HISTORY else rows


@transaction.atomic
def remove_cluster(cluster: Cluster) -> None:
    """Its name is free and its credentials are gone when this returns. A running poll records nothing."""
    pk = cluster.pk
    if (current := Cluster.objects.locked(pk)) is None:
        return
    if not any(rows[SHORT_HISTORY:].exists() for rows in _history_of(pk)):
        current.delete()
        return
    collector = _SparingHistory(connection.alias, origin=current)
    collector.collect([current])
    collector.delete()
    # References are checked at commit, so an empty row with the same key can take the history over.
    now = timezone.now()
    heir = Cluster(pk=pk, name=f"removed-{uuid.uuid4()}", source=Cluster.Source.DUMP, removed_at=now)
    Cluster.objects.bulk_create([heir])
    Node.objects.current().filter(cluster=pk).update(removed_at=now)
    DaemonSet.objects.current().filter(cluster=pk).update(removed_at=now, judged_since=None)


def purge_removed() -> None:
    """Deletes the history of removed clusters. If it is cut short, the next call goes on."""
    removed = list(Cluster.removed.values_list("pk", flat=True))
    for pk in removed:
        for rows in _history_of(pk):
            delete_in_batches(rows)
        # Not `delete`, which would announce the removal a second time.
        with connection.cursor() as cursor:
            cursor.execute("DELETE FROM clusters_cluster WHERE id = %s", [pk])
    if removed:
        shrink_file()


def _history_of(pk: int) -> list[QuerySet[Any]]:
    return [model._base_manager.filter(**{path: pk}).order_by() for model, path in _HISTORY.items()]
