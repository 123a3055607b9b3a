"""Checks an applied change against what the next polls find. Until they agree, it is not done."""

from collections.abc import Iterator
from datetime import timedelta

import msgspec
from django.utils import timezone

from clusters.analysis.vocabulary import Health, State
from clusters.analysis.wording import count, listing
from clusters.changes import progress
from clusters.changes.baseline import TROUBLED, Baseline, states_of
from clusters.changes.drafts import observation_of
from clusters.changes.inventory import members_of
from clusters.changes.write_nodes import describe_written
from clusters.kube.observation import Node, Observation
from clusters.models import Change, Cluster, DaemonSet
from clusters.polling import request_poll
from clusters.pools.edits import RUNTIME_CLASS, ObjectEdit, PoolEdit, Rollback, TolerationEdit
from clusters.pools.marks import LabelsAndTaints
from clusters.pools.outcome import Outcome, compare

PATIENCE = timedelta(minutes=15)
# A platform replaces a few nodes at a time, and waits for each to drain.
PATIENCE_FOR_REPLACEMENT = timedelta(hours=24)
# Verifying gives up sooner while another change waits, since that one may be the fix.
PATIENCE_WITH_A_QUEUE = timedelta(seconds=30)
_FIRST_MINUTE_SECONDS, _LATER_SECONDS, _SLOWEST_SECONDS = 2, 15, 60


def verify(change: Change, cluster: Cluster) -> None:
    since = change.verifying_since or timezone.now()
    is_read = cluster.observed_at is not None and cluster.observed_at >= since
    if is_read:
        awaited, outcome = _check(change, cluster, observation_of(cluster))
        change.note(outcome_data=msgspec.to_builtins(outcome))
        awaited, surprises = [*awaited, *outcome.outstanding()], list(outcome.unexpected())
    else:
        awaited, surprises = [cluster.error or "The cluster has not been read since the write."], []
    waited = timezone.now() - since
    # A stopped change waits for one poll, so that its revert starts from what was written.
    if not awaited or waited >= _patience(change, cluster) or (change.stopped_by and is_read):
        return progress.finish(change, *_ending(change, cluster, " ".join([*awaited, *surprises][:3])))
    if waited >= PATIENCE:
        return progress.wait(change, _SLOWEST_SECONDS, f"Checking. {awaited[0]}")
    request_poll(cluster)
    pause = _FIRST_MINUTE_SECONDS if waited < timedelta(minutes=1) else _LATER_SECONDS
    return progress.wait(change, pause, f"Checking. {awaited[0]}")


def _patience(change: Change, cluster: Cluster) -> timedelta:
    if not cluster.goes_stale:
        return timedelta()
    if change.stopped_by or cluster.changes.filter(status=Change.Status.QUEUED).exists():
        return PATIENCE_WITH_A_QUEUE
    edit = change.edit
    return PATIENCE_FOR_REPLACEMENT if isinstance(edit, PoolEdit) and edit.replaced else PATIENCE


def _ending(change: Change, cluster: Cluster, doubts: str) -> tuple[str, str]:
    edit, status = change.edit, Change.Status
    if isinstance(edit, PoolEdit) and not edit.resource_id and not change.by_hand:
        if change.stopped_by and len(change.changed_nodes) < edit.changing_count:
            return status.STOPPED, f"Stopped by {change.stopped_by}. {describe_written(change, edit)}"
        if change.failed_nodes:
            return status.PARTIAL, f"{describe_written(change, edit)} {doubts}".strip()
    made = "Done by hand" if change.by_hand else "Written"
    if doubts and change.stopped_by:
        return status.UNVERIFIED, f"{made}. {change.stopped_by} stopped the check. {doubts}"
    if doubts and isinstance(edit, PoolEdit) and edit.replaced:
        return status.UNVERIFIED, f"{made}, but not verified. {doubts}"
    if doubts:
        return status.UNVERIFIED, f"{made}, but not as expected. {doubts}"
    success = _success(change, cluster)
    return status.SUCCEEDED, f"{made}. {success}" if change.by_hand else success


def _check(change: Change, cluster: Cluster, observation: Observation) -> tuple[list[str], Outcome]:
    edit, present = change.edit, {node.name for node in observation.nodes}
    baseline = msgspec.convert(change.baseline, Baseline)
    if isinstance(edit, PoolEdit):
        members = members_of(cluster, edit.name, observation.nodes, edit.resource_id)
        previewed = edit.members.keys()
        targeted = set(previewed if edit.resource_id else change.changed_nodes)
        # A node that has left since says nothing about the edit, unless the edit was to remove them all.
        written = targeted if edit.empties_pool else targeted & present
        joined = {node.name for node in members} - previewed if edit.resource_id else set()
        awaited = list(_awaited_of_pool(edit, members, written))
    else:
        written, joined = present & set(baseline.nodes), set()
        awaited = list(_awaited_of_object(edit, cluster, observation, baseline))
    if change.preview.effects and not baseline.standings:
        awaited.append("Where the pods were before is not known, so they cannot be compared.")
    return awaited, compare(edit, change.preview, baseline.standings, observation, written, joined)


def _awaited_of_pool(edit: PoolEdit, members: list[Node], written: set[str]) -> Iterator[str]:
    groups, total = edit.members, len(edit.replaced)
    if left := written.intersection(edit.replaced):
        yield f"{edit.provider.title} has replaced {total - len(left):,} of {count(total, 'node')}."
    lagging = [
        node.name
        for node in members
        if node.name in written and not groups[node.name].is_done(LabelsAndTaints.of(node))
    ]
    if lagging:
        yield f"The edit has not reached {listing(lagging)}."
    wanted = (edit.after.count or 0) if edit.after else 0
    if edit.sets_count and len(members) != wanted:
        yield f"The cluster has {count(len(members), 'node')} in this pool, not {wanted:,}."


def _awaited_of_object(
    edit: ObjectEdit, cluster: Cluster, observation: Observation, baseline: Baseline
) -> Iterator[str]:
    uid = edit.target.uid
    if edit.target.kind == RUNTIME_CLASS:
        found = [each.tolerations for each in observation.runtime_classes if each.uid == uid]
        if isinstance(edit, TolerationEdit) and [set(each) for each in found] != [set(edit.after)]:
            yield "The RuntimeClass does not have the new tolerations."
        return
    if (row := cluster.daemonsets.current().filter(uid=uid).first()) is None:
        yield "The DaemonSet is gone."
        return
    spec = row.spec
    if isinstance(edit, TolerationEdit) and set(spec.scheduling.tolerations) != set(edit.after):
        yield "The DaemonSet does not have the new tolerations."
    elif spec.status.observed_generation <= edit.target.generation:
        yield "The controller has not taken up the new template."
    elif isinstance(edit, Rollback) and row.revision_hash != edit.after.hash:
        yield f"Its current revision is {row.revision_hash}, not {edit.after.hash}."
    elif row.judged_health not in (Health.HEALTHY, Health.WAITING, Health.IDLE) and not _is_no_worse(
        row, baseline
    ):
        yield f"The DaemonSet is {row.judged_health}: {row.summary}"


def _is_no_worse(row: DaemonSet, baseline: Baseline) -> bool:
    """Whether the rollout is over, and all that is wrong with the DaemonSet was wrong before it."""
    under_way = (State.STARTING,) if row.spec.strategy == "OnDelete" else (State.STARTING, State.OUTDATED)
    unsettled = states_of(row.cluster, row.uid, (*TROUBLED, *under_way))
    return bool(unsettled) and unsettled.items() <= baseline.troubled.items()


def _success(change: Change, cluster: Cluster) -> str:
    edit = change.edit
    if isinstance(edit, PoolEdit):
        seen = (
            f"{edit.provider.platform} and the nodes show"
            if edit.resource_id
            else f"{count(len(change.changed_nodes), 'node')} took"
        )
        return f"{seen} the edit, and every daemon pod did as predicted."
    if row := cluster.daemonsets.filter(uid=edit.target.uid).first():
        still = ", as it was before" if row.judged_health in (Health.DEGRADED, Health.STALLED) else ""
        return f"The controller did as predicted. The DaemonSet is {row.judged_health}{still}: {row.summary}"
    return "The RuntimeClass has the new tolerations."
