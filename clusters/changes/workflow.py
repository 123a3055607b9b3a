"""What people do to a change, from proposing it to stopping it. Callers check the person's role."""

import hashlib

import msgspec
from django.db import transaction
from django.utils import timezone

from clusters.changes.baseline import take_baseline
from clusters.changes.drafts import Draft
from clusters.changes.tasks import advance_change
from clusters.errors import InputError
from clusters.kube.wire import Json
from clusters.models import Change
from clusters.models.changes import RUNNING
from clusters.models.leases import unleased
from clusters.pools.edits import PoolEdit, Restart
from clusters.pools.exports import Export, export_edit
from clusters.pools.rules import describe_problem

REASON_LIMIT = 500


@transaction.atomic
def propose(draft: Draft, user: str, reason: str = "", reverts: Change | None = None) -> Change:
    """Records the draft. Proposing it again while it is open gives the same change."""
    cluster, edit = draft.cluster, draft.edit
    if draft.problems:
        raise InputError(" ".join(map(describe_problem, draft.problems)))
    if not edit.differences():
        raise InputError("This edit changes nothing.")
    reason = " ".join(reason.split())
    if len(reason) > REASON_LIMIT or not reason.isprintable():
        raise InputError(f"The reason must be printable text of at most {REASON_LIMIT} characters.")
    # Two clicks on Restart differ only in their time.
    essence = (cluster.pk, user, reason, edit.target if isinstance(edit, Restart) else edit, draft.preview)
    change, created = Change.objects.get_or_create(
        fingerprint=hashlib.sha256(msgspec.json.encode(essence)).hexdigest(),
        status=Change.Status.PROPOSED,
        defaults={
            "cluster": cluster,
            "cluster_name": cluster.name,
            "kind": str(edit.__struct_config__.tag),
            "subject": edit.subject,
            "title": edit.title,
            "reason": reason,
            "reverts": reverts,
            "edit_data": msgspec.to_builtins(edit),
            "preview_data": msgspec.to_builtins(draft.preview),
            "exports": msgspec.to_builtins(_exports(draft)),
            "baseline": take_baseline(cluster, edit, draft.observation),
            "proposed_by": user,
            "observed_at": draft.observation.observed_at,
        },
    )
    if created:
        change.log(f"Proposed, to revert change {reverts.pk}." if reverts else "Proposed.", user)
    return change


def _exports(draft: Draft) -> list[Export]:
    edit, holder = draft.edit, draft.cluster
    raw_pool: Json = {}
    if isinstance(edit, PoolEdit) and (
        link := holder.pool_links.filter(resource_id=edit.resource_id).first()
    ):
        raw_pool = link.pools.filter(name=edit.name).values_list("raw", flat=True).first() or {}
        holder = link.holder or holder
    return export_edit(edit, draft.observation.nodes, raw_pool, holder.context)


@transaction.atomic
def approve(change: Change, user: str) -> Change:
    if user == change.proposed_by:
        raise InputError("A second person must approve this: you proposed it.")
    open_proposal = Change.objects.filter(pk=change.pk, status=Change.Status.PROPOSED, approved_by="")
    if open_proposal.update(approved_by=user, approved_at=timezone.now()):
        change.log("Approved.", user)
    change.refresh_from_db()
    if not change.approved_by:
        raise InputError("Only an open proposal can be approved.")
    return change


@transaction.atomic
def apply(change: Change, user: str, confirmation: str = "") -> Change:
    """Queues the change. A second call finds it queued, or done, and does nothing."""
    if change.status == Change.Status.PROPOSED:
        if obstacle := change.obstacle:
            raise InputError(obstacle)
        if change.confirmation not in ("", confirmation.strip()):
            raise InputError(f"Type {change.confirmation} to confirm this change.")
    queued = Change.objects.filter(pk=change.pk, status=Change.Status.PROPOSED).update(
        status=Change.Status.QUEUED,
        applied_by=user,
        queued_at=timezone.now(),
        next_step_at=timezone.now(),
        result="Waiting for its turn.",
    )
    if queued:
        change.log("Confirmed by name, and queued." if change.confirmation else "Queued.", user)
        transaction.on_commit(lambda: advance_change.delay(change.pk))
    change.refresh_from_db()
    if change.by_hand:
        raise InputError("This change has already been made by hand.")
    if change.queued_at is None:
        raise InputError("This change was cancelled. Propose it again.")
    return change


@transaction.atomic
def cancel(change: Change, user: str) -> Change:
    waiting = (Change.Status.PROPOSED, Change.Status.QUEUED)
    if Change.objects.filter(unleased(), pk=change.pk, status__in=waiting).update(
        status=Change.Status.CANCELLED,
        finished_at=timezone.now(),
        result="Cancelled. Nothing was written.",
        baseline={},
    ):
        change.log("Cancelled.", user)
    change.refresh_from_db()
    if change.status != Change.Status.CANCELLED:
        raise InputError(
            "This change has started, and can no longer be cancelled. While it runs, it can be stopped."
        )
    return change


@transaction.atomic
def stop(change: Change, user: str) -> Change:
    """The worker ends the change before its next node or request. One that has not begun is cancelled."""
    running = Change.objects.filter(pk=change.pk, status__in=RUNNING, stopped_by="")
    if running.update(stopped_by=user, next_step_at=timezone.now()):
        change.log("Asked it to stop.", user)
        transaction.on_commit(lambda: advance_change.delay(change.pk))
    change.refresh_from_db()
    if change.stopped_by:
        return change
    if change.finished_at:
        raise InputError("This change has already ended.")
    return cancel(change, user)
