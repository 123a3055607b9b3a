"""How a worker records where a change has got to."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from clusters.models import Change
from clusters.models.changes import LeaseLostError, NodeWrite


class MovedError(Exception):
    """The target is not as it was previewed, so nothing may be written to it."""


class StoppedError(Exception):
    """An operator has asked for the change to stop."""


def check_turn(change: Change) -> None:
    """Raises unless this worker still holds the change, and nobody has stopped it. It writes nothing."""
    held = Change.objects.filter(pk=change.pk, lease_token=change.lease_token)
    if (stopped_by := held.values_list("stopped_by", flat=True).first()) is None:
        raise LeaseLostError
    change.stopped_by = stopped_by
    if stopped_by:
        raise StoppedError


def note_node(change: Change, name: str, failure: str = "") -> None:
    row = NodeWrite(change=change, name=name, failure=failure)
    NodeWrite.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["change", "name"], update_fields=["failure"]
    )


def _keep_nodes(change: Change) -> None:
    if change.status == Change.Status.APPLYING:
        change.gather_nodes()
        change.note(changed_nodes=change.changed_nodes, failed_nodes=change.failed_nodes)
        change.node_writes.all().delete()


def mark_writing(change: Change, what: str) -> None:
    """Call before a write, so that a worker that takes over knows to look for it."""
    if change.writing_since is None:
        change.note(writing_since=timezone.now(), result=what)
        change.log(what)
    else:
        change.note(result=what)


def wait(change: Change, seconds: float, result: str) -> None:
    change.note(next_step_at=timezone.now() + timedelta(seconds=seconds), result=result)


@transaction.atomic
def start_verifying(change: Change, written: str) -> None:
    _keep_nodes(change)
    change.note(status=Change.Status.VERIFYING, verifying_since=timezone.now(), failures=0, result=written)
    change.log(written)


@transaction.atomic
def finish(change: Change, status: str, result: str) -> None:
    _keep_nodes(change)
    change.note(status=status, result=result, finished_at=timezone.now(), baseline={})
    change.log(result)
