"""Adds one pool's change to a cluster's "after", by the same rules as the pool editor."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from clusters.analysis.forecast.shapes import After, Risk
from clusters.analysis.nodes import instance_type_of
from clusters.analysis.selectors import holds
from clusters.analysis.wording import count, listing
from clusters.kube.observation import Expression, Node
from clusters.kube.pool_names import pool_of
from clusters.pools.definitions import DefinedPool
from clusters.pools.edits import plan_pool_edit
from clusters.pools.marks import LabelsAndTaints
from clusters.pools.pool_effects import with_pool_edit
from clusters.pools.providers import PROVIDERS
from clusters.pools.spec import PoolSpec, changed_fields
from clusters.previews.proposal import PoolChange

_FROM_NODES = (
    "Its present definition is not known, so it is taken from its nodes. A label that is removed, or a "
    "requirement that is widened, would go unnoticed."
)


def members_of(change: PoolChange, nodes: Iterable[Node], pool_label: str) -> list[Node]:
    """A node that bears no provider's marks is taken at its pool's name. Another provider's is not."""

    def is_member(node: Node) -> bool:
        is_held = change.platform.has_node(change.name, node, pool_label)
        if is_held and change.platform.made(node):
            return True
        is_namesake = is_held or pool_of(node, pool_label) == change.name
        return is_namesake and not any(each.made(node) for each in PROVIDERS)

    return list(filter(is_member, nodes))


def is_same_pool(change: PoolChange, pool: DefinedPool) -> bool:
    return (pool.provider.key, pool.spec.name) == (change.provider, change.name)


def may_be_empty(spec: PoolSpec) -> bool:
    """A pool that makes nodes on demand has requirements, and no count."""
    return spec.count == 0 or spec.min_count == 0 or (spec.count is None and bool(spec.requirements))


def with_pool_change(
    after: After, change: PoolChange, current: PoolSpec | None, members: Sequence[Node]
) -> After:
    """`current` is the pool's definition as Everynode has read it. A plan brings its own."""
    made, before = After(after.cluster), change.before or current
    if before is None and members:
        before = _as_nodes_show(change, members)
        made = made.saying(cautions=[_FROM_NODES] if change.after else [])
    if changed_fields(before, change.after) or change.recreation:
        edit = plan_pool_edit("", before, change.after, members, provider=change.platform)
        if change.recreation:
            edit = replace(edit, replaced=tuple(node.name for node in members))
        made = with_pool_edit(made, edit, change.platform)
    if change.recreation:
        # The editor's words for how an edit arrives do not hold for a pool that is made again.
        risk = Risk("replaces", f"{change.recreation} This replaces {count(len(members), 'node')}.")
        made = replace(made, notes=(), risks=(risk, *(each for each in made.risks if each.code != risk.code)))
    return _joined(after, _resized(made, members), f"Pool {change.name}: ")


def _as_nodes_show(change: PoolChange, members: Sequence[Node]) -> PoolSpec:
    spec = change.after or PoolSpec(change.name, count=len(members))
    shared = LabelsAndTaints.shared_by(members)
    labels = {key: value for key, value in shared.labels.items() if key in spec.node_labels}
    taints = (t for t in shared.taints if t in spec.node_taints or not change.platform.owns_taint(t.key))
    requirements = tuple(_as_met(each, members) for each in spec.requirements)
    return replace(spec, requirements=requirements).with_marks(LabelsAndTaints(labels, tuple(taints)))


def _as_met(requirement: Expression, members: Sequence[Node]) -> Expression:
    """One that a node does not meet must have been otherwise."""
    seen = {node.labels.get(requirement.key, "") for node in members}
    if "" in seen or all(holds(requirement, node.labels) for node in members):
        return requirement
    return Expression(requirement.key, "In", tuple(sorted(seen)))


def _resized(made: After, members: Sequence[Node]) -> After:
    """A successor of another instance type has the room of the cluster's other nodes of that type, if any."""
    was = {node.name: instance_type_of(node) for node in members if node.name in made.replaced_nodes}
    nodes = made.cluster.nodes
    resized = {node.name for node in nodes if was.get(node.name, "") not in ("", instance_type_of(node))}
    if not resized:
        return made
    room = {instance_type_of(node): node.allocatable for node in nodes if node.name not in resized}
    unseen = sorted({instance_type_of(node) for node in nodes if node.name in resized} - room.keys())
    return made.with_objects(
        nodes=tuple(
            replace(node, allocatable=room.get(instance_type_of(node), {})) if node.name in resized else node
            for node in nodes
        )
    ).saying(
        cautions=[f"No node is of type {listing(unseen)} yet, so whether its agents fit is not known."]
        if unseen
        else []
    )


def _joined(earlier: After, later: After, prefix: str) -> After:
    """An editor shows one pool, so its sentences do not name it."""
    return replace(
        earlier,
        cluster=later.cluster,
        replaced_nodes=earlier.replaced_nodes | later.replaced_nodes,
        new_nodes=(*earlier.new_nodes, *later.new_nodes),
    ).saying(
        (replace(risk, text=prefix + risk.text) for risk in later.risks),
        (prefix + text for text in later.cautions),
        (prefix + text for text in later.notes),
    )
