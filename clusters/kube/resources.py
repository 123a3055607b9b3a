"""The resources that Everynode reads, and how they add up to an Observation."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import compress
from operator import attrgetter, is_not
from typing import Any

from clusters.kube import reduce, wire
from clusters.kube.observation import Claim, Event, Observation

# What is kept of one resource, by UID.
Objects = dict[str, Any]
# The API server ends a generated name with this many random letters.
GENERATED_LETTERS = 5
_POD_NAME_LIMIT = 63


@dataclass(frozen=True)
class Resource:
    plural: str
    kind: str
    # The Observation's attribute.
    field: str
    wire_type: type[wire.Wire]
    reduce: Callable[[Any, str], Any]
    order: tuple[str, ...]
    # Asked of a server in turn, until it serves one.
    api_versions: tuple[str, ...] = ("v1",)
    # Accepted in a dump as well.
    other_versions: tuple[str, ...] = ()
    field_selector: str = ""
    # It only explains failures, so a read carries on without it.
    optional: bool = False
    # Only one feature needs it, and that feature says so when it was not read. It is never called missing.
    extra: bool = False
    changes_rarely: bool = False

    @property
    def group(self) -> str:
        return self.api_versions[0].rpartition("/")[0]

    def path(self, api_version: str) -> str:
        return f"/{'apis' if '/' in api_version else 'api'}/{api_version}/{self.plural}"

    def in_order(self, objects: Objects, before: tuple[Any, ...] | None = None) -> tuple[Any, ...]:
        """`before` itself if nothing has changed, so that later steps can tell that at a glance."""
        place = attrgetter(*self.order, "uid")
        if before is not None and len(before) == len(objects):
            after = tuple(objects.values())
            changed = list(compress(zip(before, after, strict=True), map(is_not, before, after)))
            if all(place(old) == place(new) for old, new in changed):
                return after if changed else before
        return tuple(sorted(objects.values(), key=place))


_LEGACY_APPS = ("apps/v1beta2", "apps/v1beta1", "extensions/v1beta1")

DAEMONSETS = Resource(
    "daemonsets",
    "DaemonSet",
    "daemonsets",
    wire.DaemonSet,
    reduce.daemonset,
    order=("namespace", "name"),
    api_versions=("apps/v1",),
    other_versions=_LEGACY_APPS,
)
PODS = Resource("pods", "Pod", "pods", wire.Pod, reduce.pod, order=("name",))
NODES = Resource("nodes", "Node", "nodes", wire.Node, reduce.node, order=("name",))
REVISIONS = Resource(
    "controllerrevisions",
    "ControllerRevision",
    "revisions",
    wire.ControllerRevision,
    reduce.revision,
    order=("owner_uid", "number"),
    api_versions=("apps/v1",),
    other_versions=_LEGACY_APPS,
    changes_rarely=True,
)
EVENTS = Resource(
    "events",
    "Event",
    "events",
    wire.Event,
    reduce.event,
    order=("object_uid",),
    other_versions=("events.k8s.io/v1", "events.k8s.io/v1beta1"),
    field_selector="type=Warning",
    optional=True,
)
NAMESPACES = Resource(
    "namespaces",
    "Namespace",
    "namespaces",
    wire.Namespace,
    reduce.namespace,
    order=("name",),
    optional=True,
    changes_rarely=True,
)
RUNTIME_CLASSES = Resource(
    "runtimeclasses",
    "RuntimeClass",
    "runtime_classes",
    wire.RuntimeClass,
    reduce.runtime_class,
    order=("name",),
    api_versions=("node.k8s.io/v1", "node.k8s.io/v1beta1"),
    optional=True,
    changes_rarely=True,
)
PRIORITY_CLASSES = Resource(
    "priorityclasses",
    "PriorityClass",
    "priority_classes",
    wire.PriorityClass,
    reduce.priority_class,
    order=("name",),
    api_versions=("scheduling.k8s.io/v1",),
    optional=True,
    extra=True,
    changes_rarely=True,
)
# In reading order: a kind is read before the kinds that it refers to, so no reference dangles.
RESOURCES = (EVENTS, PODS, DAEMONSETS, REVISIONS, NODES, NAMESPACES, RUNTIME_CLASSES, PRIORITY_CLASSES)


def pod_name_prefix(subject: str) -> str:
    """How the NAMESPACE/NAME of a DaemonSet's pods begins. Only this ties a deleted pod's events to it."""
    namespace, _, name = subject.partition("/")
    return f"{namespace}/{f'{name}-'[: _POD_NAME_LIMIT - GENERATED_LETTERS]}"


def assemble(
    found: Mapping[Resource, Objects],
    observed_at: datetime,
    cluster_time: datetime,
    server_version: str,
    workloads: dict[str, tuple[Claim, ...]] | None = None,
    previous: Observation | None = None,
) -> Observation:
    """A resource that is not in `found` could not be read."""
    kept = dict(found)
    if events := found.get(EVENTS):
        is_relevant = _relevance(found.get(PODS, {}), found.get(DAEMONSETS, {}))
        kept[EVENTS] = {uid: event for uid, event in events.items() if is_relevant(event)}
    ordered: dict[str, Any] = {
        resource.field: resource.in_order(objects, getattr(previous, resource.field, None))
        for resource, objects in kept.items()
    }
    missing = tuple(each.plural for each in RESOURCES if each not in found and not each.extra)
    return Observation(
        observed_at, cluster_time, server_version, missing=missing, workloads=workloads, **ordered
    )


def relevant_events(observation: Observation) -> tuple[Event, ...]:
    """Leaves out the warnings about pods that are not daemons."""
    daemonsets = {each.uid: each for each in observation.daemonsets}
    return tuple(filter(_relevance({each.uid for each in observation.pods}, daemonsets), observation.events))


def _relevance(pod_uids: Container[str], daemonsets: Objects) -> Callable[[Event], bool]:
    prefixes = {pod_name_prefix(daemonset.subject) for daemonset in daemonsets.values()}
    return lambda event: (
        event.object_uid in pod_uids
        or event.object_uid in daemonsets
        or event.pod[:-GENERATED_LETTERS] in prefixes
    )
