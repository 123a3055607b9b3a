"""Moves a change one step on. Any worker can take any step, and repeat one that was cut short."""

import logging
from contextlib import suppress

from django.db import DatabaseError, IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone

from clusters.changes import progress
from clusters.changes.baseline import take_baseline
from clusters.changes.drafts import draft, observation_of
from clusters.changes.progress import MovedError
from clusters.changes.verifying import verify
from clusters.changes.write_nodes import describe_written, end_writing, write_nodes
from clusters.changes.write_objects import write_object
from clusters.changes.write_pools import is_in_flight, write_pool
from clusters.connecting import open_api
from clusters.errors import ClusterError
from clusters.models import Change, Cluster
from clusters.models.changes import RUNNING, UNDER_WAY, LeaseLostError
from clusters.pools.edits import DAEMONSET, PoolEdit
from clusters.pools.providers.clients import ThrottledError
from clusters.recording.declared import listed_pools

logger = logging.getLogger(__name__)

ATTEMPTS = 6
# These errors mean that the server refused the write. After any other, it may have happened.
_REJECTIONS = ("credentials", "plugin", "forbidden", "not-found", "conflict", "invalid")
_UNCHANGED = "Nothing was changed."
_UNKNOWN = "It is not known whether the write arrived."
_PARTLY_MADE = "The edit takes several requests, and only the earlier ones were made."


def due_changes() -> list[int]:
    """For each cluster, the change whose turn it is, if that has something to do and no worker."""
    heads: dict[int | None, Change] = {}
    under_way = Change.objects.filter(status__in=UNDER_WAY).order_by("queued_at", "pk")
    for change in under_way.only("cluster", "status", "next_step_at", "lease_until"):
        if change.cluster_id not in heads or change.status in RUNNING:
            heads[change.cluster_id] = change
    now = timezone.now()
    return [each.pk for each in heads.values() if max(each.next_step_at, each.lease_until or now) <= now]


def advance(change_id: int) -> None:
    with Change.claim(change_id, Q(status__in=UNDER_WAY, next_step_at__lte=timezone.now())) as change:
        if change is not None:
            try:
                _step_or_recover(change)
            except LeaseLostError:
                logger.warning("Change %s has passed to another worker.", change_id)


def _step_or_recover(change: Change) -> None:
    try:
        _step(change)
    except MovedError as error:
        if change.operation is None:
            result = f"Refused, because its target moved since the preview. {error} Propose it again."
            progress.finish(change, Change.Status.REFUSED, result)
        else:
            progress.finish(change, Change.Status.PARTIAL, f"{error} {_PARTLY_MADE}")
    except ClusterError as error:
        _retry_or_give_up(change, error)
    except (LeaseLostError, DatabaseError):
        raise
    except Exception:
        # Left alone, it would be tried for ever, and hold up the cluster's other changes.
        logger.exception("Change %s failed.", change.pk)
        _retry_or_give_up(change, ClusterError("internal", "Everynode failed; its log has the details."))


def _step(change: Change) -> None:
    cluster = change.cluster
    if cluster is None:
        raise ClusterError("not-found", "The cluster was removed from Everynode.")
    if change.status == Change.Status.QUEUED:
        _start(change, cluster)
    if change.status == Change.Status.APPLYING:
        _write(change, cluster)
    if change.status == Change.Status.VERIFYING:
        verify(change, cluster)


def _write(change: Change, cluster: Cluster) -> None:
    edit = change.edit
    if change.stopped_by:
        return _end_stopped(change)
    if not is_in_flight(change) and (obstacle := change.obstacle):
        raise ClusterError("forbidden", obstacle)
    if isinstance(edit, PoolEdit) and edit.resource_id:
        return write_pool(change, edit)
    with open_api(cluster) as api:
        if isinstance(edit, PoolEdit):
            return write_nodes(change, cluster, edit, api)
        return write_object(change, edit, api)


def _end_stopped(change: Change) -> None:
    edit, status = change.edit, Change.Status
    if change.writing_since is None:
        return progress.finish(change, status.STOPPED, "Stopped. Nothing was written.")
    if isinstance(edit, PoolEdit) and not edit.resource_id:
        return end_writing(change, edit)
    if isinstance(edit, PoolEdit) and is_in_flight(change):
        result = f"Everynode stopped following it. {edit.provider.platform} has the request, and carries on."
        return progress.finish(change, status.UNVERIFIED, result)
    if change.operation is not None:
        return progress.finish(change, status.PARTIAL, f"Stopped. {_PARTLY_MADE}")
    return progress.finish(change, status.STOPPED, f"Stopped. {_UNKNOWN if change.failures else _UNCHANGED}")


def _start(change: Change, cluster: Cluster) -> None:
    ahead = Q(status__in=RUNNING) | Q(status=Change.Status.QUEUED, queued_at__lt=change.queued_at)
    if cluster.changes.filter(ahead).exists():
        return
    edit, observation = change.edit, observation_of(cluster)
    if isinstance(edit, PoolEdit):
        listed = [row for row in listed_pools(cluster) if row.name == edit.name]
        if listed and not edit.resource_id:
            raise MovedError(f"The pool is now managed through {listed[0].link.provider.title}.")
    elif edit.target.kind == DAEMONSET and all(
        each.uid != edit.target.uid for each in observation.daemonsets
    ):
        raise MovedError(f"The {edit.target.kind} was deleted.")
    if worse := draft(cluster, observation, edit).preview.worse_than(change.preview):
        raise MovedError(" ".join(worse[:3]))
    baseline = take_baseline(cluster, edit, observation)
    # The table allows one running change for each cluster. The loser of a race stays queued.
    with suppress(IntegrityError), transaction.atomic():
        change.note(
            status=Change.Status.APPLYING,
            started_at=timezone.now(),
            baseline=baseline,
            result="Checking the target.",
        )


def _retry_or_give_up(change: Change, error: ClusterError) -> None:
    failures = change.failures + 1
    if error.kind not in _REJECTIONS and failures < ATTEMPTS:
        seconds = error.seconds if isinstance(error, ThrottledError) else 2**failures
        change.note(failures=failures)
        change.log(f"{error} Trying again in {seconds} s.")
        return progress.wait(change, seconds, f"{error} Trying again.")
    edit, status = change.edit, Change.Status
    if (
        change.writing_since
        and isinstance(edit, PoolEdit)
        and not edit.resource_id
        and not change.verifying_since
    ):
        change.gather_nodes()
        touched = change.changed_nodes or change.failed_nodes
        result = f"{error} {describe_written(change, edit)}"
        return progress.finish(change, status.PARTIAL if touched else status.FAILED, result)
    if change.operation is not None and not is_in_flight(change):
        return progress.finish(change, status.PARTIAL, f"{error} {_PARTLY_MADE}")
    if change.verifying_since or change.operation is not None:
        return progress.finish(change, status.UNVERIFIED, f"Written, but it could not be checked. {error}")
    unanswered = change.writing_since and (change.failures or error.kind not in _REJECTIONS)
    doubt = _UNKNOWN if unanswered else _UNCHANGED
    return progress.finish(change, status.FAILED, f"{error} {doubt}")
