"""Reduces one Kubernetes object, as Helm or Kustomize prints it, to a change."""

import hashlib
import unicodedata
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from clusters.analysis.wording import sentence
from clusters.errors import InputError
from clusters.kube import reduce, wire
from clusters.kube.blueprints import GATES, POD_AFFINITY, POD_ANTI_AFFINITY, SCHEDULER
from clusters.kube.bounds import as_name
from clusters.kube.observation import DaemonSet, Setting
from clusters.kube.wire import Json
from clusters.pools.definitions import pool_from_object
from clusters.pools.providers import PROVIDERS
from clusters.previews.opaque import as_opaque
from clusters.previews.proposal import (
    DAEMONSET,
    NAMESPACE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    Change,
    ObjectChange,
    PoolChange,
    Skipped,
)
from clusters.previews.validation import check_daemonset, check_pool

_VERSIONS = {
    DAEMONSET: "apps/v1",
    NAMESPACE: "v1",
    PRIORITY_CLASS: "scheduling.k8s.io/v1",
    RUNTIME_CLASS: "node.k8s.io/v1",
}
_POOL_PROVIDERS = {kind: provider.key for provider in PROVIDERS for kind in provider.kinds}
# Helm makes these only for `helm test`, or as a release is removed or rolled back.
_UNAPPLIED_HOOKS = {"test", "test-success", "pre-delete", "post-delete", "pre-rollback", "post-rollback"}
_DELETION_FORM = "Write NAMESPACE/NAME for a DaemonSet, or KIND/NAME as in NodePool/general."

_Wire = TypeVar("_Wire", bound=wire.Wire)


def is_read(document: Json) -> bool:
    kind = str(document.get("kind"))
    return kind in _VERSIONS or kind in _POOL_PROVIDERS


def is_relevant(document: Json) -> bool:
    return is_read(document) or as_opaque(document) is not None


def check_spelling(kind: str) -> None:
    """A misspelt kind must not pass for one that has no bearing on agents."""
    letters = "".join(filter(str.isalpha, unicodedata.normalize("NFKC", kind))).lower()
    for known in (*_VERSIONS, *_POOL_PROVIDERS):
        if known != kind and letters in (known.lower(), f"{known.lower()}s"):
            raise InputError(f"There is no kind “{as_name(kind)}”. Write {known}.")


def identity(document: Json, namespace: str) -> tuple[str, str, str]:
    """Kind, namespace and name. Of the kinds that have a namespace, only a DaemonSet's matters here."""
    kind, metadata = str(document.get("kind")), _mapping(document.get("metadata"))
    space = metadata.get("namespace") or namespace or "default"
    return (
        as_name(kind),
        as_name(str(space)) if kind == DAEMONSET else "",
        as_name(str(metadata.get("name", ""))),
    )


def read_object(document: Json, namespace: str = "", is_deleted: bool = False) -> Change | Skipped | None:
    """None for an object with no bearing on agents. `namespace` is for one that names none."""
    if not is_relevant(document) or _is_unapplied_hook(document):
        return None
    kind, space, name = identity(document, namespace)
    what = describe(kind, space, name)
    if not is_read(document):
        return as_opaque(document, what)
    if not name:
        raise InputError(f"A {kind} has no name.")
    is_deleted = is_deleted or document.get("$patch") == "delete"
    if kind in _POOL_PROVIDERS:
        return _pool(document, what, name, is_deleted)
    if document.get("apiVersion") != _VERSIONS[kind]:
        return Skipped(what, f"Only a {kind} with apiVersion {_VERSIONS[kind]} is understood.")
    is_assumed = kind == DAEMONSET and not (namespace or document["metadata"].get("namespace"))
    change = ObjectChange(what, kind, name, space, is_namespace_assumed=is_assumed)
    try:
        return change if is_deleted else _with_object(change, document)
    except InputError as error:
        raise InputError(sentence(f"{what} is not valid: {error}")) from None


def read_deletion(text: str, namespace: str = "") -> Change:
    """From NAMESPACE/NAME, KIND/NAME or KIND/NAMESPACE/NAME."""
    kinds = {kind.lower(): kind for kind in (*_VERSIONS, *_POOL_PROVIDERS)} | {"ds": DAEMONSET}
    parts = as_name(text).split("/")
    kind = kinds[parts.pop(0).lower()] if parts[0].lower() in kinds else DAEMONSET
    if not (all(parts) and 1 <= len(parts) <= (2 if kind == DAEMONSET else 1)):
        raise InputError(f"“{as_name(text)}” names nothing to delete. {_DELETION_FORM}")
    name = parts[-1]
    if kind in _POOL_PROVIDERS:
        return PoolChange(describe(kind, "", name), _POOL_PROVIDERS[kind], name)
    given = parts[0] if len(parts) == 2 else namespace
    space = (given or "default") if kind == DAEMONSET else ""
    return ObjectChange(describe(kind, space, name), kind, name, space)


def describe(kind: str, namespace: str, name: str) -> str:
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def settings_digest(daemonset: DaemonSet) -> str:
    if daemonset.blueprint is None:
        return ""
    return hashlib.sha256(msgspec.json.encode(daemonset.blueprint)).hexdigest()[:16]


def unmodelled_settings(daemonset: DaemonSet) -> tuple[Setting, ...]:
    settings = daemonset.blueprint.settings if daemonset.blueprint else ()
    return tuple(
        each for each in settings if each.name in (SCHEDULER, GATES, POD_AFFINITY, POD_ANTI_AFFINITY)
    )


def _with_object(change: ObjectChange, document: Json) -> ObjectChange:
    version = _VERSIONS[change.kind]
    metadata = document["metadata"]
    kept: Json = {
        "name": change.name,
        "namespace": change.namespace,
        "uid": f"new:{change.namespace}/{change.name}",
    }
    kept["labels"] = metadata.get("labels", {})
    if change.kind == NAMESPACE:
        kept["annotations"] = metadata.get("annotations", {})
    document = document | {"metadata": kept, "status": {}}
    if change.kind == NAMESPACE:
        return replace(change, as_namespace=reduce.namespace(_decoded(document, wire.Namespace), version))
    if change.kind == PRIORITY_CLASS:
        priority_class = reduce.priority_class(_decoded(document, wire.PriorityClass), version)
        return replace(change, priority_class=priority_class)
    if change.kind == RUNTIME_CLASS:
        runtime_class = reduce.runtime_class(_decoded(document, wire.RuntimeClass), version)
        return replace(change, runtime_class=runtime_class)
    source = _decoded(document, wire.DaemonSet)
    daemonset = reduce.daemonset(source, version)
    check_daemonset(source, daemonset)
    return replace(
        change,
        daemonset=replace(daemonset, blueprint=None),
        settings_digest=settings_digest(daemonset),
        unmodelled=unmodelled_settings(daemonset),
    )


def _decoded(document: Json, shape: type[_Wire]) -> _Wire:
    # The decoder's messages give the path and the type, never the value.
    try:
        return msgspec.json.decode(wire.without_nul(msgspec.json.encode(document)), type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    except UnicodeError:
        raise InputError("it holds text that is not Unicode") from None


def _pool(document: Json, what: str, name: str, is_deleted: bool) -> Change | Skipped:
    if is_deleted and "spec" not in document:
        return PoolChange(what, _POOL_PROVIDERS[document["kind"]], name)
    if (pool := pool_from_object(document)) is None:
        return Skipped(
            what, f"Its apiVersion, {as_name(str(document.get('apiVersion')))}, is not understood."
        )
    if is_deleted:
        return PoolChange(what, pool.provider.key, name, resource_id=pool.resource_id)
    check_pool(what, pool.spec)
    return PoolChange(what, pool.provider.key, name, after=pool.spec, resource_id=pool.resource_id)


def _is_unapplied_hook(document: Json) -> bool:
    hooks = _mapping(_mapping(document.get("metadata")).get("annotations")).get("helm.sh/hook")
    return isinstance(hooks, str) and {hook.strip() for hook in hooks.split(",")} <= _UNAPPLIED_HOOKS


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
