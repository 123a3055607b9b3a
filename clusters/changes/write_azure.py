"""Applies a pool edit through Azure, and follows the operation that this starts."""

from datetime import timedelta

import msgspec
from django.utils import timezone

from clusters.analysis.wording import listing
from clusters.changes import linking, progress
from clusters.changes.progress import MovedError
from clusters.errors import ClusterError
from clusters.models import AzureLink, Change
from clusters.pools.azure.client import AgentPools, LivePool, Operation
from clusters.pools.edits import PoolEdit

_LONGEST_OPERATION = timedelta(hours=3)


def write_azure(change: Change, edit: PoolEdit) -> None:
    link = AzureLink.objects.filter(cluster=change.cluster_id, resource_id=edit.resource_id).first()
    if link is None:
        raise ClusterError("not-found", "The cluster is no longer linked to this Azure resource.")
    with linking.open_pools(link) as pools:
        if change.operation is None:
            change.note(operation=msgspec.to_builtins(_send(change, edit, link, pools)), failures=0)
            change.log("Azure accepted the request.")
        _follow(change, edit, link, pools)


def _send(change: Change, edit: PoolEdit, link: AzureLink, pools: AgentPools) -> Operation:
    live = pools.get(edit.name)
    linking.store_pool(link, edit.name, live)
    if change.writing_since and _has_arrived(edit, live):
        return Operation()
    _check_unmoved(edit, live)
    progress.mark_writing(change, "Sending the request to Azure.")
    try:
        if edit.after:
            return pools.put(live, edit.rebased_on(live.spec) if live else edit.after)
        return pools.delete(live) if live else Operation()
    except ClusterError as error:
        if error.kind == "conflict":
            raise MovedError(str(error)) from None
        raise


def _has_arrived(edit: PoolEdit, live: LivePool | None) -> bool:
    """Whether an earlier attempt's request reached Azure, though its answer did not reach us."""
    if edit.after is None:
        return live is None or live.spec.status.provisioning_state == "Deleting"
    return live is not None and not edit.unmet_fields(live.spec)


def _check_unmoved(edit: PoolEdit, live: LivePool | None) -> None:
    if live is None:
        if edit.before:
            raise MovedError("The pool was deleted.")
    elif edit.before is None:
        raise MovedError("Someone else made a pool of this name.")
    elif moved := edit.moved_fields(live.spec):
        raise MovedError(f"Someone else changed the pool's {listing(moved).lower()}.")
    elif live.spec.status.is_busy:
        raise MovedError(f"Another operation has the pool: it is {live.spec.status.provisioning_state}.")


def _follow(change: Change, edit: PoolEdit, link: AzureLink, pools: AgentPools) -> None:
    operation = msgspec.convert(change.operation, Operation)
    state = pools.progress(operation, edit.name, deleting=edit.after is None)
    if not state.is_over:
        if change.writing_since and timezone.now() - change.writing_since > _LONGEST_OPERATION:
            result = "Azure has not finished in three hours, and Everynode has stopped following it."
            return progress.finish(change, Change.Status.UNVERIFIED, result)
        change.note(failures=0)
        return progress.wait(change, state.wait_seconds, f"Azure is working on it: {state.state}.")
    live = pools.get(edit.name)
    linking.store_pool(link, edit.name, live)
    if state.state != "Succeeded":
        result = f"Azure's operation ended as {state.state}. {state.error}".strip()
        return progress.finish(change, Change.Status.FAILED, result)
    if doubt := _doubt(edit, live):
        return progress.finish(change, Change.Status.UNVERIFIED, f"Azure reports success, but {doubt}.")
    return progress.start_verifying(change, "Azure has finished, and shows the pool as asked.")


def _doubt(edit: PoolEdit, live: LivePool | None) -> str:
    if edit.after is None:
        return "still has the pool" if live else ""
    if live is None:
        return "has no such pool"
    unmet = edit.unmet_fields(live.spec)
    return f"does not show the edit to its {listing(unmet).lower()}" if unmet else ""
