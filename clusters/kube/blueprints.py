"""The settings of a pod template that explain failures, and by which two revisions are compared.

A variable's value and an argument may be secret. Of each, only one byte of a checksum is kept: enough to
notice nearly every change, and too little to recover anything from.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping

import msgspec

from clusters.kube import wire
from clusters.kube.bounds import bounded
from clusters.kube.observation import Blueprint, Pod, Probe, Setting
from clusters.kube.quantities import format_amount, parse_amounts
from clusters.kube.wire_probes import Handler
from clusters.kube.wire_security import SecurityContext

SETTINGS_KEPT = 400
SCHEDULER, GATES = "scheduler", "scheduling gates"
POD_AFFINITY, POD_ANTI_AFFINITY = "pod affinity", "pod anti-affinity"

# By kind of volume: what to call it, and the field that names its source.
_VOLUME_SOURCES = {
    "hostPath": ("host path", "path"),
    "configMap": ("ConfigMap", "name"),
    "secret": ("Secret", "secretName"),
    "persistentVolumeClaim": ("claim", "claimName"),
    "csi": ("CSI driver", "driver"),
}


def blueprint_of(spec: wire.TemplateSpec) -> Blueprint | None:
    containers = (*(spec.containers or ()), *spec.init_containers)
    if not containers:
        return None
    volumes = {str(volume.get("name")): _volume_source(volume) for volume in spec.volumes}
    settings = list(_pod_settings(spec))
    for container in containers:
        settings += _container_settings(container, volumes)
    probes = tuple(probe for container in containers for probe in _probes(container))
    return Blueprint(tuple(each.name for each in containers), tuple(settings[:SETTINGS_KEPT]), probes)


def marks_of(metadata: wire.TemplateMeta) -> dict[str, int]:
    marks = sorted((metadata.annotations | metadata.labels).items())
    return {key: _checksum(value) for key, value in marks[:SETTINGS_KEPT]}


class PodBlueprints:
    """Gathers one blueprint for each revision, from the first of its pods in a dump."""

    def __init__(self) -> None:
        self._by_owner: dict[str, dict[str, Blueprint | None]] = defaultdict(dict)

    def add(self, pod: Pod, body: bytes) -> None:
        known = self._by_owner[pod.owner_uid]
        if pod.revision_hash not in known:
            try:
                spec = msgspec.json.decode(body, type=wire.Template, strict=False).spec
            except msgspec.DecodeError:
                spec = wire.TemplateSpec()
            blueprint = blueprint_of(spec)
            known[pod.revision_hash] = blueprint and bounded(blueprint)

    def of_rollouts(self) -> dict[str, Blueprint]:
        return {
            f"{owner_uid}/{revision}": blueprint
            for owner_uid, known in self._by_owner.items()
            for revision, blueprint in known.items()
            if blueprint and len(known) > 1
        }


def _pod_settings(spec: wire.TemplateSpec) -> Iterator[Setting]:
    values = {
        "hostNetwork": "true" if spec.host_network else "",
        "hostPID": "true" if spec.host_pid else "",
        "service account": spec.service_account_name,
        "runtime class": spec.runtime_class_name,
        "priority class": spec.priority_class_name,
        "DNS policy": "" if spec.dns_policy == "ClusterFirst" else spec.dns_policy,
        "pull secrets": ", ".join(secret.name for secret in spec.image_pull_secrets),
        SCHEDULER: "" if spec.scheduler_name == "default-scheduler" else spec.scheduler_name,
        GATES: ", ".join(gate.name for gate in spec.scheduling_gates),
        POD_AFFINITY: "required" if spec.affinity.pod_affinity.required else "",
        POD_ANTI_AFFINITY: "required" if spec.affinity.pod_anti_affinity.required else "",
    }
    values |= _security(spec.security_context)
    return (Setting("", name, value) for name, value in values.items() if value)


def _container_settings(container: wire.TemplateContainer, volumes: Mapping[str, str]) -> Iterator[Setting]:
    values = {"image": container.image}
    for kind, quantities in ("limit", container.resources.limits), ("request", container.resources.requests):
        for resource, amount in sorted(parse_amounts(quantities).items()):
            values[f"{resource} {kind}"] = format_amount(resource, amount)
    values |= _security(container.security_context)
    for probe in _probes(container):
        values[f"{probe.kind} probe"] = probe.target
        values[f"{probe.kind} probe's timeout"] = f"{probe.timeout} s"
        values[f"{probe.kind} probe's patience"] = f"{probe.patience} s"
    for mount in container.volume_mounts:
        # Admission mounts each pod's token under a name of its own.
        if not mount.name.startswith("kube-api-access-"):
            values[f"mount {mount.mount_path}"] = volumes.get(mount.name, mount.name)
    for name, value in values.items():
        if value:
            yield Setting(container.name, name, value)

    hidden: dict[str, object] = {f"variable {each.get('name')}": _variable(each) for each in container.env}
    if container.command or container.args:
        hidden["command line"] = [str(word) for word in (*container.command, *container.args)]
    for name, secret in hidden.items():
        yield Setting(container.name, name, checksum=_checksum(secret))


def _checksum(secret: object) -> int:
    return zlib.crc32(ascii(secret).encode()) % 256


def _variable(variable: wire.Json) -> object:
    """Its value, or the name of what it is taken from."""
    sources = variable.get("valueFrom")
    if isinstance(sources, dict):
        references = [source for source in sources.values() if isinstance(source, dict)]
        return [each.get(key) for each in references for key in ("name", "key", "fieldPath", "resource")]
    return str(variable.get("value") or "")


def _security(context: SecurityContext) -> dict[str, str]:
    return {
        "privileged": "true" if context.privileged else "",
        "runAsNonRoot": "true" if context.run_as_non_root else "",
        "runAsUser": "" if context.run_as_user is None else str(context.run_as_user),
        "readOnlyRootFilesystem": "true" if context.read_only_root_filesystem else "",
        "added capabilities": ", ".join(sorted(context.capabilities.add)),
        "dropped capabilities": ", ".join(sorted(context.capabilities.drop)),
    }


def _volume_source(volume: wire.Json) -> str:
    for kind, (word, key) in _VOLUME_SOURCES.items():
        if isinstance(source := volume.get(kind), dict):
            return f"{word} {source.get(key, '')}"
    return f"volume {volume.get('name')}"


def _probes(container: wire.TemplateContainer) -> Iterator[Probe]:
    handlers = {
        "startup": container.startup_probe,
        "liveness": container.liveness_probe,
        "readiness": container.readiness_probe,
    }
    for kind, handler in handlers.items():
        if target := _target(handler):
            patience = handler.initial_delay_seconds + handler.failure_threshold * handler.period_seconds
            yield Probe(container.name, kind, target, handler.timeout_seconds, patience)


def _target(handler: Handler) -> str:
    if handler.http_get.port:
        path = handler.http_get.path.partition("?")[0] or "/"
        return f"{path} on port {handler.http_get.port}"
    if port := handler.tcp_socket.port or handler.grpc.port:
        return f"port {port}"
    return "" if handler.exec is None else "a command"
