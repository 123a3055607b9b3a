"""What the API answers. Kubernetes' own objects keep Kubernetes' spelling; our keys are snake_case."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from clusters.analysis.vocabulary import Code, EventKind, Health, Severity, State, SubjectKind

Object = dict[str, Any]
UNKNOWN = "True while nothing current is known of the cluster, so that this is only as last seen."


class Error(BaseModel):
    detail: str


class Cluster(BaseModel):
    id: int
    name: str
    labels: dict[str, str] = {}
    source: str
    observed_at: datetime | None
    error: str | None = Field(description="Why its data is unknown, if it is.")
    unknown: bool
    server_version: str
    node_count: int
    down_count: int
    missing: list[str] = Field(description="Resources that could not be read.")
    allow_changes: bool


class Coverage(BaseModel):
    covered: int
    eligible: int
    down: int


class DaemonSet(BaseModel):
    id: int
    cluster: str
    namespace: str
    name: str
    observed_at: datetime | None
    health: Health
    last_known_health: Health
    summary: str
    coverage: Coverage
    states: dict[str, int] = Field(description="How many nodes are in each state.")
    images: list[str]
    blocking_nodes: list[str]
    suspects: list[Object]
    hints: list[Object] = Field([], description="Like `suspects`, for splits too small to be proof.")
    causes: list[Object] = Field([], description="Worst first, each with its nodes, evidence and fix.")
    notes: list[str]
    status: Object = Field(description="The controller's ten status fields, as reported.")


class NodeFacts(BaseModel):
    pool: str | None
    ready: bool
    cordoned: bool
    labels: dict[str, str]
    taints: list[Object]
    conditions: list[Object]
    nodeInfo: dict[str, str]


class Node(NodeFacts):
    id: int
    cluster: str
    name: str
    stale: bool = Field(description=UNKNOWN)


class NodeState(BaseModel):
    cluster: str
    daemonset_id: int
    daemonset: str
    node_id: int
    node: str
    state: State
    desired: bool
    covered: bool
    reason: str
    detail: str
    restarts: int = 0
    since: datetime
    stale: bool = Field(description=UNKNOWN)


class Finding(BaseModel):
    id: int = Field(description="0 for a `cluster-unreachable` that no worker has recorded yet.")
    cluster: str
    code: Code
    severity: Severity
    subject_kind: SubjectKind
    subject: str
    message: str
    fix: str
    nodes: list[str]
    opened_at: datetime
    resolved_at: datetime | None
    silenced: bool
    acknowledged: bool
    stale: bool = Field(description=UNKNOWN)
    unconfirmed_since: datetime | None = Field(
        None, description="When it was last seen, if later data shows neither the problem nor its end."
    )
    outcome: str = Field("", description="Once resolved: `recovered`, `deleted`, `withdrawn` or `continued`.")
    note: str = Field("", description="Why it is unconfirmed, or how it ended.")
    unmet_requirements: list[str] = Field([], description="The requirements that are unmet for this cause.")


class DaemonSetSnapshot(BaseModel):
    at: datetime
    health: Health
    summary: str
    coverage: Coverage
    states: dict[str, int]
    images: list[str]
    status: Object


class NodeSnapshot(NodeFacts):
    at: datetime


class Event(BaseModel):
    at: datetime
    cluster: str
    kind: EventKind
    daemonset: str | None
    node: str | None
    message: str


class Rollout(BaseModel):
    cluster: str
    daemonset_id: int
    daemonset: str
    revision_number: int
    images: list[str]
    previous_images: list[str]
    started_at: datetime
    ended_at: datetime | None
    outcome: str
    ever_stalled: bool


class Gap(BaseModel):
    since: datetime
    until: datetime


class Availability(Gap):
    """Shares from 0 to 1. Unobserved time never counts as healthy."""

    observed: float
    healthy: float
    coverage: float | None = Field(description="The average over the observed time, if there was any.")
    gaps: list[Gap]


class Schedule(BaseModel):
    id: int
    name: str
    enabled: bool
    cron: str
    time_zone: str
    next_runs: list[datetime]


class Delivery(BaseModel):
    address: str
    status: str
    attempts: int
    error: str


class Report(BaseModel):
    id: int
    name: str
    schedule_id: int | None
    period_start: datetime
    period_end: datetime
    built: bool
    headline: str
    deliveries: list[Delivery]


class FullReport(Report):
    text: str
    html: str
    csv: str
