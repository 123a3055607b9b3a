"""Opens, rewords and resolves findings."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from clusters.analysis import verdicts
from clusters.analysis.node_findings import cluster_unreachable
from clusters.analysis.vocabulary import Code, SubjectKind
from clusters.models import Cluster, Finding, Silence
from clusters.models.cluster import freshness


def record_findings(
    cluster: Cluster, found: Iterable[verdicts.Finding], daemonset_ids: Mapping[str, int], at: datetime
) -> None:
    """Leaves `cluster-unreachable` alone: no observation can tell of that."""
    judged = cluster.findings.open().exclude(code=Code.CLUSTER_UNREACHABLE)
    known = {(row.code, row.subject_kind, row.subject): row for row in judged}
    opened = []
    for finding in found:
        row = known.pop((finding.code, finding.subject_kind, finding.subject), None)
        daemonset_id = (
            daemonset_ids[finding.subject] if finding.subject_kind is SubjectKind.DAEMONSET else None
        )
        if row is None:
            opened.append(_new(cluster, finding, at, daemonset_id))
        else:
            row.save(update_fields=_reword(row, finding, at, daemonset_id))
    Finding.objects.bulk_create(opened)
    for row in known.values():
        row.resolved_at = max(at, row.opened_at)
    Finding.objects.bulk_update(known.values(), ["resolved_at"], batch_size=500)


def _new(
    cluster: Cluster, finding: verdicts.Finding, at: datetime, daemonset_id: int | None = None
) -> Finding:
    row = Finding(
        cluster=cluster,
        code=finding.code.value,
        subject_kind=finding.subject_kind.value,
        subject=finding.subject,
        opened_at=at,
    )
    _reword(row, finding, at, daemonset_id)
    return row


def _reword(row: Finding, finding: verdicts.Finding, at: datetime, daemonset_id: int | None) -> list[str]:
    """Gives the names of the fields that changed."""
    joined = dict(zip(row.nodes, row.node_times, strict=True))
    node_times = [joined.get(name, int(at.timestamp())) for name in finding.nodes]
    longest = datetime.fromtimestamp(min(node_times), UTC) if node_times else row.opened_at
    values = {
        "daemonset_id": daemonset_id,
        "severity": finding.severity.value,
        "message": finding.message,
        "fix": finding.fix,
        "nodes": list(finding.nodes),
        "node_count": len(finding.nodes),
        "node_times": node_times,
        "persisting_since": max(longest, row.opened_at),
    }
    changed = [name for name, value in values.items() if getattr(row, name) != value]
    for name in changed:
        setattr(row, name, values[name])
    return changed


def mark_unreachable(cluster: Cluster, since: datetime) -> None:
    """The caller holds the lock on the cluster's row."""
    finding = cluster_unreachable(cluster.name, cluster.unknown_reason)
    if row := cluster.findings.open().filter(code=finding.code).first():
        row.save(update_fields=_reword(row, finding, since, None))
    else:
        _new(cluster, finding, since).save()


def mark_reachable(cluster: Cluster) -> None:
    cluster.findings.open().filter(code=Code.CLUSTER_UNREACHABLE).update(resolved_at=timezone.now())


def open_unreachable_findings() -> None:
    """Data goes stale without any poll to record it, so a worker calls this every few seconds."""
    for pk in _unmarked(Cluster.objects.all()).values_list("pk", flat=True):
        with transaction.atomic():
            cluster = Cluster.objects.locked(pk)
            if cluster and cluster.is_unreachable:
                mark_unreachable(cluster, _unreachable_since(cluster))


def unrecorded_findings(clusters: QuerySet[Cluster]) -> list[tuple[Finding, bool]]:
    """What `open_unreachable_findings` would write, each with whether it is silenced. Writes nothing.

    Readers add these to the stored findings, so that a dead worker leaves nothing green.
    """
    silences = Silence.objects.filter(
        cluster=OuterRef("pk"), code=Code.CLUSTER_UNREACHABLE, expires_at__gt=timezone.now()
    )
    found = []
    for cluster in _unmarked(clusters).annotate(is_silenced=Exists(silences)):
        finding = cluster_unreachable(cluster.name, cluster.unknown_reason)
        found.append((_new(cluster, finding, _unreachable_since(cluster)), cluster.is_silenced))
    return found


def _unmarked(clusters: QuerySet[Cluster]) -> QuerySet[Cluster]:
    cutoff = timezone.now() - freshness()
    stale = Q(recorded_at__lt=cutoff) | Q(recorded_at=None, created_at__lt=cutoff)
    marked = Finding.objects.open().filter(cluster=OuterRef("pk"), code=Code.CLUSTER_UNREACHABLE)
    return clusters.exclude(source=Cluster.Source.DUMP).filter(stale | ~Q(error=""), ~Exists(marked))


def _unreachable_since(cluster: Cluster) -> datetime:
    return min(cluster.stale_at, timezone.now())
