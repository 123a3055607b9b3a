"""Checks an applied change against what the next polls find. Until they agree, it is not done."""

from collections.abc import Iterator
from datetime import timedelta

import msgspec
from django.utils import timezone

from clusters.analysis.vocabulary import Health
from clusters.analysis.wording import count, listing
from clusters.changes import progress
from clusters.changes.drafts import observation_of
from clusters.changes.inventory import members_of
from clusters.changes.write_nodes import describe_written
from clusters.kube.observation import Node, Observation
from clusters.models import Change, Cluster
from clusters.polling import request_poll
from clusters.pools.edits import RUNTIME_CLASS, ObjectEdit, PoolEdit, Rollback, TolerationEdit
from clusters.pools.marks import LabelsAndTaints
from clusters.pools.outcome import Outcome, Standing, compare
from clusters.pools.spec import SIZE_FIELDS, changed_fields

PATIENCE = timedelta(minutes=15)
# The change that waits behind this one may be what mends it.
PATIENCE_WITH_A_QUEUE = timedelta(seconds=30)
_FIRST_MINUTE_SECONDS, _LATER_SECONDS = 2, 15


def verify(change: Change, cluster: Cluster) -> None:
    since = change.verifying_since or timezone.now()
    if cluster.observed_at is None or cluster.observed_at < since:
        awaited, surprises = [cluster.error or "The cluster has not been read since the write."], []
    else:
        awaited, outcome = _check(change, cluster, observation_of(cluster))
        change.note(outcome_data=msgspec.to_builtins(outcome))
        awaited, surprises = [*awaited, *outcome.outstanding()], list(outcome.unexpected())
    waited = timezone.now() - since
    has_queue = cluster.changes.filter(status=Change.Status.QUEUED).exists()
    if awaited and waited < (PATIENCE_WITH_A_QUEUE if has_queue else PATIENCE):
        request_poll(cluster)
        pause = _FIRST_MINUTE_SECONDS if waited < timedelta(minutes=1) else _LATER_SECONDS
        return progress.wait(change, pause, f"Checking. {awaited[0]}")
    doubts = " ".join([*awaited, *surprises][:3])
    if change.failed_nodes and isinstance(change.edit, PoolEdit):
        result = f"{describe_written(change, change.edit)} {doubts}".strip()
        return progress.finish(change, Change.Status.PARTIAL, result)
    if doubts:
        return progress.finish(change, Change.Status.UNVERIFIED, f"Written, but not as expected. {doubts}")
    return progress.finish(change, Change.Status.SUCCEEDED, _success(change, cluster))


def _check(change: Change, cluster: Cluster, observation: Observation) -> tuple[list[str], Outcome]:
    edit, present = change.edit, {node.name for node in observation.nodes}
    if isinstance(edit, PoolEdit):
        members = members_of(cluster, edit.name, observation.nodes)
        previewed = edit.members.keys()
        written = set(previewed if edit.resource_id else change.changed_nodes)
        # Azure or an autoscaler chooses which nodes go, unless all do.
        written &= written if edit.empties_pool else present
        joined = {node.name for node in members} - previewed if edit.resource_id else set()
        awaited = list(_awaited_of_pool(edit, members, written))
    else:
        written, joined = present & set(change.baseline["nodes"]), set()
        awaited = list(_awaited_of_object(edit, cluster, observation))
    baseline = msgspec.convert(change.baseline["standings"], dict[str, Standing])
    return awaited, compare(edit, change.preview, baseline, observation, written, joined)


def _awaited_of_pool(edit: PoolEdit, members: list[Node], written: set[str]) -> Iterator[str]:
    groups, after = edit.members, edit.after
    lagging = [
        node.name
        for node in members
        if node.name in written and not groups[node.name].is_done(LabelsAndTaints.of(node))
    ]
    if lagging:
        yield f"The edit has not reached {listing(lagging)}."
    if not SIZE_FIELDS.intersection(changed_fields(edit.before, after)) or not edit.resource_id:
        return
    # An autoscaler chooses its own time, and size.
    if not (after and after.autoscaling) and len(members) != (wanted := (after.count or 0) if after else 0):
        yield f"The cluster has {count(len(members), 'node')} in this pool, not {wanted:,}."


def _awaited_of_object(edit: ObjectEdit, cluster: Cluster, observation: Observation) -> Iterator[str]:
    uid = edit.target.uid
    if edit.target.kind == RUNTIME_CLASS:
        found = [each.tolerations for each in observation.runtime_classes if each.uid == uid]
        if isinstance(edit, TolerationEdit) and found != [edit.after]:
            yield "The RuntimeClass does not have the new tolerations."
        return
    if (row := cluster.daemonsets.current().filter(uid=uid).first()) is None:
        yield "The DaemonSet is gone."
        return
    spec = row.spec
    if isinstance(edit, TolerationEdit) and spec.scheduling.tolerations != edit.after:
        yield "The DaemonSet does not have the new tolerations."
    elif spec.status.observed_generation <= edit.target.generation:
        yield "The controller has not taken up the new template."
    elif isinstance(edit, Rollback) and row.revision_hash != edit.after.hash:
        yield f"Its current revision is {row.revision_hash}, not {edit.after.hash}."
    elif row.judged_health not in (Health.HEALTHY, Health.WAITING, Health.IDLE):
        yield f"The DaemonSet is {row.judged_health}: {row.summary}"


def _success(change: Change, cluster: Cluster) -> str:
    edit = change.edit
    if isinstance(edit, PoolEdit):
        seen = (
            "Azure and the nodes show"
            if edit.resource_id
            else f"{count(len(change.changed_nodes), 'node')} took"
        )
        return f"{seen} the edit, and every daemon pod did as predicted."
    if row := cluster.daemonsets.filter(uid=edit.target.uid).first():
        return f"The controller did as predicted. The DaemonSet is {row.judged_health}: {row.summary}"
    return "The RuntimeClass has the new tolerations."
