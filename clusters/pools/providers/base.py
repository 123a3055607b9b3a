"""What a provider declares. Forms, rules and previews all follow from it."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import ClassVar

from clusters.kube.observation import Node, Value
from clusters.pools.marks import LabelsAndTaints
from clusters.pools.spec import PoolSpec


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


class Problem(Value, frozen=True):
    """A broken rule. `key` picks out one label, taint or tag of the field."""

    field: str
    message: str
    key: str = ""


class Provider:
    key: ClassVar[str]
    title: ClassVar[str]
    fields: ClassVar[dict[str, Field]]
    # Whether pools can be created, scaled and deleted, and new nodes are made from the spec.
    manages_pools: ClassVar[bool]
    labels_reach: ClassVar[Reach] = Reach.YES
    taints_reach: ClassVar[Reach] = Reach.YES
    # Said wherever one of its pools is shown or edited.
    notice: ClassVar[str] = ""

    def settable(self, creating: bool) -> dict[str, Field]:
        allowed = (Access.EDITABLE, Access.AT_CREATION) if creating else (Access.EDITABLE,)
        return {name: field for name, field in self.fields.items() if field.access in allowed}

    def owns_label(self, key: str) -> bool:
        """Whether the platform sets it. Such labels and taints pass through every edit unchanged."""
        raise NotImplementedError

    def owns_taint(self, key: str) -> bool:
        raise NotImplementedError

    def new_node(self, spec: PoolSpec, members: Sequence[Node], cluster: Sequence[Node]) -> LabelsAndTaints:
        """The labels and taints of a node made from the spec, with those that the platform adds."""
        return spec.marks

    def problems(
        self, before: PoolSpec | None, after: PoolSpec | None, others: Sequence[PoolSpec]
    ) -> Iterator[Problem]:
        """Rules beyond those that `fields` can state."""
        return iter(())

    def cautions(self, before: PoolSpec | None, after: PoolSpec) -> Iterator[str]:
        return iter(())
