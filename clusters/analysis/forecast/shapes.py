"""What goes into a preview, and what comes out."""

from collections.abc import Iterable
from typing import Self

from msgspec.structs import replace

from clusters.analysis.costs import CostChange
from clusters.analysis.preview import Effect
from clusters.analysis.verdicts import Finding
from clusters.kube.observation import Node, Observation, Value


class Risk(Value, frozen=True):
    """A warning that must be confirmed by typing the target's name."""

    code: str
    text: str


class NewNodes(Value, frozen=True):
    """Each kind of node that a pool makes, before and after. Empty where there is no such pool."""

    pool: str
    before: tuple[Node, ...] = ()
    after: tuple[Node, ...] = ()
    # How many nodes the pool gains or, below zero, loses from among `members`.
    growth: int = 0
    members: tuple[str, ...] = ()
    # False for an edit that is written to nodes: `after` holds only once the pool's definition has it.
    is_inherited: bool = True
    # Whether some of `members` give way to such nodes.
    replaces_members: bool = False
    # Whether its upper bound is raised, so that an autoscaler may add nodes later.
    may_grow: bool = False
    # The instance types that it may make. Empty if its spec does not name them.
    types_before: tuple[str, ...] = ()
    types_after: tuple[str, ...] = ()
    # Whether it passes over a type that is too small for its daemons, as Karpenter does.
    picks_what_fits: bool = False


class After(Value, frozen=True):
    """A cluster as a change leaves its objects. Its pods are still those of before: the engine moves them."""

    cluster: Observation
    # The UIDs of DaemonSets whose pod template changes, even if in nothing that an Observation holds.
    new_templates: frozenset[str] = frozenset()
    # The names of nodes that give way to new machines. Each stands in `cluster` for its successor.
    replaced_nodes: frozenset[str] = frozenset()
    new_nodes: tuple[NewNodes, ...] = ()
    # What only the maker of the change knows, such as how a provider carries it out.
    risks: tuple[Risk, ...] = ()
    cautions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def saying(
        self, risks: Iterable[Risk] = (), cautions: Iterable[str] = (), notes: Iterable[str] = ()
    ) -> Self:
        return replace(
            self,
            risks=(*self.risks, *risks),
            cautions=(*self.cautions, *cautions),
            notes=(*self.notes, *notes),
        )

    def with_objects(self, **objects: object) -> Self:
        return replace(self, cluster=replace(self.cluster, **objects))


class Preview(Value, frozen=True):
    effects: tuple[Effect, ...] = ()
    risks: tuple[Risk, ...] = ()
    cautions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # How many other DaemonSets were judged and are left as they are.
    unaffected: int = 0
    costs: tuple[CostChange, ...] = ()
    # Those that the change would open or widen, if they were asked for.
    findings: tuple[Finding, ...] = ()
    # What matters to this change and could not be judged, each with its reason.
    unjudged: tuple[str, ...] = ()
    # For an edit of one pool: "in_place", "new_nodes_only" or "replacement", if it changes nodes at all.
    arrival: str = ""
    new_nodes_inherit: bool = True

    @property
    def strands(self) -> bool:
        return any(effect.stranded for effect in self.effects)

    def worse_than(self, earlier: "Preview") -> list[str]:
        """What this preview warns of, or takes from a DaemonSet, that the earlier one did not."""
        known = {risk.code for risk in earlier.risks}
        losing = {effect.subject: bool(effect.stops) for effect in earlier.effects if effect.is_loss}
        return [
            *(risk.text for risk in self.risks if risk.code not in known),
            *(
                f"{effect.subject} would now lose pods."
                for effect in self.effects
                if effect.is_loss
                and (effect.subject not in losing or (effect.stops and not losing[effect.subject]))
            ),
        ]

    @property
    def warnings(self) -> list[str]:
        return [*(risk.text for risk in self.risks), *self.cautions]
