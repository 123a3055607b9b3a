"""What was true before. Every list is newest first."""

from datetime import timedelta

from django.http import HttpRequest
from django.utils import timezone
from ninja import Query, Router
from ninja.errors import HttpError

from clusters.analysis.vocabulary import EventKind
from clusters.documents import Document, coverage, fields
from clusters.history.availability import availability
from clusters.history.spans import gaps
from clusters.models import DaemonSet, DaemonSetSnapshot, Node, Rollout, TimelineEvent
from dashboard import selections
from dashboard.access import visible_or_404
from dashboard.api import schemas
from dashboard.api.fleet import node_facts
from dashboard.api.parameters import Id, InCluster, Page, Paging, Period, filled, narrowed

router = Router(tags=["History"])


class SnapshotFilter(Paging, Period):
    pass


class EventFilter(InCluster, Period):
    kind: EventKind | None = None
    daemonset_id: Id | None = None
    node_id: Id | None = None


class RolloutFilter(InCluster, Period):
    daemonset_id: Id | None = None
    outcome: Rollout.Outcome | None = None


@router.get("/daemonsets/{id}/history", response=Page[schemas.DaemonSetSnapshot], summary="DaemonSet history")
def daemonset_history(request: HttpRequest, id: Id, query: Query[SnapshotFilter]) -> object:
    """One for each change. It holds until the next, except while the cluster is unobserved."""
    snapshots = visible_or_404(request, DaemonSet, pk=id).snapshots.order_by("-at", "-pk")
    return query.page(narrowed(snapshots, at__gte=query.since, at__lt=query.until), _snapshot)


@router.get("/daemonsets/{id}/availability", response=schemas.Availability, summary="DaemonSet availability")
def daemonset_availability(request: HttpRequest, id: Id, query: Query[Period]) -> object:
    """Over the last day, unless a period is given."""
    daemonset = visible_or_404(request, DaemonSet, pk=id)
    until = query.until or timezone.now()
    since = query.since or until - timedelta(days=1)
    if since >= until:
        raise HttpError(422, "“since” must be before “until”.")
    unobserved = [{"since": start, "until": end} for start, end in gaps(daemonset.cluster, since, until)]
    shares = fields(availability(daemonset, since, until), "observed", "healthy", "coverage")
    return shares | {"since": since, "until": until, "gaps": unobserved}


@router.get("/nodes/{id}/history", response=Page[schemas.NodeSnapshot])
def node_history(request: HttpRequest, id: Id, query: Query[SnapshotFilter]) -> object:
    snapshots = visible_or_404(request, Node, pk=id).snapshots.order_by("-at", "-pk")
    rows = narrowed(snapshots, at__gte=query.since, at__lt=query.until)
    return query.page(rows, lambda row: {"at": row.at} | node_facts(row))


@router.get("/events", response=Page[schemas.Event])
def list_events(request: HttpRequest, query: Query[EventFilter]) -> object:
    """The timeline: revisions, changes of health, reboots, upgrades and so on."""
    rows = selections.events(
        query.clusters(request.user),
        kind=query.kind,
        daemonset=query.daemonset_id,
        node=query.node_id,
        at__gte=query.since,
        at__lt=query.until,
    )
    return query.page(rows.prefetch_related("cluster", "daemonset", "node"), _event)


@router.get("/rollouts", response=Page[schemas.Rollout])
def list_rollouts(request: HttpRequest, query: Query[RolloutFilter]) -> object:
    """The period applies to when each began."""
    rows = narrowed(
        Rollout.objects.prefetch_related("daemonset__cluster"),
        daemonset__cluster__in=query.clusters(request.user),
        daemonset=query.daemonset_id,
        outcome=query.outcome,
        started_at__gte=query.since,
        started_at__lt=query.until,
    )
    return query.page(rows, _rollout)


def _snapshot(row: DaemonSetSnapshot) -> Document:
    return filled(
        schemas.DaemonSetSnapshot,
        row,
        health=row.judged_health,
        coverage=coverage(row),
        states=row.state_counts,
    )


def _event(row: TimelineEvent) -> Document:
    daemonset = row.daemonset.subject if row.daemonset else None
    node = row.node.name if row.node else None
    return filled(schemas.Event, row, cluster=row.cluster.name, daemonset=daemonset, node=node)


def _rollout(row: Rollout) -> Document:
    return filled(schemas.Rollout, row, cluster=row.daemonset.cluster.name, daemonset=row.daemonset.subject)
