"""Applies an edit to a DaemonSet or a RuntimeClass, with one conditional patch."""

from collections.abc import Callable

import msgspec

from clusters.changes import progress
from clusters.changes.progress import MovedError
from clusters.errors import ClusterError
from clusters.kube.api import MERGE_PATCH, STRATEGIC_PATCH, KubeApi
from clusters.kube.observation import Toleration
from clusters.kube.wire import Json
from clusters.models import Change
from clusters.pools.edits import DAEMONSET, RESTARTED_AT, ObjectEdit, Restart, Rollback, TolerationEdit

_ATTEMPTS = 8


def patch_if_unchanged(
    api: KubeApi, path: str, patch_for: Callable[[Json], Json | None], content_type: str = MERGE_PATCH
) -> None:
    """Patches only the version that `patch_for` saw. Status updates move versions too, hence the retries."""
    for attempt in range(1, _ATTEMPTS + 1):
        live = api.get(path)
        if (patch := patch_for(live)) is None:
            return
        metadata = patch.get("metadata", {}) | {"resourceVersion": live["metadata"]["resourceVersion"]}
        try:
            api.patch(path, patch | {"metadata": metadata}, content_type, fieldManager="everynode")
            return
        except ClusterError as error:
            if error.kind != "conflict" or attempt == _ATTEMPTS:
                raise


def write_object(change: Change, edit: ObjectEdit, api: KubeApi) -> None:
    target = edit.target
    patch = _revision_patch(api, edit) if isinstance(edit, Rollback) else edit.patch()

    def patch_for(live: Json) -> Json | None:
        if live["metadata"]["uid"] != target.uid:
            raise MovedError(f"The {target.kind} was deleted and made again.")
        if change.writing_since and _is_done(edit, live, patch):
            return None
        if _has_moved(edit, live):
            raise MovedError(f"Someone else edited the {target.kind}.")
        progress.mark_writing(change, f"Patching the {target.kind}.")
        return patch

    try:
        patch_if_unchanged(api, target.path, patch_for, STRATEGIC_PATCH)
    except ClusterError as error:
        if error.kind == "not-found":
            raise MovedError(f"The {target.kind} was deleted.") from None
        if error.kind == "invalid" and isinstance(edit, Rollback):
            # The server's message can quote the template, and so its secrets.
            raise ClusterError(
                "invalid", "The API server no longer accepts that revision's template."
            ) from None
        raise
    progress.start_verifying(change, f"Patched the {target.kind}.")


def _revision_patch(api: KubeApi, edit: Rollback) -> Json:
    """What `kubectl rollout undo` sends. It stays in this worker's memory."""
    path = f"/apis/apps/v1/namespaces/{edit.target.namespace}/controllerrevisions"
    for revision in api.items(path, labelSelector=f"controller-revision-hash={edit.after.hash}"):
        if any(owner["uid"] == edit.target.uid for owner in revision["metadata"].get("ownerReferences", ())):
            return dict(revision["data"])
    raise MovedError(f"The cluster no longer keeps revision {edit.after.number}.")


def _has_moved(edit: ObjectEdit, live: Json) -> bool:
    if isinstance(edit, TolerationEdit) and _tolerations(live) != edit.before:
        return True
    return edit.target.kind == DAEMONSET and live["metadata"]["generation"] != edit.target.generation


def _is_done(edit: ObjectEdit, live: Json, patch: Json) -> bool:
    if isinstance(edit, TolerationEdit):
        return _tolerations(live) == edit.after
    template = live["spec"]["template"]
    if isinstance(edit, Restart):
        return bool(template["metadata"].get("annotations", {}).get(RESTARTED_AT) == edit.at)
    return bool(template["spec"] == patch["spec"]["template"]["spec"]) and all(
        template["metadata"].get(key) == patch["spec"]["template"]["metadata"].get(key)
        for key in ("labels", "annotations")
    )


def _tolerations(live: Json) -> tuple[Toleration, ...]:
    holder = live["spec"]["template"]["spec"] if live["kind"] == DAEMONSET else live.get("scheduling", {})
    return msgspec.convert(holder.get("tolerations", ()), tuple[Toleration, ...])
