"""What the API answers about pools, previews and changes."""

from datetime import datetime

from pydantic import BaseModel, Field

from clusters.analysis.preview import Share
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


class PoolShare(BaseModel):
    """How many of a pool's new nodes get the pod. Null where there is no such pool."""

    pool: str
    before: Share | None
    after: Share | None


class Effect(BaseModel):
    namespace: str
    name: str
    stops: list[str] = Field(description="Nodes whose pod is removed now.")
    stranded: list[str] = Field(description="Nodes whose pod stays, but is no longer desired.")
    starts: list[str]
    no_room: list[str] = Field(
        [], description="Nodes where its next pod stays Pending, even after preemption."
    )
    new_nodes: NewNodes
    new_nodes_by_pool: list[PoolShare] = []
    rescued: list[str] = Field(description="Nodes whose stranded pod is desired again.")
    rolled_off: list[str] = Field(description="Nodes whose pod goes in a rollout, or with its machine.")
    preempts: list[str] = Field([], description="Nodes where its next pod gets in only by preempting.")
    refused: list[str] = Field([], description="Nodes whose next pod the API server refuses.")
    scaled_away: int = Field(0, description="The most pods that go as the pool shrinks.")
    scaled_onto: int = Field(0, description="How many of the nodes that the pool gains it is meant for.")
    why: str
    why_no_room: str = ""
    pushes_out: str = ""
    refusal: str = ""


class Percents(BaseModel):
    cpu: float | None
    memory: float | None
    pods: float | None


class Cost(BaseModel):
    """The percentage of one kind of node that DaemonSets request. Null where there is no such node."""

    pool: str
    instance_type: str
    before: Percents | None
    after: Percents | None


class Difference(BaseModel):
    title: str
    before: list[str]
    after: list[str]


class Preview(BaseModel):
    warnings: list[str]
    daemonsets: list[Effect]
    costs: list[Cost] = []
    arrival: str = Field("", description="in_place, new_nodes_only or replacement. Empty if no node changes.")
    new_nodes_inherit: bool = Field(
        True,
        description="If false, the edit is written to nodes. Each `new_nodes.after` then holds only once "
        "the same edit is made where the pool is defined.",
    )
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
    by_hand: bool = Field(False, description="It was made outside Everynode, which noticed and checked it.")
    stopped_by: str = ""
    queued_at: datetime | None
    finished_at: datetime | None
    changed_nodes: list[str]
    failed_nodes: dict[str, str] = Field(description="The reason, by node name.")
    preview: Preview
    outcome: list[Move]
    exports: list[Export] = Field(
        description="The same edit as commands, as a patch and as Terraform arguments."
    )
