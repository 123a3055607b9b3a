"""Tells from an object's metadata who manages it, and so would undo an edit."""

from collections.abc import Iterable
from typing import NamedTuple

from clusters.kube import wire

OPERATOR = "an operator"
EKS = "EKS"
GKE = "GKE"
AKS = "AKS"
ADDON_MANAGER = "the add-on manager"
ARGO_CD = "Argo CD"
FLUX = "Flux"
FLEET = "Rancher Fleet"
CONFIG_SYNC = "Config Sync"
HELM = "Helm"

_MANAGED_BY = "app.kubernetes.io/managed-by"
_FLUX_SOURCES = {"helm.toolkit.fluxcd.io": "HelmRelease", "kustomize.toolkit.fluxcd.io": "Kustomization"}


class Manager(NamedTuple):
    name: str = ""
    # The manager's own object that holds the settings, such as "HelmRelease flux-system/logs", if known.
    source: str = ""


def manager_of(meta: wire.ManagedMeta, images: Iterable[str] = ()) -> Manager:
    """The nearest manager wins: Argo CD may deploy a Helm chart, and an operator may copy Argo's labels."""
    return _owner(meta) or _platform(meta, images) or _git_ops(meta) or _installer(meta) or Manager()


def _owner(meta: wire.ManagedMeta) -> Manager | None:
    owners = sorted(meta.owner_references, key=lambda owner: not owner.controller)
    return Manager(OPERATOR, f"{owners[0].kind} {owners[0].name}".strip()) if owners else None


def _platform(meta: wire.ManagedMeta, images: Iterable[str]) -> Manager | None:
    writers = {entry.manager for entry in meta.managed_fields}
    labelled = meta.labels.get(_MANAGED_BY, "").lower()
    if "eks" in writers or labelled == "eks" or "eks.amazonaws.com/component" in meta.labels:
        return Manager(EKS)
    if meta.labels.get("kubernetes.azure.com/managedby") == "aks":
        return Manager(AKS)
    is_k3s_addon = meta.annotations.get("objectset.rio.cattle.io/owner-gvk", "").endswith("Kind=Addon")
    if is_k3s_addon or labelled == "kops" or "resources.gardener.cloud/managed-by" in meta.labels:
        return Manager(ADDON_MANAGER)
    # In the other mode, EnsureExists, the add-on manager leaves edits alone.
    if meta.labels.get("addonmanager.kubernetes.io/mode") != "Reconcile":
        return None
    registries = [image.partition("/")[0] for image in images]
    if "components.gke.io" in _domains(meta) or any("gke" in registry for registry in registries):
        return Manager(GKE)
    return Manager(AKS if "mcr.microsoft.com" in registries else ADDON_MANAGER)


def _git_ops(meta: wire.ManagedMeta) -> Manager | None:
    domains = _domains(meta)
    if "argocd.argoproj.io" in domains or any(e.manager.startswith("argocd") for e in meta.managed_fields):
        tracked = meta.annotations.get("argocd.argoproj.io/tracking-id", "").partition(":")[0]
        application = tracked or meta.labels.get("argocd.argoproj.io/instance", "")
        return Manager(ARGO_CD, application and f"Application {application}")
    for domain, kind in _FLUX_SOURCES.items():
        if domain in domains:
            name = _qualified(meta.labels.get(f"{domain}/namespace"), meta.labels.get(f"{domain}/name"))
            return Manager(FLUX, name and f"{kind} {name}")
    if meta.annotations.get("configmanagement.gke.io/managed") == "enabled":
        return Manager(CONFIG_SYNC)
    return Manager(FLEET) if "fleet.cattle.io" in domains else None


def _installer(meta: wire.ManagedMeta) -> Manager | None:
    labelled = meta.labels.get(_MANAGED_BY, "")
    if "meta.helm.sh" in _domains(meta) or labelled == "Helm":
        namespace = meta.annotations.get("meta.helm.sh/release-namespace")
        release = _qualified(namespace, meta.annotations.get("meta.helm.sh/release-name"))
        return Manager(HELM, release and f"release {release}")
    return Manager(OPERATOR, labelled) if "operator" in labelled.lower() else None


def _domains(meta: wire.Meta) -> set[str]:
    return {key.partition("/")[0] for key in (*meta.labels, *meta.annotations)}


def _qualified(namespace: str | None, name: str | None) -> str:
    return f"{namespace}/{name}" if namespace and name else name or ""
