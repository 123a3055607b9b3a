"""Where a change to an object has to be made, so that its manager does not undo it."""

from clusters.analysis.kubectl import kubectl
from clusters.kube import managers
from clusters.kube.observation import DaemonSet, RuntimeClass

Managed = DaemonSet | RuntimeClass

# {source} is the manager's own object, or the words after it where that is not known.
_PLACES = {
    managers.OPERATOR: ("in {source}", "the operator's own resource"),
    managers.ARGO_CD: ("in the git source of {source}", "its Application"),
    managers.FLUX: ("in the git source of {source}", "its Kustomization or HelmRelease"),
    managers.FLEET: ("in the git source of {source}", "its bundle"),
    managers.CONFIG_SYNC: ("in the source of {source}", "its RootSync or RepoSync"),
    managers.HELM: ("in the values of {source}", "its release"),
    managers.EKS: ("in {source} (aws eks update-addon)", "the EKS add-on's version or configuration values"),
    managers.GKE: ("in {source}, or through Google's support", "the cluster's GKE settings"),
    managers.AKS: ("in {source}, or through Azure's support", "the cluster's AKS add-on settings"),
    managers.ADDON_MANAGER: ("in {source}", "the add-on's manifest on the control plane"),
}
# The others act only when someone next upgrades through them.
_UNDOES_LATER = {managers.HELM: "at the next upgrade", managers.EKS: "at the add-on's next update"}


def place_to_change(managed: Managed) -> str:
    """Such as "in the values of release logging/shipper", or "" if nothing manages the object."""
    if not managed.managed_by:
        return ""
    place, unknown_source = _PLACES.get(managed.managed_by, ("at {source}", "its source"))
    return place.format(source=managed.managed_from or unknown_source)


def where_to_change(managed: Managed) -> str:
    """A sentence to follow any advice to edit the object, or "" if nothing manages it."""
    if not managed.managed_by:
        return ""
    when = _UNDOES_LATER.get(managed.managed_by)
    undoes = f"can undo a direct edit {when}" if when else "would undo a direct edit"
    return f"{_manager(managed)} manages it and {undoes}: make the change {place_to_change(managed)}."


def with_owner(advice: str, managed: Managed) -> str:
    """Advice to edit the object, followed by where to make that edit."""
    return f"{advice} {where_to_change(managed)}".rstrip()


def roll_back(daemonset: DaemonSet, context: str) -> str:
    """How to return to the previous revision, as a clause: "roll back: `kubectl ...`"."""
    if daemonset.managed_by:
        place = place_to_change(daemonset)
        return f"roll back {place}, since {daemonset.managed_by} manages it and would restore this revision"
    undo = kubectl(context, "rollout undo", f"daemonset/{daemonset.name}", namespace=daemonset.namespace)
    return f"roll back: {undo}"


def _manager(managed: Managed) -> str:
    return managed.managed_by[0].upper() + managed.managed_by[1:]
