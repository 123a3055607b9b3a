"""Notices a proposal that someone has carried out by hand, and hands it over to be checked."""

from contextlib import suppress
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone

from clusters.changes.drafts import observation_of
from clusters.changes.inventory import members_of
from clusters.kube.observation import Observation
from clusters.models import AgentPool, Change, Cluster
from clusters.pools.edits import RUNTIME_CLASS, Edit, PoolEdit, Restart, Rollback, TolerationEdit
from clusters.pools.marks import LabelsAndTaints

_SHORTEST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=10), timedelta(minutes=10)
_OPEN = Q(status=Change.Status.PROPOSED)


def due_clusters() -> list[int]:
    due = Change.objects.filter(_OPEN, next_step_at__lte=timezone.now(), cluster__observed_at__isnull=False)
    return list(due.order_by().values_list("cluster", flat=True).distinct())


def notice(cluster_id: int) -> None:
    now = timezone.now()
    due = Change.objects.filter(_OPEN, cluster=cluster_id, next_step_at__lte=now).select_related("cluster")
    observation = None
    for change in due.defer("baseline", "exports", "preview_data").order_by("pk"):
        # A proposal that has lain for long is looked at less often.
        pause = min(max((now - change.proposed_at) / 100, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        is_ours = Change.objects.filter(pk=change.pk, next_step_at=change.next_step_at).update(
            next_step_at=now + pause
        )
        if is_ours and change.cluster and change.cluster.observed_at != change.observed_at:
            observation = observation or observation_of(change.cluster)
            if _is_made(change.edit, change.cluster, observation):
                _take_over(change, observation)


def _take_over(change: Change, observation: Observation) -> None:
    proposal, edit = Change.objects.filter(_OPEN, pk=change.pk), change.edit
    # The table allows one running change for each cluster. If there is one, the next look will do.
    with suppress(IntegrityError), transaction.atomic():
        if twin := _made_by_another(change):
            result = f"Change {twin.pk} has already made this edit."
            closed = proposal.update(
                status=Change.Status.CANCELLED, finished_at=timezone.now(), result=result, baseline={}
            )
        else:
            result = "Someone has made this edit by hand. Checking it."
            groups = edit.changing_groups if isinstance(edit, PoolEdit) and not edit.resource_id else []
            present = {node.uid for node in observation.nodes}
            closed = proposal.update(
                status=Change.Status.VERIFYING,
                by_hand=True,
                result=result,
                verifying_since=observation.observed_at,
                next_step_at=timezone.now(),
                changed_nodes=sorted(
                    name for group in groups for name, uid in group.nodes.items() if uid in present
                ),
            )
        if closed:
            change.log(result)


def _made_by_another(change: Change) -> Change | None:
    wrote_since = Q(writing_since__gte=change.proposed_at) | Q(
        by_hand=True, verifying_since__gt=change.observed_at
    )
    others = Change.objects.filter(
        wrote_since, cluster=change.cluster_id, kind=change.kind, subject=change.subject
    )
    wanted = _lines(change.edit)
    for other in others.exclude(status__in=(Change.Status.REFUSED, Change.Status.FAILED)):
        if isinstance(other.edit, Restart) or wanted & _lines(other.edit):
            return other
    return None


def _lines(edit: Edit) -> set[tuple[str, str]]:
    differences = edit.differences()
    added = {("+", line) for each in differences for line in each.after}
    return added or {("-", line) for each in differences for line in each.before}


def _is_made(edit: Edit, cluster: Cluster, observation: Observation) -> bool:
    if isinstance(edit, PoolEdit):
        return (
            _is_in_spec(edit, cluster, observation) if edit.resource_id else _is_on_nodes(edit, observation)
        )
    uid = edit.target.uid
    if isinstance(edit, TolerationEdit) and edit.target.kind == RUNTIME_CLASS:
        return any(
            each.uid == uid and set(each.tolerations) == set(edit.after)
            for each in observation.runtime_classes
        )
    daemonset = next((each for each in observation.daemonsets if each.uid == uid), None)
    if daemonset is None or daemonset.generation <= edit.target.generation:
        return False
    if isinstance(edit, Rollback):
        revisions = [(each.number, each.hash) for each in observation.revisions if each.owner_uid == uid]
        return bool(revisions) and max(revisions)[1] == edit.after.hash
    if isinstance(edit, Restart):
        return edit.is_met_by(daemonset.restarted_at)
    return set(daemonset.scheduling.tolerations) == set(edit.after)


def _is_on_nodes(edit: PoolEdit, observation: Observation) -> bool:
    groups = {uid: group for group in edit.changing_groups for uid in group.nodes.values()}
    nodes = [node for node in observation.nodes if node.uid in groups]
    return bool(nodes) and all(groups[node.uid].is_done(LabelsAndTaints.of(node)) for node in nodes)


def _is_in_spec(edit: PoolEdit, cluster: Cluster, observation: Observation) -> bool:
    link = cluster.pool_links.filter(resource_id=edit.resource_id).first()
    if link is None or link.read_at is None or link.fault:
        return False
    row = AgentPool.objects.filter(link=link, name=edit.name).first()
    if row is None or edit.after is None:
        return row is None and edit.after is None
    if edit.sets_count and not edit.provider.reports_count:
        members = members_of(cluster, edit.name, observation.nodes, edit.resource_id)
        if len(members) != edit.after.count:
            return False
    return not row.spec.status.is_busy and not edit.unmet_fields(row.spec)
