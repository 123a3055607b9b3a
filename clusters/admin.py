"""Clusters, and their snapshots to browse. Fields are listed by name, so that no credential can slip in."""

from typing import Any

from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import Concat
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from clusters.admin_base import ReadOnlyAdmin, filter_by
from clusters.analysis.vocabulary import Health
from clusters.models import Cluster, DaemonSetSnapshot, NodeSnapshot
from clusters.recording.rejudging import request_rejudge
from clusters.removal import remove_cluster


class ClusterAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """dashboard.admin registers it, with the form that the settings page uses."""

    readonly_fields = ("source", "server", "server_version", "node_count", "observed_at", "data")
    fieldsets = [
        (
            None,
            {
                "fields": [
                    "name",
                    "labels",
                    "pool_label",
                    "read_logs",
                    "allow_changes",
                    "require_approval",
                    "version",
                ]
            },
        ),
        ("Connection", {"fields": readonly_fields}),
    ]
    list_display = ["name", "source", "server_version", "node_count", "observed_at", "data", "allow_changes"]
    list_filter = ["source", "allow_changes"]
    search_fields = ["name", "server"]

    def data(self, cluster: Cluster) -> str:
        return cluster.unknown_reason or ("Current" if cluster.goes_stale else "Imported")

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("connect")

    def save_model(self, request: HttpRequest, obj: Cluster, form: Any, change: bool) -> None:
        form.save()
        if form.changes_verdicts:
            # Afterwards, as the recorder must take its own lock before the database's.
            transaction.on_commit(lambda: request_rejudge([obj]))

    def delete_model(self, request: HttpRequest, obj: Cluster) -> None:
        remove_cluster(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Cluster]) -> None:
        for cluster in queryset:
            remove_cluster(cluster)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would list every row of the history, and then refuse, as those are read-only."""
        names = [
            f"{cluster}, with its credentials and history. Nothing in it is touched." for cluster in objs
        ]
        return names, {"clusters": len(names)}, set(), []


class SnapshotAdmin(ReadOnlyAdmin):
    # Rows are added in order of time, and the key is indexed.
    ordering = ["-id"]
    list_per_page = 25
    cluster_path: str

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        """This also leaves out the history of a removed cluster, until a worker has deleted it."""
        # With a join, sorting would carry the columns of three tables for each of a month's rows.
        rows = super().get_queryset(request).prefetch_related(self.cluster_path)
        hidden = Cluster._base_manager.exclude(pk__in=Cluster.objects.visible_to(request.user))
        # Choosing the visible ones would make SQLite start from them, and then sort their whole history.
        return rows.exclude(**{f"{self.cluster_path}__in": hidden}) if hidden.exists() else rows


@admin.register(DaemonSetSnapshot)
class DaemonSetSnapshotAdmin(SnapshotAdmin):
    cluster_path = "daemonset__cluster"
    list_display = ["at", "cluster", "agent", "judged_health", "covered", "eligible", "down"]
    list_filter = [filter_by("judged_health", Health), "at", "daemonset__cluster"]
    search_fields = ["daemonset__namespace", "daemonset__name", "summary", "revision_hash"]

    @admin.display(ordering="daemonset__cluster__name")
    def cluster(self, snapshot: DaemonSetSnapshot) -> str:
        return snapshot.daemonset.cluster.name

    @admin.display(
        description="DaemonSet", ordering=Concat("daemonset__namespace", Value("/"), "daemonset__name")
    )
    def agent(self, snapshot: DaemonSetSnapshot) -> str:
        return snapshot.daemonset.subject


@admin.register(NodeSnapshot)
class NodeSnapshotAdmin(SnapshotAdmin):
    cluster_path = "node__cluster"
    list_display = [
        "at",
        "cluster",
        "node_name",
        "pool",
        "ready",
        "kubelet_version",
        "kernel_version",
        "os_image",
    ]
    list_filter = ["ready", "cordoned", "at", "node__cluster"]
    search_fields = ["node__name", "pool", "kubelet_version", "kernel_version", "os_image", "boot_id"]

    @admin.display(ordering="node__cluster__name")
    def cluster(self, snapshot: NodeSnapshot) -> str:
        return snapshot.node.cluster.name

    @admin.display(description="Node", ordering="node__name")
    def node_name(self, snapshot: NodeSnapshot) -> str:
        return snapshot.node.name
