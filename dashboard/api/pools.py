"""Pools, previews of edits, and the changes that apply them."""

from django.http import HttpRequest
from ninja import Query, Router, Schema, Status
from ninja.errors import HttpError

from clusters.changes import workflow
from clusters.changes.documents import change_document, pool_document, preview_document, summary_document
from clusters.changes.inventory import find_pool, pool_summaries
from clusters.changes.reverting import draft_revert
from clusters.errors import InputError
from clusters.models import Change, Cluster
from clusters.models.changes import ChangeStatus
from dashboard import selections
from dashboard.access import visible_or_404
from dashboard.api import pool_schemas as schemas
from dashboard.api.auth import Token
from dashboard.api.edits import EditRequest, Proposal
from dashboard.api.parameters import Id, InCluster, Page, Text
from dashboard.roles import Role

router = Router(tags=["Pools and changes"])
_OPERATOR = Token(Role.OPERATOR, per_cluster=True)


class ChangeFilter(InCluster):
    status: ChangeStatus | None = None
    subject: Text | None = None
    proposed_by: Text | None = None
    approved_by: Text | None = None
    applied_by: Text | None = None


class Confirmation(Schema):
    confirmation: Text = ""


@router.get("/pools", response=Page[schemas.PoolSummary])
def list_pools(request: HttpRequest, query: Query[InCluster]) -> object:
    return query.page(pool_summaries(query.clusters(request.user)), summary_document)


@router.get("/clusters/{id}/pools/{path:name}", response=schemas.Pool)
def get_pool(request: HttpRequest, id: Id, name: Text, provider: Text = "") -> object:
    """`provider` is needed only where two sources have a pool of this name."""
    try:
        return pool_document(find_pool(visible_or_404(request, Cluster, pk=id), name, source=provider))
    except InputError as error:
        raise HttpError(404, str(error)) from None


@router.post("/previews", response=schemas.DraftPreview)
def preview(request: HttpRequest, body: EditRequest) -> object:
    """What an edit would do, as `everynode preview_pool --format json` prints it. Changes nothing."""
    return preview_document(body.draft_for(request))


@router.get("/changes", response=Page[schemas.Change])
def list_changes(request: HttpRequest, query: Query[ChangeFilter]) -> object:
    """The audit log, newest first."""
    rows = Change.objects.visible_to(request.user).select_related("cluster").defer("baseline")
    # Otherwise the changes of removed clusters are listed too.
    if query.cluster is not None or query.selector:
        rows = rows.filter(cluster__in=query.clusters(request.user))
    people = query.model_dump(include=set(Change.PEOPLE))
    chosen = selections.changes(rows, status=query.status, subject=query.subject, **people)
    return query.page(chosen, change_document)


@router.post("/changes", response={201: schemas.Change}, auth=_OPERATOR)
def propose_change(request: HttpRequest, body: Proposal) -> object:
    """Records a proposal, and writes nothing to the cluster. Needs the operator role."""
    change = workflow.propose(body.draft_for(request), request.user.get_username(), body.reason)
    return Status(201, change_document(change))


@router.get("/changes/{id}", response=schemas.Change)
def get_change(request: HttpRequest, id: Id) -> object:
    return change_document(_change(request, id))


@router.post("/changes/{id}/approve", response=schemas.Change, auth=_OPERATOR)
def approve_change(request: HttpRequest, id: Id) -> object:
    """Needs an operator other than the one who proposed it."""
    return change_document(workflow.approve(_change(request, id), request.user.get_username()))


@router.post("/changes/{id}/apply", response={202: schemas.Change}, auth=_OPERATOR)
def apply_change(request: HttpRequest, id: Id, query: Query[Confirmation]) -> object:
    """Queues it for a worker, once. Repeat the change's `confirmation`, if it has one. Needs an operator."""
    change = workflow.apply(_change(request, id), request.user.get_username(), query.confirmation)
    return Status(202, change_document(change))


@router.post("/changes/{id}/cancel", response=schemas.Change, auth=_OPERATOR)
def cancel_change(request: HttpRequest, id: Id) -> object:
    """Possible until a worker starts on it. Needs the operator role."""
    return change_document(workflow.cancel(_change(request, id), request.user.get_username()))


@router.post("/changes/{id}/stop", response={202: schemas.Change}, auth=_OPERATOR)
def stop_change(request: HttpRequest, id: Id) -> object:
    """A running change ends before its next node or request. Needs the operator role."""
    return Status(202, change_document(workflow.stop(_change(request, id), request.user.get_username())))


@router.post("/changes/{id}/revert", response={201: schemas.Change}, auth=_OPERATOR)
def revert_change(request: HttpRequest, id: Id) -> object:
    """Proposes the opposite of an applied change. Needs the operator role."""
    change = _change(request, id)
    opposite = workflow.propose(draft_revert(change), request.user.get_username(), reverts=change)
    return Status(201, change_document(opposite))


def _change(request: HttpRequest, pk: int) -> Change:
    return visible_or_404(request, Change.objects.select_related("cluster"), pk=pk)
