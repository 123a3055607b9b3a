"""The "after" of each editor, with what only that editor knows. The engine works out the rest."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clusters.analysis.forecast.engine import foresee
from clusters.analysis.forecast.shapes import After, NewNodes, Preview, Risk
from clusters.analysis.placement import place
from clusters.analysis.policy import Policy
from clusters.analysis.taints import NO_EXECUTE, tolerates
from clusters.analysis.wording import count, listing
from clusters.kube.observation import DaemonSet, Node, Observation, Taint
from clusters.pools.edits import RUNTIME_CLASS, Edit, ObjectEdit, PoolEdit, Rollback, TolerationEdit
from clusters.pools.marks import HOSTNAME_LABEL, LabelsAndTaints, MarkEdit
from clusters.pools.providers.base import Reach
from clusters.pools.spec import PoolSpec

__all__ = ["Preview", "Risk", "preview_edit", "with_pool_edit"]

# Not a name that a real node can have.
_NEW_NODE = "a new node"


def preview_edit(edit: Edit, observation: Observation, policy: Policy) -> Preview:
    if isinstance(edit, PoolEdit):
        return foresee(observation, with_pool_edit(After(observation), edit), policy)
    if not edit.differences():
        return Preview()
    if edit.target.kind == RUNTIME_CLASS:
        return foresee(observation, _with_runtime_class(edit, observation), policy)
    return foresee(observation, _with_template(edit, observation), policy)


def with_pool_edit(after: After, edit: PoolEdit) -> After:
    """Adds the edit to what `after` already holds, so that a plan can change several pools."""
    cluster, names = after.cluster, edit.members
    members = [node for node in cluster.nodes if node.name in names]
    made_before, made_after = (_new_nodes(edit, spec, members, cluster) for spec in (edit.before, edit.after))
    daemonsets = [daemonset for daemonset in cluster.daemonsets if not daemonset.deleting]
    evicting = _evicting_taints(edit)
    cautions = [*_timed_evictions(daemonsets, evicting)]
    if edit.after:
        cautions += _new_node_cautions(edit, edit.after, made_after[0], daemonsets)
    after = replace(after, new_nodes=(*after.new_nodes, NewNodes(edit.name, made_before, made_after)))
    return after.with_objects(nodes=_edited_nodes(edit, cluster)).saying(
        _pool_risks(edit, members, evicting), cautions, _pool_notes(edit, members)
    )


def _edited_nodes(edit: PoolEdit, cluster: Observation) -> tuple[Node, ...]:
    if edit.empties_pool:
        members = edit.members
        return tuple(node for node in cluster.nodes if node.name not in members)
    edits: dict[str, MarkEdit] = {}
    for group in edit.changing_groups:
        edits |= dict.fromkeys(group.nodes, group.edit)
    return tuple(
        edits[node.name].applied_to(LabelsAndTaints.of(node)).on(node) if node.name in edits else node
        for node in cluster.nodes
    )


def _new_nodes(
    edit: PoolEdit, spec: PoolSpec | None, members: Sequence[Node], cluster: Observation
) -> tuple[Node, ...]:
    if spec is None:
        return ()
    marks = edit.provider.new_node(spec, members, cluster.nodes)
    return (Node("", _NEW_NODE, labels={HOSTNAME_LABEL: _NEW_NODE} | marks.labels, taints=marks.taints),)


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
    edit: PoolEdit, spec: PoolSpec, node: Node, daemonsets: Sequence[DaemonSet]
) -> Iterator[str]:
    placements = {daemonset.subject: place(daemonset.scheduling, node) for daemonset in daemonsets}
    pods = sum(placement.desired for placement in placements.values())
    if spec.max_pods is not None and pods >= spec.max_pods:
        yield f"maxPods is {spec.max_pods}, which leaves a node no room beyond {count(pods, 'daemon pod')}."
    if edit.before is None and (kept_off := [name for name, each in placements.items() if each.taints]):
        yield f"For lack of a toleration, {listing(kept_off)} will not run on this pool's nodes."
    yield from edit.provider.cautions(edit.before, spec)


def _pool_notes(edit: PoolEdit, members: Sequence[Node]) -> Iterator[str]:
    provider, before, after = edit.provider, edit.before, edit.after
    if provider.notice:
        yield provider.notice
    if not (before and after and provider.manages_pools):
        return
    for what, reach, changed in (
        ("Label", provider.labels_reach, before.node_labels != after.node_labels),
        ("Taint", provider.taints_reach, before.node_taints != after.node_taints),
    ):
        if changed and members and reach == Reach.NO:
            yield f"{what} edits reach only new nodes on this API. Existing nodes keep what they have."
        elif changed and members and reach == Reach.PROBABLY:
            yield f"{what} edits are expected to reach existing nodes. The nodes are checked afterwards."
    now, then = before.count or 0, after.expected_count or 0
    if then != now and then != before.expected_count and not edit.empties_pool:
        cause = "The new bounds imply scaling" if after.autoscaling else "The pool scales"
        which = " Azure chooses which nodes go." if then < now else ""
        yield f"{cause} from {now} to {count(then, 'node')}.{which}"


def _with_template(edit: ObjectEdit, observation: Observation) -> After:
    old = new = next(each for each in observation.daemonsets if each.uid == edit.target.uid)
    if isinstance(edit, TolerationEdit):
        new = replace(old, scheduling=replace(old.scheduling, tolerations=edit.after))
    cautions = [*_undone_by(old.managed_by)]
    if isinstance(edit, Rollback):
        cautions.insert(
            0,
            "A rollback restores the revision's whole template. Its selector and tolerations are not stored "
            "here, so the preview takes them to be as they are now.",
        )
    after = After(observation, new_templates=frozenset({new.uid}), cautions=tuple(cautions))
    return after.with_objects(
        daemonsets=tuple(new if each is old else each for each in observation.daemonsets)
    )


def _with_runtime_class(edit: ObjectEdit, observation: Observation) -> After:
    managers = (each.managed_by for each in observation.runtime_classes if each.uid == edit.target.uid)
    users = [each.subject for each in observation.daemonsets if each.runtime_class == edit.name]
    scope = (
        "A RuntimeClass's tolerations do not widen a DaemonSet's placement: they are added to a pod as it is "
        "created, after the controller has chosen the nodes. Running pods are not touched."
    )
    notes = (
        (f"To put {listing(users)} on more nodes, edit the DaemonSet's own tolerations.",) if users else ()
    )
    return After(observation, cautions=(scope, *_undone_by(next(managers, ""))), notes=notes)


def _undone_by(manager: str) -> Iterator[str]:
    if manager:
        yield f"{manager} manages this object and will undo the edit. To keep it, make it at the source."
