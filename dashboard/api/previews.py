"""Checks manifests and Terraform plans against the clusters that the token may see."""

import io
from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponse
from ninja import Field, Query, Router, Schema
from pydantic import BaseModel

from clusters.analysis.vocabulary import Code, Severity
from clusters.changes.scopes import stored_scope
from clusters.kube.files import Upload
from clusters.previews.answer import answer
from clusters.previews.formats import FORMATS
from clusters.previews.proposal import MEDIA_TYPE, Proposal, decode_proposal
from clusters.previews.reading import UPLOAD_LIMIT, read_proposal, read_within
from dashboard.api.parameters import Text
from dashboard.api.pool_schemas import Cost, Effect
from dashboard.forms.connect import as_upload

router = Router(tags=["Pools and changes"])
_MEDIA_TYPES = {"text": "text/plain", "markdown": "text/markdown"}
_FILES = {"schema": {"type": "string", "format": "manifests or a plan"}}


class Options(Schema):
    cluster: Annotated[list[Text], Field(max_length=1000, description="Names. By default, all.")] = []
    selector: Text = Field("", description="Cluster labels, as for kubectl -l.")
    namespace: Text = Field("", description="For DaemonSets that name none.")
    delete: Annotated[list[Text], Field(description="Each is NAMESPACE/NAME, or KIND/NAME.")] = []
    format: Literal["json", "text", "markdown"] = "json"


class ForeseenFinding(BaseModel):
    code: Code
    severity: Severity
    subject: str
    message: str
    fix: str
    nodes: list[str]
    opened_at: None
    silenced: bool


class ClusterPreview(BaseModel):
    name: str
    observed_at: str = Field(description="When the cluster was read.")
    changes: int = Field(description="How many of the objects and pools were judged on this cluster.")
    warnings: list[str]
    findings: list[ForeseenFinding] = Field(description="Those that the change would open or widen.")
    daemonsets: list[Effect] = Field(description="Here `stops` includes `rolled_off`.")
    costs: list[Cost]
    notes: list[str]


class Skipped(BaseModel):
    what: str
    why: str


class FleetPreview(BaseModel):
    verdict: str
    clusters: list[ClusterPreview]
    skipped: list[Skipped] = Field(description="What could not be judged. It is not known to be harmless.")
    notes: list[str]


@router.post(
    "/fleet/previews",
    response=FleetPreview,
    openapi_extra={"requestBody": {"content": {"application/json": _FILES, "application/yaml": _FILES}}},
)
def preview_files(request: HttpRequest, query: Query[Options]) -> object:
    """What manifests or a Terraform plan would do, as `everynode preview` prints it.

    Send one file as the body, or several as a multipart form. Nothing is changed or stored.
    """
    document = answer(_proposal(request, query), stored_scope(query.cluster, query.selector, request.user))
    if media_type := _MEDIA_TYPES.get(query.format):
        return HttpResponse(FORMATS[query.format](document) + "\n", f"{media_type}; charset=utf-8")
    return document


def _proposal(request: HttpRequest, query: Options) -> Proposal:
    if request.content_type == "multipart/form-data":
        uploads = [as_upload(file) for _, files in request.FILES.lists() for file in files]
    else:
        length = request.headers.get("Content-Length", "")
        body = read_within(Upload("", request, int(length) if length.isdecimal() else 0), UPLOAD_LIMIT)  # type: ignore[arg-type]
        if request.content_type == MEDIA_TYPE:
            return decode_proposal(body)
        uploads = [Upload("The body", io.BytesIO(body), len(body))] if body or not query.delete else []
    return read_proposal(uploads, query.namespace, query.delete, UPLOAD_LIMIT)
