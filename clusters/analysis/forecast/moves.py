"""The part that the controller and admission play: which pods go, are made, or are refused."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from clusters.analysis.admission import Admission
from clusters.analysis.forecast.shapes import After, NewNodes
from clusters.analysis.nodes import live_nodes
from clusters.analysis.placement import desired_on, place
from clusters.analysis.preview import Effect, NodePair, OnNewNodes, Share, effect_on, pod_holders, why_not
from clusters.kube.observation import DaemonSet, Node, Observation


@dataclass
class Fate:
    """One DaemonSet through a change. A deleted one keeps its old self in `daemonset`."""

    daemonset: DaemonSet
    old: DaemonSet | None
    effect: Effect
    is_deleted: bool = False
    has_new_template: bool = False
    # The names of live nodes where the controller makes a pod because of this change.
    fresh: set[str] = field(default_factory=set)
    # Of those, the nodes where it takes the place of an old pod.
    replacing: set[str] = field(default_factory=set)
    # Nodes whose old pod stays until someone deletes it, and whose next pod will differ.
    deferred: set[str] = field(default_factory=set)

    @property
    def rolls(self) -> bool:
        return self.has_new_template and self.daemonset.strategy != "OnDelete"

    @property
    def removed(self) -> set[str]:
        return {*self.effect.stops, *self.effect.rolled_off}


class Mover:
    def __init__(self, before: Observation, after: After) -> None:
        self.before = before
        self.after = after
        self.old_admission = Admission(before, before)
        self.admission = Admission(after.cluster, before)
        self.nodes = {node.name: node for node in after.cluster.nodes}
        self.live = {node.name for node in live_nodes(before)}
        pairs = [(node, self.nodes.get(node.name)) for node in before.nodes]
        self.live_pairs: list[NodePair] = [(old, new) for old, new in pairs if old.name in self.live]
        self.changed_pairs: list[NodePair] = [
            (old, new) for old, new in pairs if old != new or old.name in after.replaced_nodes
        ]
        self._holders = pod_holders(before, {node.name for node in before.nodes})

    @cached_property
    def served(self) -> dict[str, set[str]]:
        """By DaemonSet UID, the nodes where a pod of it has been scheduled."""
        bound = replace(self.before, pods=tuple(pod for pod in self.before.pods if pod.bound))
        return pod_holders(bound, {node.name for node in self.before.nodes})

    def fates(self) -> list[Fate]:
        olds = {each.uid: each for each in self.before.daemonsets if not each.deleting}
        news = {each.uid: each for each in self.after.cluster.daemonsets if not each.deleting}
        deleted = [self._deleted(old) for uid, old in olds.items() if uid not in news]
        return [*deleted, *(self._kept(olds.get(uid), new) for uid, new in news.items())]

    def _deleted(self, old: DaemonSet) -> Fate:
        stops = tuple(sorted(self._holders[old.uid]))
        effect = Effect(old.namespace, old.name, stops=stops, why="The DaemonSet is deleted.")
        return Fate(old, old, self._with_new_nodes(effect, old, None), is_deleted=True)

    def _kept(self, old: DaemonSet | None, new: DaemonSet) -> Fate:
        has_new_template = old is None or new.uid in self.after.new_templates
        holders = self._holders[new.uid]
        # A down node's pod serves nothing, and is made again when the node is back.
        pairs = self.live_pairs if has_new_template else self.changed_pairs
        if old is None:
            effect = Effect(new.namespace, new.name, starts=tuple(sorted(self._desired(new))))
        else:
            effect = effect_on(
                replace(old, strategy=new.strategy),
                holders,
                pairs,
                new_template=new.scheduling if has_new_template else None,
                replaced=self.after.replaced_nodes,
            )
        fate = Fate(new, old, self._with_new_nodes(effect, old, new), has_new_template=has_new_template)
        self._find_fresh_pods(fate, holders)
        self._refuse(fate)
        return fate

    def _desired(self, daemonset: DaemonSet) -> set[str]:
        return desired_on(daemonset.scheduling, self.nodes.values()) & self.live

    def _find_fresh_pods(self, fate: Fate, holders: set[str]) -> None:
        replaced = self.after.replaced_nodes
        fate.fresh = set(fate.effect.starts) & self.live
        is_admitted_otherwise = fate.old is not None and self._is_admitted_otherwise(fate.old, fate.daemonset)
        if not (fate.has_new_template or replaced or is_admitted_otherwise):
            return
        desired = self._desired(fate.daemonset)
        fate.fresh |= desired & replaced
        if fate.has_new_template:
            fate.fresh |= desired - holders
        if fate.rolls:
            fate.replacing = (desired & holders) - replaced
            fate.fresh |= fate.replacing
        elif fate.has_new_template or is_admitted_otherwise:
            fate.deferred = desired - fate.fresh

    def _is_admitted_otherwise(self, old: DaemonSet, new: DaemonSet) -> bool:
        """A change to a namespace or a class reaches only the pods that are made after it."""
        was, becomes = self.old_admission, self.admission
        return (
            bool(becomes.refusal(new) and not was.refusal(old))
            or was.claim(old) != becomes.claim(new)
            or was.added_selectors(old) != becomes.added_selectors(new)
        )

    def _refuse(self, fate: Fate) -> None:
        refused = fate.fresh | fate.deferred
        if refused and (refusal := self.admission.refusal(fate.daemonset, fate.has_new_template)):
            starts = tuple(name for name in fate.effect.starts if name not in refused)
            fate.effect = replace(fate.effect, starts=starts, refused=tuple(sorted(refused)), refusal=refusal)

    def _with_new_nodes(self, effect: Effect, old: DaemonSet | None, new: DaemonSet | None) -> Effect:
        if not self.after.new_nodes:
            return effect
        was_refused = old is not None and bool(self.old_admission.refusal(old))
        refusal = self.admission.refusal(new, new.uid in self.after.new_templates) if new else ""
        judged = []
        for pool in self.after.new_nodes:
            before = _share(None if was_refused else old, pool.before)
            after = _share(None if refusal else new, pool.after)
            # A pool that the change leaves alone is worth a word only if its new nodes fare otherwise.
            if pool.before != pool.after or before != after or len(self.after.new_nodes) == 1:
                judged.append((OnNewNodes(pool.pool, before, after), pool))
        if not judged:
            return effect
        judged.sort(key=lambda pair: (not pair[0].is_loss, pair[0].before == pair[0].after))
        effect = effect.on_new_nodes([each for each, _ in judged])
        return _with_reason(effect, new, judged[0][1], refusal) if new else effect


def _share(daemonset: DaemonSet | None, nodes: Sequence[Node]) -> Share | None:
    return Share.of([bool(daemonset and place(daemonset.scheduling, node).desired) for node in nodes])


def _with_reason(effect: Effect, daemonset: DaemonSet, pool: NewNodes, refusal: str) -> Effect:
    placements = [place(daemonset.scheduling, node) for node in pool.after]
    reasons = [why_not(placement) or refusal for placement in placements]
    return replace(
        effect,
        lacks_toleration=any(placement.taints for placement in placements),
        why=effect.why or next(filter(None, reasons), ""),
    )
