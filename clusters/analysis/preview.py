"""What an edit does to daemon pods: the controller's placement, run before and after it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import Self

from msgspec.structs import replace

from clusters.analysis.placement import Placement, Placer, desired_on, place
from clusters.analysis.policy import RequiredAgent
from clusters.analysis.required import required_nodes
from clusters.analysis.wording import listing
from clusters.kube.observation import DaemonSet, Node, Observation, Scheduling, Value

# A node as it is and as the edit leaves it. None is a node that does not exist then.
NodePair = tuple[Node | None, Node | None]


class Share(StrEnum):
    """How many of the kinds of node that a pool may make get a pod."""

    NONE = "none"
    SOME = "some"
    ALL = "all"

    @classmethod
    def of(cls, answers: Sequence[bool]) -> "Share | None":
        if not answers:
            return None
        return cls.ALL if all(answers) else cls.SOME if any(answers) else cls.NONE


def is_worse(before: Share | None, after: Share | None) -> bool:
    order = list(Share)
    return before is not None and after is not None and order.index(after) < order.index(before)


class OnNewNodes(Value, frozen=True):
    pool: str
    # None where there is no such pool.
    before: Share | None = None
    after: Share | None = None

    @property
    def is_loss(self) -> bool:
        return is_worse(self.before, self.after or Share.NONE)


class Effect(Value, frozen=True):
    """What an edit does to one DaemonSet. Each tuple holds names of existing nodes."""

    namespace: str
    name: str
    stops: tuple[str, ...] = ()
    stranded: tuple[str, ...] = ()
    starts: tuple[str, ...] = ()
    # Stranded pods that are desired again.
    rescued: tuple[str, ...] = ()
    # Pods that go as a changed template rolls out, or as their nodes are replaced, and get no successor.
    rolled_off: tuple[str, ...] = ()
    # Whether a node made from the pool's spec gets the pod; None where there is no such pool.
    new_before: bool | None = None
    new_after: bool | None = None
    # A new node is selected, and only a taint keeps the pod off it.
    lacks_toleration: bool = False
    # Why the nodes that lose the pod lose it.
    why: str = ""
    # By pool, worst first. `new_before` and `new_after` tell of the first.
    new_nodes: tuple[OnNewNodes, ...] = ()
    # Where its next pod stays Pending, even after preemption.
    no_room: tuple[str, ...] = ()
    why_no_room: str = ""
    # Where its next pod gets in only by preempting others.
    preempts: tuple[str, ...] = ()
    pushes_out: str = ""
    # Where the API server refuses to make its next pod.
    refused: tuple[str, ...] = ()
    refusal: str = ""
    # As pools scale: the most pods that go with their nodes, and how many added nodes it is meant for.
    scaled_away: int = 0
    scaled_onto: int = 0
    misses_added_nodes: bool = False

    def on_new_nodes(self, pools: Sequence[OnNewNodes]) -> Self:
        """A fall from all new nodes to some of them counts as a loss."""
        worst = pools[0]
        return replace(
            self,
            new_nodes=tuple(pools),
            new_before=None if worst.before is None else worst.before is not Share.NONE,
            new_after=None if worst.after is None else worst.after is not Share.NONE and not worst.is_loss,
        )

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def on_some_new_nodes(self) -> bool:
        return bool(self.new_nodes) and self.new_nodes[0].after is Share.SOME

    @property
    def moves_pods(self) -> bool:
        return bool(self.stops or self.stranded or self.starts or self.rolled_off)

    @property
    def is_felt(self) -> bool:
        on_nodes = self.moves_pods or bool(self.rescued or self.no_room or self.preempts or self.refused)
        on_new_nodes = any(each.before != each.after for each in self.new_nodes)
        by_scaling = bool(self.scaled_away or self.scaled_onto or self.misses_added_nodes)
        # A deleted pool takes nothing from an agent that it never had.
        if {(each.before, each.after) for each in self.new_nodes} == {(Share.NONE, None)}:
            return on_nodes or by_scaling
        return on_nodes or on_new_nodes or by_scaling or self.new_before != self.new_after

    @property
    def is_loss(self) -> bool:
        on_nodes = self.stops or self.stranded or self.rolled_off or self.no_room or self.refused
        return bool(on_nodes or (self.new_before and not self.new_after))


def pod_holders(observation: Observation, among: set[str]) -> dict[str, set[str]]:
    """By DaemonSet UID, those of the named nodes that have a pod which is not already on its way out."""
    holders: dict[str, set[str]] = defaultdict(set)
    if "pods" in observation.missing:
        for daemonset in observation.daemonsets:
            holders[daemonset.uid] = desired_on(daemonset.scheduling, observation.nodes) & among
    for pod in observation.pods:
        if pod.node_name in among and pod.gone_by is None:
            holders[pod.owner_uid].add(pod.node_name)
    return holders


def effect_on(
    daemonset: DaemonSet,
    holders: Collection[str],
    nodes: Iterable[NodePair],
    new_node: NodePair = (None, None),
    new_template: Scheduling | None = None,
    replaced: Collection[str] = (),
) -> Effect:
    """`new_template` is given when the edit changes the pod template, even if not its placement.

    `replaced` names the nodes that give way to new machines.
    """
    was, becomes = Placer(daemonset.scheduling), Placer(new_template or daemonset.scheduling)
    rolls = new_template is not None and daemonset.strategy != "OnDelete"
    moves: dict[str, list[str]] = defaultdict(list)
    why = ""
    for old, new in nodes:
        if old is not None:
            after = becomes(new) if new else _GONE
            if old.name in replaced and old.name in holders and not after.desired:
                move = "rolled_off"
            else:
                move = _move(was(old), after, old.name in holders, rolls)
            if move:
                moves[move].append(old.name)
                why = why or why_not(after)
    on_new = [place(daemonset.scheduling, node) if node else None for node in new_node]
    new_before, new_after = (placement.desired if placement else None for placement in on_new)
    return replace(
        Effect(daemonset.namespace, daemonset.name),
        **{move: tuple(sorted(names)) for move, names in moves.items()},
        new_before=new_before,
        new_after=new_after,
        lacks_toleration=bool(on_new[1] and on_new[1].taints),
        why=why or (why_not(on_new[1]) if on_new[1] else ""),
    )


_GONE = Placement("NodeRemoved", "The nodes are removed.")


def _move(before: Placement, after: Placement, has_pod: bool, rolls: bool) -> str:
    if not has_pod:
        return "starts" if after.desired and not before.desired else ""
    if not after.keeps_pod:
        return "stops" if before.keeps_pod else ""
    if after.desired:
        return "" if before.desired else "rescued"
    if rolls:
        return "rolled_off"
    return "stranded" if before.desired else ""


def why_not(placement: Placement) -> str:
    if placement.taints:
        return f"It does not tolerate {listing([str(taint) for taint in placement.taints])}."
    return placement.detail


def unserved(agent: RequiredAgent, daemonsets: Iterable[DaemonSet], nodes: Sequence[Node]) -> set[str]:
    """The nodes that need the agent, and on which the controller wants none of its variants."""
    needing = required_nodes(agent, nodes)
    names = {node.name for node in needing}
    for daemonset in daemonsets:
        if daemonset.subject in agent.daemonsets:
            names -= desired_on(daemonset.scheduling, needing)
    return names
