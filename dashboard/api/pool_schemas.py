"""What the API answers about pools, previews and changes."""

from datetime import datetime

from pydantic import BaseModel, Field

from clusters.models.changes import ChangeStatus
from dashboard.api.schemas import Object


class PoolSummary(BaseModel):
    cluster: str
    name: str
    provider: str
    node_count: int
    ready_count: int
    provisioning_state: str | None


class Pool(BaseModel):
    cluster: str
    name: str
    provider: str
    spec: Object
    editable: list[str] = Field(description="The fields of the spec that its provider can change.")
    nodes: list[str]
    drift: list[Object]


class NewNodes(BaseModel):
    """Whether a node made from the pool's spec gets the pod. Null where there is no such pool."""

    before: bool | None
    after: bool | None


class Effect(BaseModel):
    namespace: str
    name: str
    stops: list[str] = Field(description="Nodes whose pod is removed now.")
    stranded: list[str] = Field(description="Nodes whose pod stays, but is no longer desired.")
    starts: list[str]
    new_nodes: NewNodes
    rescued: list[str] = Field(description="Nodes whose stranded pod is desired again.")
    rolled_off: list[str] = Field(description="Nodes whose stranded pod the rollout removes.")
    why: str


class Difference(BaseModel):
    title: str
    before: list[str]
    after: list[str]


class Preview(BaseModel):
    warnings: list[str]
    daemonsets: list[Effect]
    notes: list[str]
    differences: list[Difference]
    needs_confirmation: bool


class DraftPreview(Preview):
    problems: list[str] = Field(description="Rules that the edit breaks. With any, it cannot be proposed.")


class Move(BaseModel):
    subject: str
    kind: str
    predicted: list[str]
    happened: list[str]


class Export(BaseModel):
    format: str
    text: str


class Change(BaseModel):
    id: int
    cluster: str
    kind: str
    subject: str
    title: str
    reason: str
    status: ChangeStatus
    result: str
    confirmation: str = Field(description="What must be repeated to apply it, or empty.")
    needs_approval: bool
    reverts: int | None
    proposed_by: str
    proposed_at: datetime
    approved_by: str
    approved_at: datetime | None
    applied_by: str
    queued_at: datetime | None
    finished_at: datetime | None
    changed_nodes: list[str]
    failed_nodes: dict[str, str] = Field(description="The reason, by node name.")
    preview: Preview
    outcome: list[Move]
    exports: list[Export] = Field(description="The same edit as commands, and as a patch.")
