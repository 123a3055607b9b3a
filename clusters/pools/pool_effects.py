"""The cluster as an edit of one pool leaves it, with what only the pool's provider knows."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clusters.analysis.forecast.shapes import After, NewNodes, Risk
from clusters.analysis.placement import place
from clusters.analysis.selectors import holds
from clusters.analysis.taints import NO_EXECUTE, tolerates
from clusters.analysis.wording import count, listing
from clusters.kube.observation import DaemonSet, Node, Observation, Taint
from clusters.kube.quantities import PODS
from clusters.pools.arrival import Arrival, arrival_of, crowding_caution
from clusters.pools.edits import PoolEdit
from clusters.pools.marks import HOSTNAME_LABEL, LabelsAndTaints, MarkEdit
from clusters.pools.new_nodes import instance_types, new_nodes
from clusters.pools.providers.base import Provider
from clusters.pools.spec import PoolSpec

# Not a name that a real node can have.
_NEW_NODE = "a new node"


def with_pool_edit(after: After, edit: PoolEdit, provider: Provider | None = None) -> After:
    """Adds the edit to what `after` already holds, so that a plan can change several pools.

    `provider` is for a pool that is defined somewhere to which Everynode has no link.
    """
    provider, cluster, names = provider or edit.provider, after.cluster, edit.members
    members = [node for node in cluster.nodes if node.name in names]
    daemonsets = [daemonset for daemonset in cluster.daemonsets if not daemonset.deleting]
    arrival = arrival_of_edit(edit, members, provider)
    was = _new_nodes(provider, edit, edit.before, members, cluster)
    made = _new_nodes(provider, edit, edit.after, _on_new_machines(provider, edit, members), cluster)
    evicting = _evicting_taints(edit)
    cautions = [*_timed_evictions(daemonsets, evicting)]
    if edit.after:
        cautions += _new_node_cautions(edit, edit.after, made, daemonsets, arrival)
        cautions += provider.cautions(edit.before, edit.after)
    if provider.manages_pools:
        cautions += _owners_of_the_lost(daemonsets, was, made)
    pool = NewNodes(
        edit.name,
        was,
        made,
        _growth(edit),
        tuple(names),
        is_inherited=provider.manages_pools,
        replaces_members=bool(edit.replaced),
        may_grow=bool(edit.before and edit.after and provider.raises_bound(edit.before, edit.after)),
        types_before=instance_types(provider, edit.before),
        types_after=instance_types(provider, edit.after),
        picks_what_fits=bool(edit.after and edit.after.requirements),
    )
    after = replace(
        after, new_nodes=(*after.new_nodes, pool), replaced_nodes=after.replaced_nodes | set(edit.replaced)
    )
    return after.with_objects(nodes=tuple(_edited_nodes(provider, edit, cluster, made))).saying(
        [*_replacement_risk(edit, arrival), *_pool_risks(edit, members, evicting)],
        cautions,
        _notes(provider, edit, arrival),
    )


def empty_pool(provider: Provider, spec: PoolSpec, *clusters: Observation) -> NewNodes:
    """A pool with no nodes that stays as it is, for a change to the DaemonSets of `clusters`."""
    templates = [daemonset.scheduling for cluster in clusters for daemonset in cluster.daemonsets]
    made = _as_nodes(new_nodes(provider, spec, (), clusters[0].nodes, templates))
    types = instance_types(provider, spec)
    return NewNodes(
        spec.name, made, made, types_before=types, types_after=types, picks_what_fits=bool(spec.requirements)
    )


def arrival_of_edit(edit: PoolEdit, nodes: Sequence[Node], provider: Provider | None = None) -> Arrival:
    if not (edit.before and edit.after) or edit.empties_pool:
        return Arrival()
    names = edit.members
    members = [node for node in nodes if node.name in names]
    return arrival_of(provider or edit.provider, edit.before, edit.after, members)


def undone_by(manager: str) -> Iterator[str]:
    if manager:
        yield f"{manager} manages this object and will undo the edit. To keep it, make it at the source."


def _edited_nodes(
    provider: Provider, edit: PoolEdit, cluster: Observation, made: Sequence[Node]
) -> Iterator[Node]:
    members, replaced = edit.members, set(edit.replaced)
    edits = {name: marks for group in edit.changing_groups for marks in [group.edit] for name in group.nodes}
    for node in cluster.nodes:
        if edit.empties_pool and node.name in members:
            continue
        if node.name in replaced and edit.before and edit.after:
            yield _successor(provider, edit.before, edit.after, node, made[0])
        elif node.name in edits:
            yield edits[node.name].applied_to(LabelsAndTaints.of(node)).on(node)
        else:
            yield node


def _successor(provider: Provider, before: PoolSpec, after: PoolSpec, node: Node, usual: Node) -> Node:
    """Like the node that it replaces, as far as the new spec allows."""
    edit = MarkEdit.between(*(provider.new_node(spec, (), ()) for spec in (before, after)))
    ruled_out = [each.key for each in provider.open_labels(after) if not holds(each, node.labels)]
    chosen = MarkEdit({key: usual.labels[key] for key in ruled_out if key in usual.labels}, tuple(ruled_out))
    successor = edit.applied_to(chosen.applied_to(LabelsAndTaints.of(node))).on(node)
    if node.allocatable and after.max_pods not in (None, before.max_pods):
        return replace(successor, allocatable=node.allocatable | {PODS: after.max_pods or 0})
    return successor


def _on_new_machines(provider: Provider, edit: PoolEdit, members: Sequence[Node]) -> Sequence[Node]:
    """New nodes are modelled on the present ones, but not in what follows from another machine or image."""
    if not (edit.before and edit.after):
        return members
    specs = (edit.before, edit.after.with_marks(edit.before.marks))
    of_machine = MarkEdit.between(*(provider.new_node(spec, (), ()) for spec in specs))
    if of_machine == MarkEdit():
        return members
    return [of_machine.applied_to(LabelsAndTaints.of(node)).on(node) for node in members]


def _new_nodes(
    provider: Provider, edit: PoolEdit, spec: PoolSpec | None, members: Sequence[Node], cluster: Observation
) -> tuple[Node, ...]:
    if spec is None:
        return ()
    templates = [daemonset.scheduling for daemonset in cluster.daemonsets]
    return _as_nodes(new_nodes(provider, spec, members, cluster.nodes, templates, edit.before))


def _as_nodes(kinds: Sequence[LabelsAndTaints]) -> tuple[Node, ...]:
    return tuple(
        Node("", _NEW_NODE, labels={HOSTNAME_LABEL: _NEW_NODE} | marks.labels, taints=marks.taints)
        for marks in kinds
    )


def _growth(edit: PoolEdit) -> int:
    """How many nodes an existing pool gains or loses, short of losing all."""
    before, after = edit.before, edit.after
    if not (before and after) or edit.empties_pool or after.expected_count in (None, before.expected_count):
        return 0
    return (after.expected_count or 0) - (before.count or 0)


def _replacement_risk(edit: PoolEdit, arrival: Arrival) -> Iterator[Risk]:
    if arrival.replaced:
        yield Risk("replaces", arrival.sentence)
    elif edit.replaced:
        yield Risk("replaces", f"This replaces {count(len(edit.replaced), 'node')}.")


def _evicting_taints(edit: PoolEdit) -> list[Taint]:
    added = {taint for group in edit.changing_groups for taint in group.edit.add_taints}
    if edit.after:
        added |= set(edit.after.node_taints) - set(edit.before.node_taints if edit.before else ())
    return sorted(taint for taint in added if taint.effect == NO_EXECUTE)


def _pool_risks(edit: PoolEdit, members: Sequence[Node], evicting: Sequence[Taint]) -> Iterator[Risk]:
    if edit.empties_pool:
        action = "Scaling to zero" if edit.after else "Deleting the pool"
        yield Risk(
            "empties", f"{action} removes {count(len(members), 'node')}, and everything that runs there."
        )
    if evicting:
        taints = listing([str(taint) for taint in evicting])
        if any(set(evicting) & set(group.edit.add_taints) for group in edit.changing_groups):
            harm = "evicts at once every pod that does not tolerate it: other workloads too, not only agents"
        else:
            harm = "keeps every pod that does not tolerate it off new nodes: other workloads too"
        yield Risk("no-execute", f"The NoExecute taint {taints} {harm}.")


def _timed_evictions(daemonsets: Sequence[DaemonSet], evicting: Sequence[Taint]) -> Iterator[str]:
    for daemonset in daemonsets:
        for taint in evicting:
            # Eviction goes by the first toleration that matches.
            first = next((each for each in daemonset.scheduling.tolerations if tolerates(each, taint)), None)
            if first and first.toleration_seconds is not None:
                yield (
                    f"{daemonset.subject} tolerates {taint} for only {first.toleration_seconds} s, so its "
                    "pods will be evicted and made again, over and over."
                )


def _new_node_cautions(
    edit: PoolEdit, spec: PoolSpec, made: Sequence[Node], daemonsets: Sequence[DaemonSet], arrival: Arrival
) -> Iterator[str]:
    wanted = _placed_on_any(daemonsets, made)
    pods = max(len(_placed_on_any(wanted, [node])) for node in made)
    if spec.max_pods is not None and pods >= spec.max_pods:
        yield f"maxPods is {spec.max_pods}, which leaves a node no room beyond {count(pods, 'daemon pod')}."
    if edit.before is None:
        kept_off = [
            each.subject for each in daemonsets if any(place(each.scheduling, node).taints for node in made)
        ]
        if kept_off:
            yield f"For lack of a toleration, {listing(kept_off)} will not run on this pool's nodes."
    if crowding := crowding_caution(arrival, wanted):
        yield crowding


def _owners_of_the_lost(
    daemonsets: Sequence[DaemonSet], was: Sequence[Node], made: Sequence[Node]
) -> Iterator[str]:
    """A toleration that is added in the cluster would be undone."""
    for daemonset in _placed_on_any(daemonsets, was) if was else daemonsets:
        if daemonset.managed_by and any(place(daemonset.scheduling, node).taints for node in made):
            source = f" ({daemonset.managed_from})" if daemonset.managed_from else ""
            owner = f"{daemonset.managed_by}{source}"
            yield f"{daemonset.subject} is managed by {owner}: add its toleration there."


def _placed_on_any(daemonsets: Sequence[DaemonSet], nodes: Sequence[Node]) -> list[DaemonSet]:
    return [each for each in daemonsets if any(place(each.scheduling, node).desired for node in nodes)]


def _notes(provider: Provider, edit: PoolEdit, arrival: Arrival) -> Iterator[str]:
    if provider.notice:
        yield provider.notice
    if not provider.manages_pools:
        return
    if arrival.replacement and arrival.replaced:
        yield from arrival.replacement.remarks
    elif arrival.sentence:
        yield arrival.sentence
    if edit.before and edit.after and (growth := _growth(edit)):
        now = edit.before.count or 0
        cause = "The new bounds imply scaling" if edit.after.autoscaling else "The pool scales"
        which = f" {provider.title} chooses which nodes go." if growth < 0 else ""
        yield f"{cause} from {now} to {count(now + growth, 'node')}.{which}"
