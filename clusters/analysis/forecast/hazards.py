"""What a preview warns of, whatever made the change."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clusters.analysis.forecast.moves import Fate, Mover
from clusters.analysis.forecast.room import surges
from clusters.analysis.forecast.shapes import NewNodes, Risk
from clusters.analysis.nodes import is_control_plane
from clusters.analysis.placement import desired_on, place
from clusters.analysis.policy import Policy, RequiredAgent
from clusters.analysis.preview import Share, is_worse, unserved, why_not
from clusters.analysis.required import required_nodes
from clusters.analysis.stalls import Stall, budget_of, foresee_stall
from clusters.analysis.wording import count, listing
from clusters.kube.observation import DaemonSet, Node


class LostCoverage(NamedTuple):
    agent: RequiredAgent
    nodes: list[str]
    # The pools whose new nodes lose it.
    pools: list[str]

    def risk(self, names_pools: bool) -> Risk:
        where = [f"{count(len(self.nodes), 'node')} ({listing(self.nodes)})"] if self.nodes else []
        if self.pools:
            where.append(f"new nodes of {name_pools(self.pools) if names_pools else 'the pool'}")
        text = f"The required agent {self.agent.name} loses coverage of {' and '.join(where)}."
        return Risk(f"required:{self.agent.name}", text)


def name_pools(pools: Sequence[str]) -> str:
    return f"{'pool' if len(pools) == 1 else 'pools'} {listing(pools)}"


def lost_coverage(mover: Mover, fates: Sequence[Fate], policy: Policy) -> Iterator[LostCoverage]:
    for agent in policy.required:
        variants = [fate for fate in fates if fate.daemonset.subject in agent.daemonsets]
        nodes = sorted(_lost_nodes(agent, variants, mover))
        pools = [
            each.pool
            for each in mover.after.new_nodes
            if each.is_inherited and _loses_pool(agent, variants, each, mover)
        ]
        if nodes or pools:
            yield LostCoverage(agent, nodes, pools)


def _lost_nodes(agent: RequiredAgent, variants: Sequence[Fate], mover: Mover) -> set[str]:
    is_touched = any(fate.has_new_template or fate.effect.is_loss for fate in variants)
    pairs = mover.live_pairs + mover.changed_pairs if is_touched else mover.changed_pairs
    needing = required_nodes(agent, [new for _, new in pairs if new])
    gap = {node.name for node in needing}
    for fate in variants:
        if not fate.is_deleted:
            # Under surge, the old pod serves on.
            kept_out = {*fate.effect.no_room, *fate.effect.refused} - (
                fate.replacing if surges(fate) else set()
            )
            gap -= desired_on(fate.daemonset.scheduling, needing) - kept_out
    old_gap = unserved(agent, [fate.old for fate in variants if fate.old], [old for old, _ in pairs if old])
    # Where its pod is Pending or refused already, there is no coverage to lose.
    served = {name for fate in variants for name in mover.served[fate.daemonset.uid]}
    old_gap |= {name for fate in variants for name in (*fate.effect.no_room, *fate.effect.refused)} - served
    # A stranded pod covers its node although it is not desired, until it is removed.
    removed = {name for fate in variants for name in fate.removed}
    return (gap - old_gap) | (gap & removed)


def _loses_pool(agent: RequiredAgent, variants: Sequence[Fate], pool: NewNodes, mover: Mover) -> bool:
    olds = [fate.old for fate in variants if fate.old and not mover.old_admission.refusal(fate.old)]
    news = [
        fate.daemonset
        for fate in variants
        if not fate.is_deleted and not mover.admission.refusal(fate.daemonset, fate.has_new_template)
    ]
    return is_worse(_served(agent, olds, pool.before) or Share.ALL, _served(agent, news, pool.after))


def _served(agent: RequiredAgent, daemonsets: Sequence[DaemonSet], nodes: Sequence[Node]) -> Share | None:
    return Share.of([not unserved(agent, daemonsets, [node]) for node in nodes])


def control_plane_risk(mover: Mover, fates: Sequence[Fate]) -> Iterator[Risk]:
    touched = {old.name for old, _ in mover.changed_pairs if old}
    for fate in fates:
        touched.update(fate.removed, fate.effect.stranded, fate.effect.starts)
    if names := [node.name for node in mover.before.nodes if node.name in touched and is_control_plane(node)]:
        nodes = count(len(names), "control-plane node")
        yield Risk("control-plane", f"This touches {nodes}: {listing(names)}.")


def stall_of(fate: Fate, mover: Mover) -> Stall | None:
    if not fate.rolls or fate.old is None:
        return None
    stuck = sorted({*fate.effect.no_room, *fate.effect.refused} & fate.fresh)
    budget = budget_of(fate.daemonset, len(fate.fresh))
    # Under surge an old pod is never given up for a new one that cannot start, so one such node is enough.
    if surges(fate):
        stalls = bool(fate.replacing.intersection(stuck))
    else:
        stalls = len(stuck) >= budget.size and len(fate.fresh) > budget.size and bool(fate.replacing)
    if stalls:
        holding = (
            "and the old pod is kept there" if budget.surge else f"which holds the whole budget ({budget})"
        )
        summary = f"The rollout is likely to stall: the new pod cannot start on {listing(stuck)}, {holding}."
        return Stall(tuple(stuck), summary)
    has_down_nodes = len(mover.live) < len(mover.before.nodes)
    if has_down_nodes and (summary := foresee_stall(fate.daemonset, mover.after.cluster)):
        return Stall(tuple(sorted(mover.nodes.keys() - mover.live)), summary)
    return None


def trouble_of(fate: Fate) -> str:
    """Why its pods will not start, or ""."""
    effect = fate.effect
    kept_out = effect.refused or effect.no_room
    if not kept_out:
        return ""
    is_deferred = fate.deferred.issuperset(kept_out)
    when = " Its present pods run on, and are lost as they are next replaced." if is_deferred else ""
    if effect.refused:
        return f"{effect.refusal}{when}"
    return f"Its pod will stay Pending on {count(len(kept_out), 'node')}. {effect.why_no_room}{when}"


def pod_cautions(fate: Fate) -> Iterator[str]:
    effect = fate.effect
    if trouble := trouble_of(fate):
        yield f"{effect.subject}: {trouble}"
    if effect.preempts:
        nodes = f"{count(len(effect.preempts), 'node')} ({listing(effect.preempts)})"
        yield f"{effect.subject} gets in by preempting on {nodes}. {effect.pushes_out}"


def template_cautions(fate: Fate, mover: Mover) -> Iterator[str]:
    """Mistakes in a new template that open no finding."""
    new, old = fate.daemonset, fate.old
    if not fate.has_new_template:
        return
    was_placed = old is None or desired_on(old.scheduling, mover.before.nodes)
    nodes = list(mover.nodes.values())
    if nodes and was_placed and not desired_on(new.scheduling, nodes):
        why = why_not(place(new.scheduling, nodes[0]))
        yield f"{new.subject} would run on none of the present nodes. On {nodes[0].name}, for one: {why}"
    is_newly_named = old is None or old.priority_class != new.priority_class
    if is_newly_named and not mover.admission.priority(new).is_known:
        yield (
            f"{new.subject}: PriorityClasses were not read. If there is none named {new.priority_class}, "
            "its pods will be refused."
        )


def rollout_cautions(fate: Fate) -> Iterator[str]:
    if not fate.has_new_template or fate.old is None:
        return
    if not fate.rolls:
        yield "This changes the pod template, but under OnDelete no pod restarts until someone deletes it."
        return
    staying = count(len(fate.replacing), "node")
    if fate.replacing or not fate.removed:
        yield f"This changes the pod template, so a rollout restarts the DaemonSet's pods on {staying}."
    if fate.effect.rolled_off:
        nodes = count(len(fate.effect.rolled_off), "node")
        yield f"The rollout deletes the pods on {nodes} with an untolerated taint, and makes no others."
