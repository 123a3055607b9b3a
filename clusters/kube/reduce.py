"""Turns each Kubernetes object into its part of an Observation, or None if it has no part there."""

import re
from functools import lru_cache
from sys import intern

import msgspec

from clusters.kube import wire
from clusters.kube.blueprints import blueprint_of, marks_of
from clusters.kube.bounds import CONDITIONS_KEPT, TEXT_LIMIT, as_name, bounded, seconds
from clusters.kube.claims import claim_of, container_resources
from clusters.kube.logs.termination import reduce_termination
from clusters.kube.managers import manager_of
from clusters.kube.masking import mask, shortened
from clusters.kube.observation import (
    Condition,
    Container,
    DaemonSet,
    Event,
    Exit,
    Namespace,
    Node,
    Pod,
    PriorityClass,
    Revision,
    RuntimeClass,
    Scheduling,
    TemplatePlacement,
)
from clusters.kube.pod_security import breaches_of
from clusters.kube.pool_names import POOL_ANNOTATIONS
from clusters.kube.quantities import MEMORY, PODS, parse_amounts

MESSAGE_LIMIT = 500
_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_NAMESPACE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
_POD_SECURITY = "pod-security.kubernetes.io/enforce"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_APP_LABELS = ("app.kubernetes.io/name", "k8s-app", "app")
_PROJECT_SELECTOR = "openshift.io/node-selector"
# The API server writes a count in its shortest form: 1000 pods are "1k".
_COUNT = re.compile(r"([0-9]{1,6})(k|Ki)?")
_COUNT_UNITS = {None: 1, "k": 1000, "Ki": 1024}
_BUDGET = re.compile(r"[0-9]{1,10}%?")
# OpenShift's refusal lists every constraint. Those that the account may not use would crowd out the reasons.
_UNUSABLE_CONSTRAINTS = re.compile(
    r'provider "[^"]{0,253}": Forbidden: not usable by user or serviceaccount(?:, )?'
)
_FIELD_PATH = re.compile(r"spec\.\w+\{(.+)\}")
_NO_CONDITION = Condition("", "")
_REVISION_DATA = msgspec.json.Decoder(wire.RevisionData | None, strict=False)


def node(source: wire.Node, api_version: str) -> Node:
    meta = source.metadata
    annotations = {key: as_name(meta.annotations[key]) for key in POOL_ANNOTATIONS if key in meta.annotations}
    kept = Node(
        uid=meta.key,
        name=intern(meta.name),
        created_at=meta.creation_timestamp,
        labels={intern(key): intern(value) for key, value in sorted(meta.labels.items())},
        annotations=annotations,
        taints=source.spec.taints,
        conditions=_conditions(source.status.conditions),
        info=source.status.node_info,
        cordoned=source.spec.unschedulable,
        deleting=meta.deletion_timestamp is not None,
        max_pods=parse_count(str(source.status.allocatable.get(PODS, ""))),
        unreadable=meta.unreadable,
        allocatable=parse_amounts(source.status.allocatable),
    )
    return bounded(kept)


def _conditions(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    kept = [each for place, each in enumerate(conditions) if place < CONDITIONS_KEPT or each.type == "Ready"]
    return tuple(map(_condition, kept[: CONDITIONS_KEPT + 1]))


def _condition(source: Condition) -> Condition:
    """Nearly every node has the same words here, so they are shared."""
    words = (source.type, source.status, source.reason, source.message[:MESSAGE_LIMIT])
    kind, status, reason, message = map(intern, words)
    return Condition(kind, status, reason, message, source.last_transition_time)


def parse_count(quantity: str) -> int | None:
    found = _COUNT.fullmatch(quantity)
    return int(found[1]) * _COUNT_UNITS[found[2]] if found else None


def daemonset(source: wire.DaemonSet, api_version: str) -> DaemonSet:
    meta, spec, template = source.metadata, source.spec, source.spec.template.spec
    default_strategy = "OnDelete" if api_version == "extensions/v1beta1" else "RollingUpdate"
    strategy = spec.update_strategy.type or default_strategy
    unavailable = _budget(spec.update_strategy.rolling_update.max_unavailable)
    surge = _budget(spec.update_strategy.rolling_update.max_surge)
    unreadable = meta.unreadable
    # Under OnDelete the budget means nothing, and an API server does not check it.
    if strategy != "OnDelete" and None in (unavailable, surge):
        unreadable = "its maxUnavailable or maxSurge is negative, or is not a number or a percentage"
    manager = manager_of(meta, _images(template))
    kept = DaemonSet(
        uid=meta.key,
        namespace=meta.namespace or "default",
        name=meta.name,
        api_version=api_version,
        created_at=meta.creation_timestamp,
        generation=meta.generation,
        template_generation=str(spec.template_generation or meta.annotations.get(_TEMPLATE_GENERATION, "")),
        deleting=meta.deletion_timestamp is not None,
        managed_by=manager.name,
        scheduling=_scheduling(template),
        strategy=strategy,
        max_unavailable=1 if unavailable is None else unavailable,
        max_surge=surge or 0,
        min_ready_seconds=seconds(spec.min_ready_seconds),
        termination_grace_seconds=seconds(template.termination_grace_period_seconds),
        images=_images(template),
        host_ports=_host_ports(template),
        runtime_class=template.runtime_class_name,
        priority_class=template.priority_class_name,
        status=msgspec.structs.replace(source.status, conditions=_conditions(source.status.conditions)),
        managed_from=manager.source,
        unreadable=unreadable,
        claim=claim_of(template),
        resources=container_resources(template),
        breaches=breaches_of(spec.template),
        blueprint=blueprint_of(template),
        match_labels=spec.selector.match_labels,
        template_marks=marks_of(spec.template.metadata),
        app=_app(spec.selector.match_labels | spec.template.metadata.labels | meta.labels),
        container_names=tuple(container.name for container in template.containers or ()),
        default_container=spec.template.metadata.annotations.get(_DEFAULT_CONTAINER, ""),
        restarted_at=spec.template.metadata.annotations.get(RESTARTED_AT, ""),
    )
    return bounded(kept)


def _scheduling(template: wire.TemplateSpec) -> Scheduling:
    return Scheduling(
        node_name=template.node_name,
        node_selector=dict(sorted(template.node_selector.items())),
        affinity=template.affinity.terms,
        tolerations=template.tolerations,
        host_network=template.host_network,
    )


def _placement(template: wire.Template) -> TemplatePlacement | None:
    spec = template.spec
    if not spec.containers:
        return None
    return TemplatePlacement(
        _scheduling(spec),
        spec.runtime_class_name,
        spec.priority_class_name,
        claim_of(spec),
        breaches_of(template),
    )


def _app(labels: dict[str, str]) -> str:
    return next((as_name(labels[key]) for key in _APP_LABELS if labels.get(key)), "")


def _budget(value: int | str) -> int | str | None:
    text = str(value)
    if not _BUDGET.fullmatch(text):
        return None
    return text if text.endswith("%") else int(text)


def _images(template: wire.TemplateSpec) -> tuple[str, ...]:
    return tuple(container.image for container in (*(template.containers or ()), *template.init_containers))


def _host_ports(template: wire.TemplateSpec) -> tuple[int, ...]:
    ports = (port for container in template.containers or () for port in container.ports)
    on_host = {port.host_port or (port.container_port if template.host_network else 0) for port in ports}
    return tuple(sorted(on_host - {0}))


def _daemonset_owning(meta: wire.BriefMeta) -> str:
    for owner in meta.owner_references:
        if owner.controller and owner.kind == "DaemonSet":
            return intern(owner.uid)
    return ""


def pod(source: wire.Pod, api_version: str) -> Pod | None:
    meta, status = source.metadata, source.status
    if not (owner_uid := _daemonset_owning(meta)):
        return None
    ready = unscheduled = _NO_CONDITION
    for condition in status.conditions:
        if condition.type == "Ready":
            ready = condition
        elif condition.type == "PodScheduled" and condition.status == "False":
            unscheduled = condition
    kept = Pod(
        uid=meta.key,
        name=meta.name,
        owner_uid=owner_uid,
        node_name=intern(source.spec.node_name or _target_node(source.spec)),
        bound=bool(source.spec.node_name),
        created_at=meta.creation_timestamp,
        gone_by=meta.deletion_timestamp,
        revision_hash=intern(meta.labels.hash),
        template_generation=intern(meta.labels.template_generation),
        phase=intern(status.phase),
        reason=status.reason,
        message=_message(status.message),
        ready=ready.status == "True",
        ready_changed_at=ready.last_transition_time,
        unscheduled_reason=unscheduled.reason,
        unscheduled_message=unscheduled.message[:MESSAGE_LIMIT],
        containers=_telling_containers(source),
        unreadable=meta.unreadable,
        claim=claim_of(source.spec),
        images=_shared(tuple([container.image for container in source.spec.containers or ()])),
    )
    # Nearly every pod is running quietly, with no free text in it, and there can be 50,000 of them.
    is_quiet = kept.phase == "Running" and not (kept.containers or kept.reason or kept.unscheduled_reason)
    return kept if is_quiet and kept.ready and not kept.gone_by else bounded(kept)


@lru_cache(maxsize=1024)
def _shared(images: tuple[str, ...]) -> tuple[str, ...]:
    """The pods of one revision hold one tuple between them."""
    return tuple(image[:TEXT_LIMIT] for image in images)


def _target_node(spec: wire.PodSpec) -> str:
    for term in spec.affinity.terms or ():
        for field in term.match_fields:
            if field.key == "metadata.name" and field.operator == "In" and len(field.values) == 1:
                return field.values[0]
    return ""


def _telling_containers(source: wire.Pod) -> tuple[Container, ...]:
    groups = (True, source.status.init_container_statuses), (False, source.status.container_statuses)
    return tuple(
        _container(status, init, source.spec)
        for init, statuses in groups
        for status in statuses
        if status.restart_count or not status.ready
    )


def _container(status: wire.ContainerStatus, init: bool, spec: wire.PodSpec) -> Container:
    return Container(
        name=status.name,
        image=status.image,
        init=init,
        sidecar=any(c.name == status.name and c.restart_policy == "Always" for c in spec.init_containers),
        running=status.state.running is not None,
        restarts=max(status.restart_count, 0),
        waiting_reason=status.state.waiting.reason,
        waiting_message=_message(status.state.waiting.message),
        exit=_exit(status.state.terminated),
        last_exit=_exit(status.last_state.terminated),
        memory_limit=_memory_limit(status.name, spec),
        ready=status.ready,
        started_at=status.state.running.started_at if status.state.running else None,
    )


def _memory_limit(name: str, spec: wire.PodSpec) -> int | None:
    for container in (*(spec.containers or ()), *spec.init_containers):
        if container.name == name:
            return parse_amounts(container.resources.limits).get(MEMORY)
    return None


def _exit(ended: wire.Terminated | None) -> Exit | None:
    if ended is None:
        return None
    message, is_from_log = reduce_termination(ended.message, ended.reason)
    return Exit(ended.exit_code, ended.reason, ended.finished_at, ended.started_at, message, is_from_log)


def _without_unusable_constraints(message: str) -> str:
    shorter, dropped = _UNUSABLE_CONSTRAINTS.subn("", message)
    return shorter.replace(", ]", "]") if dropped else message


def _message(text: str) -> str:
    """A kubelet passes on what probes, hooks and registries said, which may hold a secret."""
    return shortened(mask(text), MESSAGE_LIMIT) if text else ""


def revision(source: wire.ControllerRevision, api_version: str) -> Revision | None:
    meta = source.metadata
    if not (owner_uid := _daemonset_owning(meta)):
        return None
    try:
        data = _REVISION_DATA.decode(source.data) or wire.RevisionData()
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # An API server stores anything here. The revision's number and hash still hold.
        data = wire.RevisionData()
    images = _images(data.spec.template.spec)
    kept = Revision(meta.key, owner_uid, source.revision, meta.labels.hash, meta.creation_timestamp, images)
    template = data.spec.template
    return bounded(
        msgspec.structs.replace(kept, blueprint=blueprint_of(template.spec), placement=_placement(template))
    )


def event(source: wire.Event, api_version: str) -> Event | None:
    subject = source.involved_object or source.regarding
    message = source.message or source.note
    is_kill = source.reason == "SandboxChanged" or (source.reason == "Killing" and " probe" in message)
    is_telling = source.type == "Warning" or is_kill
    if not is_telling or subject is None or subject.kind not in ("Pod", "DaemonSet"):
        return None
    times = (
        source.series.last_observed_time if source.series else None,
        source.last_timestamp,
        source.deprecated_last_timestamp,
        source.event_time,
        source.metadata.creation_timestamp,
    )
    node_name = source.source.host or source.deprecated_source.host
    container = _FIELD_PATH.fullmatch(subject.field_path)
    kept = Event(
        uid=source.metadata.key,
        object_uid=subject.uid,
        reason=source.reason,
        message=_message(_without_unusable_constraints(message)),
        last_seen_at=next(filter(None, times), None),
        container=container[1] if container else "",
        count=max(source.count, source.deprecated_count, source.series.count if source.series else 0, 1),
        pod=f"{subject.namespace}/{subject.name}" if node_name and subject.kind == "Pod" else "",
        node_name=intern(node_name),
    )
    return bounded(kept)


def namespace(source: wire.Namespace, api_version: str) -> Namespace:
    meta = source.metadata
    project_selector = meta.annotations.get(_PROJECT_SELECTOR)
    return Namespace(
        uid=meta.key,
        name=meta.name,
        node_selector=_label_pairs(meta.annotations.get(_NAMESPACE_SELECTOR, "")),
        project_selector=None if project_selector is None else _label_pairs(project_selector),
        is_project=any(key.startswith("openshift.io/") for key in meta.annotations),
        pod_security=meta.labels.get(_POD_SECURITY, ""),
    )


def priority_class(source: wire.PriorityClass, api_version: str) -> PriorityClass:
    meta = source.metadata
    preempts = source.preemption_policy != "Never"
    return bounded(PriorityClass(meta.key, meta.name, source.value, source.global_default, preempts))


def _label_pairs(text: str) -> dict[str, str]:
    pairs = (clause.partition("=") for clause in text.split(","))
    return {as_name(key): as_name(value) for key, equals, value in pairs if equals}


def runtime_class(source: wire.RuntimeClass, api_version: str) -> RuntimeClass:
    manager = manager_of(source.metadata)
    kept = RuntimeClass(
        uid=source.metadata.key,
        name=source.metadata.name,
        api_version=api_version,
        managed_by=manager.name,
        node_selector=dict(sorted(source.scheduling.node_selector.items())),
        tolerations=source.scheduling.tolerations,
        managed_from=manager.source,
        overhead=parse_amounts(source.overhead.pod_fixed),
    )
    return bounded(kept)
