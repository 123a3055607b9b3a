from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError
from pydantic import BaseModel

from clusters.analysis.fleet.gate import FEWEST_NODES, Outcome
from clusters.fleet import documents
from clusters.fleet.directory import Directory, NoSuchAgentError
from clusters.fleet.evidence import NoSuchRequirementError, gather_evidence
from clusters.fleet.gating import gate_document
from clusters.fleet.incidents import Incident, incidents_among
from clusters.fleet.overview import overviews_named
from clusters.models import Finding
from dashboard.api.parameters import Moment, Page, Paging, Text, filled
from dashboard.evidence.statement import Statement, statement_of

router = Router(tags=["Agents"])


class AgentVersion(BaseModel):
    version: str
    clusters: list[str]
    nodes: int
    failing: int
    restarts_per_node_day: float


class Contrast(BaseModel):
    failing_with: int
    total_with: int
    failing_without: int
    total_without: int


class BadPair(Contrast):
    id: int
    version: str
    attribute: str
    value: str
    clusters: list[str]
    sentence: str
    cause: str
    found_at: str


class ClusterAtRisk(BaseModel):
    cluster: str
    reason: str
    moving: bool = Field(description="Whether a rollout or a pool's upgrade is taking it there now.")


class Agent(BaseModel):
    name: str
    summary: str
    daemonsets: list[str]
    versions: list[AgentVersion] = Field(description="Newest first.")
    bad_pairs: list[BadPair]
    at_risk: list[ClusterAtRisk]
    lagging: list[str]
    lacking: list[str]
    unknown: list[str] = Field(description="Clusters that count as no evidence.")


class GateAnswer(Contrast):
    agent: str
    version: str
    outcome: Outcome
    sentence: str


class FleetIncident(BaseModel):
    id: str
    agent: str
    cause: str
    severity: str
    clusters: list[str]
    node_count: int
    finding_ids: list[int]
    opened_at: datetime


class AgentFilter(Paging):
    name: Text = ""
    selector: Text = Field("", description="Cluster labels, as for kubectl -l.")


class GateQuery(Schema):
    agent: Text
    version: Text
    selector: Text = Field("", description="Cluster labels, as for kubectl -l.")
    min_nodes: int = Field(FEWEST_NODES, ge=1, description="The fewest nodes on which the version can pass.")


class EvidenceQuery(Schema):
    requirement: Text = Field(description="Its name.")
    since: Moment = Field(description="UTC, unless it has an offset.")
    until: Moment


@router.get("/agents", response=Page[Agent])
def list_agents(request: HttpRequest, query: Query[AgentFilter]) -> object:
    """Each agent across the fleet, as `everynode agents` gives it."""
    try:
        found = overviews_named(Directory.of(request.user, query.selector), query.name)
    except NoSuchAgentError as error:
        raise HttpError(404, str(error)) from None
    return query.page(found, documents.agent)


@router.get("/gate", response=GateAnswer)
def gate(request: HttpRequest, query: Query[GateQuery]) -> object:
    """Whether a version of an agent is doing worse than the others."""
    directory = Directory.of(request.user, query.selector)
    try:
        return gate_document(directory, query.agent, query.version, query.min_nodes)
    except NoSuchAgentError as error:
        raise HttpError(404, str(error)) from None


@router.get("/incidents", response=Page[FleetIncident])
def list_incidents(request: HttpRequest, query: Query[Paging]) -> object:
    """Open findings of one agent, with one cause, in several clusters. Worst first."""
    return query.page(incidents_among(Finding.objects.open().visible_to(request.user)), _incident)


@router.get("/evidence", response=Statement)
def evidence(request: HttpRequest, query: Query[EvidenceQuery]) -> object:
    """How well a requirement was met over a period."""
    try:
        return statement_of(gather_evidence(query.requirement, query.since, query.until, request.user))
    except NoSuchRequirementError as error:
        raise HttpError(404, str(error)) from None


def _incident(incident: Incident) -> dict[str, object]:
    worked_out = {"id": incident.key, "finding_ids": [part.finding for part in incident.parts]}
    return filled(FleetIncident, incident, **worked_out)
