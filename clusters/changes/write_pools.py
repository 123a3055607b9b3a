"""Applies a pool edit through its provider, and follows the operation that this starts."""

from datetime import datetime, timedelta

import msgspec
from django.utils import timezone

from clusters.analysis.wording import listing
from clusters.changes import linking, progress
from clusters.changes.progress import MovedError
from clusters.errors import ClusterError
from clusters.models import Change, PoolLink
from clusters.pools.edits import PoolEdit
from clusters.pools.providers.clients import LivePool, OccupiedError, Operation, PoolClient, ThrottledError

_LONGEST_OPERATION = timedelta(hours=3)
_LONGEST_WAIT_FOR_ANOTHER = timedelta(hours=1)
# AKS allows a pool one write a minute.
_OCCUPIED_SECONDS = _LONGEST_PAUSE_SECONDS = 60
# Stands between two requests of one edit.
_BETWEEN_REQUESTS = Operation(has_more=True)


def write_pool(change: Change, edit: PoolEdit) -> None:
    link = PoolLink.objects.filter(cluster=change.cluster_id, resource_id=edit.resource_id).first()
    if link is None:
        raise ClusterError("not-found", f"The cluster is no longer linked to {edit.resource_id}.")
    try:
        with linking.open_pools(link) as pools:
            if not is_in_flight(change):
                change.note(operation=msgspec.to_builtins(_send(change, edit, link, pools)), failures=0)
                change.log(f"{edit.provider.platform} accepted the request.")
            _follow(change, edit, link, pools)
    except OccupiedError as error:
        _wait_for_another(change, error)
    except ClusterError as error:
        if not is_in_flight(change) or _is_older(change.writing_since, _LONGEST_OPERATION):
            raise
        _ask_again(change, error)


def is_in_flight(change: Change) -> bool:
    """Whether the provider has accepted a request, and has not been seen to finish it."""
    return change.operation is not None and msgspec.convert(change.operation, Operation) != _BETWEEN_REQUESTS


def _is_older(moment: datetime | None, age: timedelta) -> bool:
    return moment is not None and timezone.now() - moment > age


def _wait_for_another(change: Change, error: OccupiedError) -> None:
    if _is_older(change.started_at, _LONGEST_WAIT_FOR_ANOTHER):
        raise ClusterError("invalid", f"Another operation has been in the way for an hour. {error}")
    result = f"Waiting for another operation to end. {error}"
    if not change.events.filter(text=result).exists():
        change.log(result)
    progress.wait(change, _OCCUPIED_SECONDS, result)


def _ask_again(change: Change, error: ClusterError) -> None:
    """The operation goes on whether or not it can be seen, so a failed poll is no reason to give up."""
    if not change.failures:
        change.log(f"{error} Everynode keeps asking.")
    change.note(failures=change.failures + 1)
    pause = (
        error.seconds
        if isinstance(error, ThrottledError)
        else min(2**change.failures, _LONGEST_PAUSE_SECONDS)
    )
    progress.wait(change, pause, f"The operation's progress cannot be read just now. {error}")


def _send(change: Change, edit: PoolEdit, link: PoolLink, pools: PoolClient) -> Operation:
    live = pools.get(edit.name)
    linking.store_pool(link, edit.name, live)
    is_begun = change.writing_since is not None
    if is_begun and _has_arrived(edit, live):
        return Operation()
    _check_unmoved(edit, live, is_begun)
    progress.mark_writing(change, f"Sending the request through {edit.provider.title}.")
    try:
        if edit.after:
            return pools.put(live, edit.rebased_on(live.spec) if live else edit.after)
        return pools.delete(live) if live else Operation()
    except ClusterError as error:
        if error.kind == "conflict":
            raise MovedError(str(error)) from None
        raise


def _has_arrived(edit: PoolEdit, live: LivePool | None) -> bool:
    """Whether an earlier attempt's request reached the provider, though its answer did not reach us."""
    if edit.after is None:
        return live is None or live.spec.status.provisioning_state == "Deleting"
    if edit.before and edit.sets_count and not edit.provider.reports_count:
        # There is no telling, and setting a size twice does no harm.
        return False
    return live is not None and not edit.unmet_fields(live.spec)


def _check_unmoved(edit: PoolEdit, live: LivePool | None, is_begun: bool) -> None:
    if live is None:
        if edit.before:
            raise MovedError("The pool was deleted.")
    elif edit.before is None:
        raise MovedError("Someone else made a pool of this name.")
    elif moved := edit.moved_fields(live.spec, is_begun):
        raise MovedError(f"Someone else changed the pool's {listing(moved).lower()}.")
    elif live.spec.status.is_busy:
        raise OccupiedError(f"The pool is {live.spec.status.provisioning_state}.")


def _follow(change: Change, edit: PoolEdit, link: PoolLink, pools: PoolClient) -> None:
    operation, platform = msgspec.convert(change.operation, Operation), edit.provider.platform
    state = pools.progress(operation, edit.name, deleting=edit.after is None)
    if not state.is_over:
        if _is_older(change.writing_since, _LONGEST_OPERATION):
            result = f"{platform} has not finished in three hours, and Everynode has stopped following it."
            return progress.finish(change, Change.Status.UNVERIFIED, result)
        change.note(failures=0)
        return progress.wait(change, state.wait_seconds, f"{platform} is working on it: {state.state}.")
    live = pools.get(edit.name)
    linking.store_pool(link, edit.name, live)
    if state.state != "Succeeded":
        result = f"{platform}'s operation ended as {state.state}. {state.error}".strip()
        return progress.finish(change, Change.Status.FAILED, result)
    if operation.has_more:
        change.note(operation=msgspec.to_builtins(_BETWEEN_REQUESTS), failures=0)
        return progress.wait(change, 0, f"{platform} has made part of the edit. The rest follows.")
    if doubt := _doubt(edit, live):
        return progress.finish(change, Change.Status.UNVERIFIED, f"{platform} reports success, but {doubt}.")
    return progress.start_verifying(change, f"{platform} has finished, and shows the pool as asked.")


def _doubt(edit: PoolEdit, live: LivePool | None) -> str:
    if edit.after is None:
        return "still has the pool" if live else ""
    if live is None:
        return "has no such pool"
    unmet = edit.unmet_fields(live.spec)
    return f"does not show the edit to its {listing(unmet).lower()}" if unmet else ""
