"""The "after" of each editor, with what only that editor knows. The engine works out the rest."""

from msgspec.structs import asdict, replace

from clusters.analysis.forecast.engine import foresee
from clusters.analysis.forecast.shapes import After, Preview, Risk
from clusters.analysis.policy import Policy
from clusters.analysis.wording import listing
from clusters.kube.observation import Observation
from clusters.pools.edits import RUNTIME_CLASS, Edit, ObjectEdit, PoolEdit, Rollback, TolerationEdit
from clusters.pools.pool_effects import arrival_of_edit, undone_by, with_pool_edit

__all__ = ["Preview", "Risk", "preview_edit", "undone_by", "with_pool_edit"]


_UNKNOWN_PLACEMENT = (
    "This revision's selector and tolerations have not been read, so the preview takes them to be as they "
    "are now. Pods may be lost that it does not show."
)


def preview_edit(edit: Edit, observation: Observation, policy: Policy) -> Preview:
    if isinstance(edit, PoolEdit):
        preview = foresee(observation, with_pool_edit(After(observation), edit), policy)
        return replace(preview, arrival=arrival_of_edit(edit, observation.nodes).way)
    if not edit.differences():
        return Preview()
    if edit.target.kind == RUNTIME_CLASS:
        return foresee(observation, _with_runtime_class(edit, observation), policy)
    return foresee(observation, _with_template(edit, observation), policy)


def _with_template(edit: ObjectEdit, observation: Observation) -> After:
    old = new = next(each for each in observation.daemonsets if each.uid == edit.target.uid)
    if isinstance(edit, TolerationEdit):
        new = replace(old, scheduling=replace(old.scheduling, tolerations=edit.after))
    cautions = [*undone_by(old.managed_by)]
    if isinstance(edit, Rollback):
        revisions = [each for each in observation.revisions if each.owner_uid == old.uid]
        placement = next((each.placement for each in revisions if each.hash == edit.after.hash), None)
        new = replace(old, images=edit.after.images, **(asdict(placement) if placement else {}))
        if placement is None:
            cautions.insert(0, _UNKNOWN_PLACEMENT)
    after = After(observation, new_templates=frozenset({new.uid}), cautions=tuple(cautions))
    return after.with_objects(
        daemonsets=tuple(new if each is old else each for each in observation.daemonsets)
    )


def _with_runtime_class(edit: ObjectEdit, observation: Observation) -> After:
    managers = (each.managed_by for each in observation.runtime_classes if each.uid == edit.target.uid)
    users = [each.subject for each in observation.daemonsets if each.runtime_class == edit.name]
    scope = (
        "A RuntimeClass's tolerations do not widen a DaemonSet's placement: they are added to a pod as it is "
        "created, after the controller has chosen the nodes. Running pods are not touched."
    )
    notes = (
        (f"To put {listing(users)} on more nodes, edit the DaemonSet's own tolerations.",) if users else ()
    )
    return After(observation, cautions=(scope, *undone_by(next(managers, ""))), notes=notes)
