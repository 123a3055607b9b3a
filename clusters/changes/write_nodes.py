"""Applies labels and taints to a pool's nodes, one conditional patch each."""

from contextlib import suppress

import msgspec

from clusters.analysis.wording import count, listing
from clusters.changes import progress
from clusters.changes.inventory import members_of
from clusters.changes.progress import MovedError, StoppedError
from clusters.changes.write_objects import patch_if_unchanged
from clusters.errors import ClusterError
from clusters.kube import reduce, wire
from clusters.kube.api import KubeApi
from clusters.kube.observation import Node
from clusters.kube.wire import Json
from clusters.models import Change, Cluster
from clusters.pools.edits import NodeGroup, PoolEdit
from clusters.pools.exports import node_patch
from clusters.pools.marks import LabelsAndTaints

_NODES = "/api/v1/nodes"
# These are about one node. Any other failure would hit the next node too.
_OWN_FAULTS = ("forbidden", "invalid", "not-found", "conflict")
UNANSWERED = "Its patch was sent and not answered, so it may have changed."


def write_nodes(change: Change, cluster: Cluster, edit: PoolEdit, api: KubeApi) -> None:
    if change.writing_since is None:
        _check_unmoved(edit, members_of(cluster, edit.name, map(_node, api.items(_NODES))))
    due = {name: group for group in edit.changing_groups for name in group.nodes}
    progress.mark_writing(change, f"Writing to {count(len(due), 'node')}.")
    change.gather_nodes()
    with suppress(StoppedError):
        for name in sorted(due.keys() - set(change.changed_nodes)):
            if change.failed_nodes.get(name, UNANSWERED) == UNANSWERED:
                progress.check_turn(change)
                _write_node(change, api, name, due[name])
    end_writing(change, edit)


def end_writing(change: Change, edit: PoolEdit) -> None:
    change.gather_nodes()
    if change.changed_nodes:
        progress.start_verifying(change, describe_written(change, edit))
    else:
        status = Change.Status.STOPPED if change.stopped_by else Change.Status.FAILED
        progress.finish(change, status, describe_written(change, edit))


def describe_written(change: Change, edit: PoolEdit) -> str:
    changed, total = change.changed_nodes, edit.changing_count
    if len(changed) == total:
        return f"Changed {count(total, 'node')}."
    which = f": {listing(changed)}" if changed else ""
    reasons = [f"{name}: {reason}" for name, reason in change.failed_nodes.items()]
    return " ".join([f"Changed {len(changed):,} of {count(total, 'node')}{which}.", *reasons[:1]])


def _node(raw: Json) -> Node:
    return reduce.node(msgspec.convert(raw, wire.Node), "v1")


def _check_unmoved(edit: PoolEdit, live: list[Node]) -> None:
    groups = edit.members
    previewed = {(name, group.nodes[name]) for name, group in groups.items()}
    if others := {name for name, _ in previewed ^ {(node.name, node.uid) for node in live}}:
        raise MovedError(f"{listing(sorted(others))} joined or left the pool.")
    if edited := [node.name for node in live if not groups[node.name].is_due(LabelsAndTaints.of(node))]:
        raise MovedError(f"The same labels or taints were edited on {listing(edited)}.")


def _write_node(change: Change, api: KubeApi, name: str, group: NodeGroup) -> None:
    def patch_for(raw: Json) -> Json | None:
        node = _node(raw)
        if node.uid != group.nodes[name]:
            raise MovedError("It was replaced by another node of the same name.")
        if group.is_done(LabelsAndTaints.of(node)):
            return None
        if not group.is_due(LabelsAndTaints.of(node)):
            raise MovedError("Someone else edited the same labels or taints.")
        # Saved before the write, so that it is on record if no answer ever comes.
        progress.note_node(change, name, UNANSWERED)
        return node_patch(group.edit, raw["spec"].get("taints") or [])

    try:
        patch_if_unchanged(api, f"{_NODES}/{name}", patch_for)
    except (ClusterError, MovedError) as error:
        if isinstance(error, ClusterError) and error.kind not in _OWN_FAULTS:
            raise
        progress.note_node(change, name, str(error))
    else:
        progress.note_node(change, name)
        if change.failures:
            change.note(failures=0)
