"""What the providers whose pools are Kubernetes objects have in common."""

import json
from collections.abc import Sequence
from typing import Annotated, ClassVar
from urllib.parse import quote

import msgspec

from clusters.analysis.kubectl import kubectl_words
from clusters.errors import ClusterError
from clusters.kube.api import KubeApi
from clusters.kube.pool_objects import POOL_KINDS, PoolKind, pruned
from clusters.kube.wire import Json, Wire
from clusters.pools.marks import MarkEdit, slot
from clusters.pools.providers.base import Provider, SpecEdit
from clusters.pools.providers.clients import LivePool, Operation, PoolClient, Progress, Source
from clusters.pools.scripts import Export, conditional_patch, patch_export, script, terraform_export
from clusters.pools.spec import PoolSpec

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_ATTEMPTS = 8
_MERGE_RULE = "Set these keys, remove any that is null, and keep the others."


class Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    deletion_timestamp: str | None = None


class ObjectProvider(Provider):
    manages_pools = True
    creates_pools = False
    platform = "The API server"
    # Where the object's template keeps its nodes' labels and taints.
    _LABELS: ClassVar = ("spec", "template", "metadata", "labels")
    _TAINTS: ClassVar = ("spec", "template", "spec", "taints")

    def namespace_of(self, resource_id: str) -> str:
        return ""

    def merge_patch(self, raw: Json, before: PoolSpec, after: PoolSpec) -> Json:
        raise NotImplementedError

    def marks_patch(self, raw: Json, before: PoolSpec, after: PoolSpec, **taint_fields: str) -> Json:
        """Taints that stay are sent back as they came. A new one also gets `taint_fields`."""
        edit = MarkEdit.between(before.marks, after.marks)
        patch: Json = {}
        if labels := dict.fromkeys(edit.remove_labels) | edit.set_labels:
            set_at(patch, self._LABELS, labels)
        if edit.add_taints or edit.remove_taints:
            found = value_at(raw, self._TAINTS) or []
            by_slot = {(each["key"], each["effect"]): each for each in found}
            kept = [each for each in found if not edit.touches(each["key"], each["effect"])]
            for taint in edit.add_taints:
                old = by_slot.get(slot(taint), {})
                others = {key: old.get(key, value) for key, value in taint_fields.items()}
                kept.append(msgspec.to_builtins(taint) | others)
            # Cluster API refuses an empty list.
            set_at(patch, self._TAINTS, kept or None)
        return patch

    def open(self, source: Source) -> PoolClient:
        return _Objects(self, source.resource_id, source.open_api())

    def exports(self, edit: SpecEdit) -> list[Export]:
        if edit.before is None or edit.after is None:
            return []
        merge = self.merge_patch(edit.raw, edit.before, edit.after)
        operations = list(conditional_patch(edit.raw, merge))
        kind = _kind_of(edit.raw)
        subject = f"{kind.plural}.{edit.raw['apiVersion'].partition('/')[2]}.{kind.group}/{edit.name}"
        command = kubectl_words(
            edit.context,
            "patch",
            subject,
            namespace=self.namespace_of(edit.resource_id),
            flags=["--type=json", "--patch", json.dumps(operations)],
        )
        return [
            Export("kubectl", script([command])),
            patch_export(subject, operations),
            terraform_export(
                "kubernetes_manifest",
                edit.name,
                {"manifest": _manifest_arguments(edit.raw, merge)},
                _MERGE_RULE,
            ),
        ]


def _kind_of(raw: Json) -> PoolKind:
    return next(kind for kind in POOL_KINDS if kind.kind == raw["kind"])


def _manifest_arguments(raw: Json, merge: Json) -> Json:
    """The edited part of the manifest. A map of labels or limits is given whole."""
    edited: Json = {}
    for key, wanted in merge.items():
        found = raw.get(key)
        if key in ("labels", "limits"):
            merged = (found or {}) | wanted
            edited[key] = {name: value for name, value in merged.items() if value is not None}
        else:
            edited[key] = _manifest_arguments(found or {}, wanted) if isinstance(wanted, dict) else wanted
    return edited


def value_at(document: Json, path: Sequence[str]) -> list[Json] | None:
    for key in path[:-1]:
        document = document.get(key) or {}
    return document.get(path[-1])


def set_at(document: Json, path: Sequence[str], value: object) -> None:
    for key in path[:-1]:
        document = document.setdefault(key, {})
    document[path[-1]] = value


class _Objects(PoolClient):
    """Polls list the objects, so this only reads and writes one at a time."""

    def __init__(self, provider: ObjectProvider, resource_id: str, api: KubeApi) -> None:
        self._provider, self._resource_id, self._api = provider, resource_id, api

    def close(self) -> None:
        self._api.close()

    def get(self, name: str) -> LivePool | None:
        raw = self._fetch(name)
        return None if raw is None else self._read(raw)

    def put(self, live: LivePool | None, after: PoolSpec) -> Operation:
        for _ in range(_ATTEMPTS):
            raw = self._fetch(after.name)
            # The controller's status updates move the resourceVersion too, and are no reason to stop.
            if live is None or raw is None or _definition(self._read(raw).raw) != _definition(live.raw):
                raise ClusterError("conflict", "Someone else edited the pool's object.")
            patch = self._provider.merge_patch(raw, live.spec, after)
            set_at(patch, ("metadata", "resourceVersion"), raw["metadata"]["resourceVersion"])
            try:
                path = self._path(raw["apiVersion"], _kind_of(raw), after.name)
                self._api.patch(path, patch, fieldManager="everynode", fieldValidation="Strict")
                return Operation()
            except ClusterError as error:
                if error.kind != "conflict":
                    raise
        raise ClusterError("server", "The pool's object kept changing while it was being patched.")

    def progress(self, operation: Operation, name: str, deleting: bool) -> Progress:
        return Progress("Succeeded")

    def _fetch(self, name: str) -> Json | None:
        for kind in POOL_KINDS:
            for version in kind.versions if kind.kind in self._provider.kinds else ():
                try:
                    raw = self._api.get(self._path(f"{kind.group}/{version}", kind, name))
                except ClusterError as error:
                    if error.kind != "not-found":
                        raise
                else:
                    if self._provider.resource_id_of(raw) == self._resource_id:
                        return raw
        return None

    def _read(self, raw: Json) -> LivePool:
        try:
            return LivePool(self._provider.read(self._resource_id, raw), pruned(raw))
        except msgspec.ValidationError as error:
            raise ClusterError("invalid", f"The pool's object is in an unknown form: {error}") from None

    def _path(self, api_version: str, kind: PoolKind, name: str) -> str:
        namespace = self._provider.namespace_of(self._resource_id)
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"/apis/{api_version}{scope}/{kind.plural}/{quote(name, safe='')}"


def _definition(raw: Json) -> object:
    return raw["metadata"], raw.get("spec")
