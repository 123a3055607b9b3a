"""What it does to each DaemonSet when a pool gains nodes, or loses some that nobody can name yet."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clusters.analysis.forecast.moves import Fate, Mover
from clusters.analysis.forecast.shapes import NewNodes
from clusters.analysis.placement import place
from clusters.analysis.policy import Policy
from clusters.analysis.preview import Share, pod_holders, unserved
from clusters.analysis.wording import count, listing


def scale(mover: Mover, fates: Sequence[Fate], policy: Policy) -> list[str]:
    """Adds to each fate's effect, and gives the cautions."""
    cautions: list[str] = []
    for pool in mover.after.new_nodes:
        if pool.replaces_members:
            cautions += _left_to_chance(fates, pool)
        if pool.growth < 0:
            _shrink(mover, fates, pool)
        elif pool.growth > 0 or pool.may_grow:
            cautions += _grow(mover, [fate for fate in fates if not fate.is_deleted], pool, policy)
    return cautions


def _left_to_chance(fates: Sequence[Fate], pool: NewNodes) -> Iterator[str]:
    """A node's successor need not be of its kind, where the pool allows several."""
    for fate in fates:
        share = Share.of([place(fate.daemonset.scheduling, node).desired for node in pool.after])
        if share is Share.SOME and not fate.is_deleted:
            fate.effect = replace(fate.effect, misses_added_nodes=True)
            subject = fate.daemonset.subject
            yield f"{subject} runs only on some new nodes of {pool.pool}, so a replacement may lack it."


def _shrink(mover: Mover, fates: Sequence[Fate], pool: NewNodes) -> None:
    holders = pod_holders(mover.before, set(pool.members))
    for fate in fates:
        pods = min(-pool.growth, len(holders[fate.daemonset.uid]))
        fate.effect = replace(fate.effect, scaled_away=fate.effect.scaled_away + pods)


def _grow(mover: Mover, fates: Sequence[Fate], pool: NewNodes, policy: Policy) -> Iterator[str]:
    lacking = []
    for fate in fates:
        placements = [place(fate.daemonset.scheduling, node) for node in pool.after]
        is_wanted = any(each.desired for each in placements)
        is_refused = is_wanted and bool(mover.admission.refusal(fate.daemonset, fate.has_new_template))
        if is_refused or any(each.taints for each in placements):
            lacking.append(fate.daemonset.subject)
            fate.effect = replace(fate.effect, misses_added_nodes=True)
        elif is_wanted:
            fate.effect = replace(fate.effect, scaled_onto=fate.effect.scaled_onto + pool.growth)
    added = f"The {count(pool.growth, 'new node') if pool.growth else 'new nodes'} of {pool.pool}"
    if lacking:
        yield f"{added} will lack {listing(lacking, len(lacking))}."
    daemonsets = [fate.daemonset for fate in fates]
    for agent in policy.required:
        lacks = [bool(unserved(agent, daemonsets, [node])) for node in pool.after]
        if any(lacks):
            yield f"{added} {'will' if all(lacks) else 'may'} lack the required agent {agent.name}."
