from typing import Literal

from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router

from clusters import documents
from clusters.analysis.vocabulary import Code, Severity
from clusters.documents import Document, fields
from clusters.models import Finding
from clusters.recording.findings import open_unreachable_findings
from dashboard.api import schemas
from dashboard.api.parameters import Id, InCluster, Page, Text, narrowed

router = Router(tags=["Findings"])


class FindingFilter(InCluster):
    status: Literal["open", "resolved", "all"] = "open"
    severity: Severity | None = Field(None, description="This severity or worse.")
    code: Code | None = None
    subject: Text | None = None
    silenced: bool | None = None


@router.get("/findings", response=Page[schemas.Finding])
def list_findings(request: HttpRequest, query: Query[FindingFilter]) -> object:
    """Worst first."""
    open_unreachable_findings()
    rows = narrowed(
        _findings(),
        cluster=query.cluster_id,
        resolved_at__isnull=None if query.status == "all" else query.status == "open",
        severity__in=query.severity.and_worse() if query.severity else None,
        code=query.code,
        subject=query.subject,
        is_silenced=query.silenced,
    )
    return query.page(rows, _finding)


@router.get("/findings/{id}", response=schemas.Finding)
def get_finding(request: HttpRequest, id: Id) -> object:
    return _finding(get_object_or_404(_findings(), pk=id))


def _findings() -> QuerySet[Finding]:
    is_silenced = Exists(Finding.objects.silenced().filter(pk=OuterRef("pk")))
    return Finding.objects.worst_first().select_related("cluster").annotate(is_silenced=is_silenced)


def _finding(row: Finding) -> Document:
    is_stale = row.resolved_at is None and row.cluster.is_unknown and row.code != Code.CLUSTER_UNREACHABLE
    return (
        documents.finding(row, silenced=vars(row)["is_silenced"])
        | fields(row, "id", "subject_kind", "resolved_at")
        | {"cluster": row.cluster.name, "acknowledged": row.is_acknowledged, "stale": is_stale}
    )
