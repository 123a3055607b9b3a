"""What a provider declares. Forms, rules, previews and exports all follow from it."""

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import ClassVar, NamedTuple

from clusters.kube.connection import Plugin
from clusters.kube.observation import Expression, Node, Value
from clusters.kube.pool_names import pool_of
from clusters.kube.wire import Json
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers.clients import PoolClient, Source
from clusters.pools.providers.links import Linking, SignIn
from clusters.pools.providers.plans import PlanRules
from clusters.pools.scripts import Export
from clusters.pools.spec import PoolSpec, title_of

SIZE_LABEL = "node.kubernetes.io/instance-type"
ARCH_LABEL = "kubernetes.io/arch"
OS_LABEL = "kubernetes.io/os"
ZONE_LABEL = "topology.kubernetes.io/zone"
# Kubelets and cloud controllers set these, and set them back.
KUBELET_LABELS = (
    "kubernetes.io/",
    "beta.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
    "topology.kubernetes.io/",
    SIZE_LABEL,
)


class Access(StrEnum):
    READ_ONLY = "read-only"
    AT_CREATION = "at creation"
    EDITABLE = "editable"


class Reach(StrEnum):
    """Whether an edit reaches the nodes that exist already."""

    YES = "yes"
    PROBABLY = "probably"
    NO = "no"


class Field(Value, frozen=True):
    access: Access
    required: bool = False
    low: int | None = None
    high: int | None = None
    choices: tuple[str, ...] = ()
    default: int | str | None = None
    # The provider's own word for the field, and a value to show in an empty box.
    title: str = ""
    example: str = ""
    # Its box takes a whole row.
    is_long: bool = False


class Problem(Value, frozen=True):
    """A broken rule. `key` picks out one label, taint or tag of the field."""

    field: str
    message: str
    key: str = ""


class Replacement(Value, frozen=True):
    """The nodes that an edit makes the platform replace."""

    nodes: tuple[str, ...]
    # None where the pace is not known. 0 where the platform is not allowed to start.
    at_a_time: int | None = None
    # What may hold it up, in sentences.
    remarks: tuple[str, ...] = ()


class SpecEdit(NamedTuple):
    """An edit of a pool's definition, with what its exports need."""

    resource_id: str
    name: str
    before: PoolSpec | None
    after: PoolSpec | None
    # The provider's own JSON for the pool. Empty for a new pool.
    raw: Json
    # For kubectl: that of the cluster which holds the pool's object.
    context: str = ""


class Provider:
    key: ClassVar[str]
    title: ClassVar[str]
    # Who answers, in a sentence: "Azure accepted the request."
    platform: ClassVar[str]
    # A name that PoolSpec lacks is a field of the provider's own, kept as text in `PoolSpec.own`.
    fields: ClassVar[dict[str, Field]]
    # Whether pools have a definition from which new nodes are made. If not, edits are written to nodes.
    manages_pools: ClassVar[bool]
    creates_pools: ClassVar[bool] = True
    # If not, a pool's count is the number of its nodes.
    reports_count: ClassVar[bool] = True
    # An autoscaler may move the count although the spec says nothing of one.
    count_drifts: ClassVar[bool] = False
    labels_reach: ClassVar[Reach] = Reach.YES
    taints_reach: ClassVar[Reach] = Reach.YES
    # Said wherever one of its pools is shown or edited.
    notice: ClassVar[str] = ""
    # None if pools are found without a link.
    linking: ClassVar[Linking | None] = None
    # The label that names the pool on each of its nodes, where no other provider's nodes have it.
    pool_label: ClassVar[str] = ""
    # The kinds of Kubernetes object that define its pools, and the Terraform resource types that do.
    kinds: ClassVar[tuple[str, ...]] = ()
    # The endings of the kinds that its pools refer to for the rest of a node. Those objects are not read.
    template_kinds: ClassVar[tuple[str, ...]] = ()
    terraform_types: ClassVar[tuple[str, ...]] = ()
    plan_rules: ClassVar[PlanRules] = PlanRules()

    # What pools are.

    def answers_for(self, resource_id: str) -> bool:
        return False

    def read(self, resource_id: str, raw: Json) -> PoolSpec:
        """From the provider's own JSON."""
        raise NotImplementedError

    def resource_id_of(self, document: Json) -> str:
        """For an object of one of its `kinds`."""
        raise NotImplementedError

    def serves(self, resource_id: str, nodes: Sequence[Node]) -> bool:
        """Whether objects with this resource ID, found in a cluster, define that cluster's own nodes."""
        return True

    def has_node(self, name: str, node: Node, pool_label: str) -> bool:
        """Whether the pool of this name holds the node. `pool_label` is the one that an admin named."""
        if self.pool_label:
            return node.labels.get(self.pool_label) == name
        return pool_of(node, pool_label) == name

    def made(self, node: Node) -> bool:
        """Whether the node says that it comes from one of this provider's pools."""
        return self.pool_label in node.labels

    def cluster_named_by(self, node: Node) -> str:
        """The platform's name for the node's cluster, if the node says."""
        return ""

    def read_terraform(self, resource_type: str, values: Json) -> list[PoolSpec]:
        """From one side of a resource's change in a plan."""
        raise NotImplementedError

    def placed(self, resource_id: str, spec: PoolSpec) -> PoolSpec:
        """With the fields that the resource ID gives."""
        return spec

    def blank(self, resource_id: str, others: Sequence[PoolSpec]) -> PoolSpec:
        """What the editor of a new pool starts from, before the defaults in `fields`."""
        return self.placed(resource_id, PoolSpec(""))

    def title_of(self, name: str) -> str:
        declared = self.fields.get(name)
        return declared.title if declared and declared.title else title_of(name)

    # What may be edited.

    def settable(self, creating: bool) -> dict[str, Field]:
        allowed = (Access.EDITABLE, Access.AT_CREATION) if creating else (Access.EDITABLE,)
        return {name: field for name, field in self.fields.items() if field.access in allowed}

    def fixed_fields(self, spec: PoolSpec) -> Mapping[str, str]:
        """Fields that are editable in general but not on this pool, each with the reason."""
        return {}

    def tidied(self, spec: PoolSpec) -> PoolSpec:
        """With its own fields spelt as `read` would give them back."""
        return spec

    def owns_label(self, key: str) -> bool:
        """Whether the platform sets it. Such labels and taints pass through every edit unchanged."""
        raise NotImplementedError

    def owns_taint(self, key: str) -> bool:
        raise NotImplementedError

    def problems(
        self, before: PoolSpec | None, after: PoolSpec | None, others: Sequence[PoolSpec]
    ) -> Iterator[Problem]:
        """Rules beyond those that `fields` can state."""
        return iter(())

    # What an edit does.

    def declared(self, spec: PoolSpec) -> LabelsAndTaints:
        """The labels and taints of the spec that every node of the pool should have."""
        return spec.marks

    def new_node(self, spec: PoolSpec, members: Sequence[Node], cluster: Sequence[Node]) -> LabelsAndTaints:
        """The labels and taints of a node made from the spec, with those that the platform adds."""
        return spec.marks

    def inherited(self, current: PoolSpec, members: Sequence[Node]) -> LabelsAndTaints:
        """What the nodes got from somewhere other than the spec, and new ones will get too."""
        return LabelsAndTaints()

    def open_labels(self, spec: PoolSpec) -> Sequence[Expression]:
        """Limits on the labels whose value the platform chooses for each new node."""
        return ()

    def chooses_label(self, key: str) -> bool:
        """Whether the platform chooses this label for each new node even if the spec sets no limit on it."""
        return False

    def in_place(self, edit: MarkEdit, before: PoolSpec, after: PoolSpec) -> MarkEdit:
        """The part of an edit that reaches the nodes that exist."""
        labels = MarkEdit() if self.labels_reach == Reach.NO else edit
        taints = MarkEdit() if self.taints_reach == Reach.NO else edit
        return MarkEdit(labels.set_labels, labels.remove_labels, taints.add_taints, taints.remove_taints)

    def replacement(self, before: PoolSpec, after: PoolSpec, members: Sequence[Node]) -> Replacement | None:
        return None

    def raises_bound(self, before: PoolSpec, after: PoolSpec) -> bool:
        """Whether an autoscaler may add more nodes than it could before."""
        return (after.max_count or 0) > (before.max_count or before.count or 0)

    def unjudged(self, before: PoolSpec, after: PoolSpec) -> str:
        """Why it cannot be told which agents its nodes will get, if that is so."""
        return ""

    def cautions(self, before: PoolSpec | None, after: PoolSpec) -> Iterator[str]:
        return iter(())

    # Reaching the platform.

    def open(self, source: Source) -> PoolClient:
        """Imports the platform's SDK, so that only a worker which needs it pays for it."""
        raise NotImplementedError

    def account_of(self, resource_id: str) -> str:
        """The same for links whose requests the platform counts together."""
        return resource_id

    def exports(self, edit: SpecEdit) -> list[Export]:
        raise NotImplementedError

    def replaces_plugin(self, plugin: Plugin) -> bool:
        """Whether `cluster_token` gives the token that this kubeconfig plug-in would print."""
        return False

    def role_in(self, plugin: Plugin) -> str:
        """The identity that the plug-in is told to take on."""
        return ""

    def cluster_token(self, resource_id: str, sign_in: SignIn) -> str:
        raise NotImplementedError


def kubelet_labels(system: str, arch: str, size: str = "") -> dict[str, str]:
    labels = {OS_LABEL: system, ARCH_LABEL: arch, f"beta.{OS_LABEL}": system, f"beta.{ARCH_LABEL}": arch}
    return labels | ({SIZE_LABEL: size} if size else {})


def labels_from_elsewhere(current: PoolSpec, members: Sequence[Node]) -> LabelsAndTaints:
    """Those that every node has and the spec lacks: from an image, a start-up script or a controller."""
    shared = LabelsAndTaints.shared_by(members).labels
    return LabelsAndTaints({key: value for key, value in shared.items() if key not in current.node_labels})
