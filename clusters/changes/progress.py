"""How a worker records where a change has got to."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from clusters.models import Change


class MovedError(Exception):
    """The target is not as it was previewed, so nothing may be written to it."""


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
    change.note(status=Change.Status.VERIFYING, verifying_since=timezone.now(), failures=0, result=written)
    change.log(written)


@transaction.atomic
def finish(change: Change, status: str, result: str) -> None:
    change.note(status=status, result=result, finished_at=timezone.now(), baseline={})
    change.log(result)
