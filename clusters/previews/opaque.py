"""Objects that make agents or nodes in ways that a preview cannot see. None may pass for harmless."""

import re

from clusters.kube.wire import Json
from clusters.pools.providers import PROVIDERS
from clusters.previews.proposal import Skipped, Unread

_RENDERED_LATER = "The cluster renders it, so its DaemonSets cannot be seen. Preview what `{}` prints."
_OPERATED = "An operator makes DaemonSets from it, so they cannot be seen."
_FOREIGN_POOL = "It defines nodes, but its kind is not understood."
_TEMPLATE = "It is not read. If it changes the size, labels or taints of nodes, that is not judged."
_POOL_KIND = re.compile(r"(Node|Instance)[Gg]roup|\w*(Agent|Node)Pool|MachineSet|Provisioner")
_TEMPLATE_KINDS = tuple(ending for provider in PROVIDERS for ending in provider.template_kinds)
# By API group and kind.
_OPAQUE = {
    ("helm.toolkit.fluxcd.io", "HelmRelease"): _RENDERED_LATER.format("helm template"),
    ("helm.cattle.io", "HelmChart"): _RENDERED_LATER.format("helm template"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): _RENDERED_LATER.format("flux build kustomization"),
    ("argoproj.io", "Application"): _RENDERED_LATER.format("argocd app manifests"),
    ("argoproj.io", "ApplicationSet"): _RENDERED_LATER.format("argocd app manifests"),
    ("datadoghq.com", "DatadogAgent"): _OPERATED,
    ("dynatrace.com", "DynaKube"): _OPERATED,
    ("nvidia.com", "ClusterPolicy"): _OPERATED,
    ("fluentbit.fluent.io", "FluentBit"): _OPERATED,
    ("logging.banzaicloud.io", "FluentbitAgent"): _OPERATED,
    ("observability.openshift.io", "ClusterLogForwarder"): _OPERATED,
    ("operator.tigera.io", "Installation"): _OPERATED,
    ("falcon.crowdstrike.com", "FalconNodeSensor"): _OPERATED,
    ("mellanox.com", "NicClusterPolicy"): _OPERATED,
    ("template.openshift.io", "Template"): _RENDERED_LATER.format("oc process"),
    ("", "Node"): "A change to one node's labels or taints is not judged. Preview its pool.",
    ("eksctl.io", "ClusterConfig"): _FOREIGN_POOL,
}


def as_opaque(document: Json, what: str = "") -> Skipped | None:
    """For an object of a kind that is not read. None if it has no bearing on agents."""
    group, kind = str(document.get("apiVersion")).rpartition("/")[0], str(document.get("kind"))
    spec = document.get("spec")
    spec = spec if isinstance(spec, dict) else {}
    if why := _OPAQUE.get((group, kind)):
        return Skipped(what, why)
    if kind.endswith("DaemonSet") or "daemonSet" in spec or str(spec.get("mode")).lower() == "daemonset":
        return Skipped(what, _OPERATED)
    has_topology = (
        kind == "Cluster" and isinstance(spec.get("topology"), dict) and "workers" in spec["topology"]
    )
    if _POOL_KIND.fullmatch(kind) or has_topology:
        return Skipped(what, _FOREIGN_POOL)
    return Unread(what, _TEMPLATE) if kind.endswith(_TEMPLATE_KINDS) else None
