"""The opposite of an applied change, made against its target as that is now."""

from clusters.changes import drafts
from clusters.changes.drafts import Draft
from clusters.changes.inventory import members_of
from clusters.changes.write_nodes import UNANSWERED
from clusters.errors import InputError
from clusters.models import Change, Cluster, DaemonSet
from clusters.pools.edits import RUNTIME_CLASS, ObjectEdit, PoolEdit, Rollback, TolerationEdit, group_nodes
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers.base import Provider
from clusters.pools.providers.kubernetes import spec_from_nodes
from clusters.pools.spec import MARK_FIELDS, PoolSpec, changed_fields
from clusters.pools.tolerations import carried_over


def draft_revert(change: Change) -> Draft:
    cluster, edit = change.cluster, change.edit
    if cluster and change.can_be_reverted:
        if isinstance(edit, TolerationEdit):
            return _revert_tolerations(cluster, edit)
        if isinstance(edit, Rollback):
            return _revert_rollback(cluster, edit)
        if isinstance(edit, PoolEdit):
            return _revert_spec(cluster, edit) if edit.resource_id else _revert_nodes(cluster, edit, change)
    raise InputError("Only an edit that was applied can be reverted.")


def _revert_tolerations(cluster: Cluster, edit: TolerationEdit) -> Draft:
    observation = drafts.observation_of(cluster)
    if edit.target.kind == RUNTIME_CLASS:
        current = drafts.runtime_class_in(observation, edit.name).tolerations
        restored = carried_over(edit.after, edit.before, current)
        return drafts.draft_runtime_class(cluster, edit.name, restored, observation)
    row = _daemonset(cluster, edit)
    current = drafts.daemonset_in(observation, row).scheduling.tolerations
    return drafts.draft_tolerations(row, carried_over(edit.after, edit.before, current), observation)


def _revert_rollback(cluster: Cluster, edit: Rollback) -> Draft:
    # A rollback renumbers revisions, so the hash is what finds the one it left.
    for revision in drafts.observation_of(cluster).revisions:
        if (revision.owner_uid, revision.hash) == (edit.target.uid, edit.before.hash):
            return drafts.draft_rollback(_daemonset(cluster, edit), revision.number)
    raise InputError(f"The cluster no longer keeps revision {edit.before.hash}.")


def _daemonset(cluster: Cluster, edit: ObjectEdit) -> DaemonSet:
    if (row := cluster.daemonsets.filter(uid=edit.target.uid).first()) is None:
        raise InputError(f"The DaemonSet {edit.subject} has been deleted.")
    return row


def _revert_nodes(cluster: Cluster, edit: PoolEdit, change: Change) -> Draft:
    """Each node that was changed gets back what it had itself."""
    observation = drafts.observation_of(cluster)
    if change.writing_since and observation.observed_at < (change.verifying_since or change.writing_since):
        raise InputError(f"{cluster} has not been read since this change. Revert it after the next poll.")
    members = members_of(cluster, edit.name, observation.nodes)
    unanswered = [name for name, failure in change.failed_nodes.items() if failure == UNANSWERED]
    changed, untouched = {*change.changed_nodes, *unanswered}, MarkEdit()
    undoing: dict[str, MarkEdit] = {}
    for group in edit.changing_groups:
        opposite = MarkEdit.between(group.after, group.before)
        undoing |= {uid: opposite for name, uid in group.nodes.items() if name in changed}
    reverted = [
        undoing.get(node.uid, untouched).applied_to(LabelsAndTaints.of(node)).on(node) for node in members
    ]
    before, after = (spec_from_nodes(edit.name, nodes) for nodes in (members, reverted))
    groups = group_nodes(members, lambda node: undoing.get(node.uid, untouched))
    return drafts.draft(cluster, observation, PoolEdit(before, after, groups=groups))


def _revert_spec(cluster: Cluster, edit: PoolEdit) -> Draft:
    if not cluster.pool_links.filter(resource_id=edit.resource_id).exists():
        raise InputError(f"{cluster} is no longer linked to {edit.resource_id}.")
    before, after, source = edit.before, edit.after, edit.provider.key
    if before is None:
        return drafts.draft_pool_deletion(cluster, edit.name, source)
    if after is None:
        return _make_again(cluster, edit.provider, before)
    fields = _values(before, changed_fields(after, before))
    if before.autoscaling:
        fields.pop("count", None)
    return drafts.draft_pool_edit(
        cluster, edit.name, MarkEdit.between(after.marks, before.marks), fields, source
    )


def _make_again(cluster: Cluster, provider: Provider, spec: PoolSpec) -> Draft:
    # The platform puts its own labels and taints back.
    labels = {key: value for key, value in spec.node_labels.items() if not provider.owns_label(key)}
    taints = tuple(taint for taint in spec.node_taints if not provider.owns_taint(taint.key))
    fields = _values(spec, list(provider.settable(creating=True)))
    return drafts.draft_new_pool(
        cluster, MarkEdit(labels, add_taints=taints), fields, provider.key
    ).with_caution(
        "The pool is made again from the fields shown here. "
        f"Whatever they leave out, be it a disk, a version or a subnet, gets {provider.platform}'s default."
    )


def _values(spec: PoolSpec, names: list[str]) -> dict[str, object]:
    return {name: spec.value_of(name) for name in names if name not in MARK_FIELDS}
