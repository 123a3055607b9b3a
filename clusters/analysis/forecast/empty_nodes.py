"""Whether the agents fit on a node that a pool has yet to make, where a node of its type shows its size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from clusters.analysis.admission import Admission
from clusters.analysis.fit import Resident, fits
from clusters.analysis.forecast.moves import Fate, Mover
from clusters.analysis.forecast.shapes import NewNodes
from clusters.analysis.nodes import instance_type_of
from clusters.analysis.placement import desired_on
from clusters.analysis.wording import listing
from clusters.kube.observation import DaemonSet, Node
from clusters.kube.quantities import Amounts


class TooSmall(NamedTuple):
    subject: str
    sentence: str


def too_small(mover: Mover, fates: Sequence[Fate]) -> Iterator[TooSmall]:
    """Only what the change brings about, and what no present node tells already."""
    sizes = _sizes(mover)
    told = {fate.daemonset.subject for fate in fates if fate.effect.no_room}
    for pool in mover.after.new_nodes:
        types = defaultdict(list)
        obstacles: dict[str, str] = {}
        for kind in (each for each in pool.types_after if each in sizes):
            for subject, obstacle in _newly_left_out(mover, fates, pool, kind, sizes[kind]).items():
                types[subject].append(kind)
                obstacles.setdefault(subject, obstacle)
        for subject in sorted(types.keys() - told):
            if pool.picks_what_fits and len(types[subject]) < len(pool.types_after):
                continue
            where = f"new nodes of pool {pool.pool} that are {listing(types[subject])}"
            yield TooSmall(subject, f"Its pod will stay Pending on {where}: {obstacles[subject]}.")


def unknown_sizes(mover: Mover) -> Iterator[str]:
    """A pool whose nodes are replaced gets a warning of its own."""
    known = _sizes(mover)
    for pool in mover.after.new_nodes:
        unseen = [kind for kind in pool.types_after if kind not in known and kind not in pool.types_before]
        if unseen and not pool.replaces_members:
            types = listing(unseen)
            yield f"No node is of type {types} yet, so whether agents fit in {pool.pool} is not known."


def _sizes(mover: Mover) -> dict[str, Amounts]:
    nodes = mover.before.nodes if mover.after.new_nodes else ()
    return {instance_type_of(node): node.allocatable for node in nodes if node.allocatable}


def _newly_left_out(
    mover: Mover, fates: Sequence[Fate], pool: NewNodes, kind: str, room: Amounts
) -> dict[str, str]:
    olds = [fate.old for fate in fates if fate.old and kind in pool.types_before]
    news = [fate.daemonset for fate in fates if not fate.is_deleted]
    already = _left_out(olds, mover.old_admission, pool.before[:1], room)
    left_out = _left_out(news, mover.admission, pool.after[:1], room)
    return {subject: obstacle for subject, obstacle in left_out.items() if subject not in already}


def _left_out(
    daemonsets: Iterable[DaemonSet], admission: Admission, nodes: Sequence[Node], room: Amounts
) -> dict[str, str]:
    """The scheduler takes the highest priority first. Among equals, the smallest are given the room."""
    wanted = [each for each in daemonsets if desired_on(each.scheduling, nodes)]
    claims = [(each.subject, admission.claim(each)) for each in wanted]
    residents: list[Resident] = []
    obstacles = {}
    for subject, claim in sorted(claims, key=lambda pair: (-pair[1].priority, pair[1].memory, pair[1].cpu)):
        fit = fits(claim, room, residents, preempts=False)
        if fit.has_room:
            residents.append(Resident(claim))
        else:
            obstacles[subject] = "; ".join(fit.obstacles)
    return obstacles
