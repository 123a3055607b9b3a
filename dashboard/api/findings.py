from typing import Literal

from django.http import HttpRequest
from ninja import Field, Query, Router

from clusters import documents
from clusters.analysis.vocabulary import Code, Severity
from clusters.documents import Document
from clusters.models import Finding
from clusters.models.findings import FindingQuerySet
from dashboard.access import visible_or_404
from dashboard.api import schemas
from dashboard.api.parameters import Id, InCluster, Page, Text, filled
from dashboard.selections import FindingList, FindingSelection

router = Router(tags=["Findings"])


class FindingFilter(InCluster):
    status: Literal["open", "resolved", "all"] = "open"
    severity: Severity | None = Field(None, description="This severity or worse.")
    code: Code | None = None
    subject: Text | None = None
    silenced: bool | None = None
    requirement: Text | None = Field(None, description="Those that leave this requirement unmet. * is any.")


@router.get("/findings", response=Page[schemas.Finding])
def list_findings(request: HttpRequest, query: Query[FindingFilter]) -> object:
    """Worst first."""
    severities = query.severity.and_worse() if query.severity else None
    selection = FindingSelection(
        query.clusters(request.user),
        "",
        query.status,
        severities,
        query.code,
        query.subject,
        query.silenced,
        requirement=query.requirement,
    )
    return query.page(FindingList(selection.unrecorded(), _listed(selection.stored())), _finding)


@router.get("/findings/{id}", response=schemas.Finding)
def get_finding(request: HttpRequest, id: Id) -> object:
    return _finding(visible_or_404(request, _listed(Finding.objects.all()), pk=id))


def _listed(rows: FindingQuerySet) -> FindingQuerySet:
    return rows.worst_first().select_related("cluster").with_silence()


def _finding(row: Finding) -> Document:
    is_stale = row.resolved_at is None and row.cluster.is_unknown and row.code != Code.CLUSTER_UNREACHABLE
    is_stale = is_stale or row.unconfirmed_since is not None
    silenced = vars(row)["is_silenced"] if row.pk else row.silences().exists()
    worked_out = {"id": row.pk or 0, "cluster": row.cluster.name, "acknowledged": row.is_acknowledged}
    return filled(schemas.Finding, row, **documents.finding(row, silenced), **worked_out, stale=is_stale)
