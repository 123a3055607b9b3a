"""Turns the Kubernetes provider's own resources, such as kubernetes_daemon_set_v1, back into manifests."""

from typing import Any

from clusters.kube.wire import Json
from clusters.previews.plan_resources import Path, Resource
from clusters.previews.proposal import DAEMONSET, NAMESPACE, PRIORITY_CLASS, RUNTIME_CLASS

KINDS = {
    "kubernetes_daemon_set_v1": (DAEMONSET, "apps/v1"),
    "kubernetes_daemonset": (DAEMONSET, "apps/v1"),
    "kubernetes_namespace_v1": (NAMESPACE, "v1"),
    "kubernetes_namespace": (NAMESPACE, "v1"),
    "kubernetes_priority_class_v1": (PRIORITY_CLASS, "scheduling.k8s.io/v1"),
    "kubernetes_priority_class": (PRIORITY_CLASS, "scheduling.k8s.io/v1"),
    "kubernetes_runtime_class_v1": (RUNTIME_CLASS, "node.k8s.io/v1"),
}

# Every block is a list in a plan. These are lists in Kubernetes too, most of them under a plural name.
_LISTS = {
    "container": "containers",
    "init_container": "initContainers",
    "toleration": "tolerations",
    "port": "ports",
    "volume": "volumes",
    "volume_mount": "volumeMounts",
    "sysctl": "sysctls",
    "node_selector_term": "nodeSelectorTerms",
    "match_expressions": "matchExpressions",
    "match_fields": "matchFields",
    "image_pull_secrets": "imagePullSecrets",
    "env": "env",
}
_RENAMED = {
    "strategy": "updateStrategy",
    "host_pid": "hostPID",
    "host_ipc": "hostIPC",
    "host_ip": "hostIP",
    "downward_api": "downwardAPI",
}
_POD = "spec.template.spec"
_OF_POD = (
    *("node_selector", "toleration", "affinity.node_affinity", "host_network", "host_pid", "host_ipc"),
    *("priority_class_name", "runtime_class_name", "security_context", "volume.host_path"),
)
_OF_CONTAINER = ("image", "port.host_port", "port.container_port", "security_context")
_CONTAINERS = (f"{_POD}.container", f"{_POD}.init_container")
_DECISIVE = {
    DAEMONSET: (
        "metadata.namespace",
        *(f"{_POD}.{name}" for name in _OF_POD),
        *(f"{containers}.{name}" for containers in _CONTAINERS for name in _OF_CONTAINER),
    ),
    NAMESPACE: ("metadata.labels",),
    PRIORITY_CLASS: ("value", "global_default", "preemption_policy"),
    RUNTIME_CLASS: (),
}
# The provider marks these as unknown whenever the configuration leaves them out.
_COMPUTED = ("spec.strategy", f"{_POD}.node_name", *(f"{each}.resources" for each in _CONTAINERS))


def unknown_in(resource: Resource) -> list[Path]:
    kind, _ = KINDS[resource.source.type]
    computed = [path for path in resource.unknown(_COMPUTED) if _was_asked_for(resource, path)]
    return [*resource.unknown(("metadata.name", *_DECISIVE[kind])), *computed]


def _was_asked_for(resource: Resource, path: Path) -> bool:
    # A block that the configuration has is shown with its arguments, and only those can be unknown.
    if path[-1] in ("strategy", "rolling_update", "resources"):
        return False
    is_left_out = resource.is_left_out(path)
    return path[-1] != "node_name" if is_left_out is None else not is_left_out


def as_manifest(resource_type: str, values: Json) -> Json:
    kind, api_version = KINDS[resource_type]
    return _block(values) | {"kind": kind, "apiVersion": api_version}


def _block(values: Json) -> Json:
    """An argument that is not set is "" or empty."""
    converted: Json = {}
    for name, value in values.items():
        if value in ("", [], {}):
            continue
        if name in _LISTS and isinstance(value, list):
            converted[_LISTS[name]] = [_block(each or {}) for each in value]
        else:
            converted[_RENAMED.get(name) or _camel(name)] = _value(value)
    return converted


def _value(value: Any) -> Any:
    is_block = isinstance(value, list) and (value[0] is None or isinstance(value[0], dict))
    return _block(value[0] or {}) if is_block else value


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
