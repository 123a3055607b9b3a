"""The Kubernetes objects in a plan: manifests, Helm releases, and the Kubernetes provider's own resources."""

import io
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from clusters.errors import InputError
from clusters.kube.files import UnreadableError, Upload, read_documents
from clusters.kube.wire import Json
from clusters.previews import plan_blocks
from clusters.previews.manifests import identity, is_read, is_relevant, read_object
from clusters.previews.plan_resources import Path, Resource
from clusters.previews.proposal import Change, ObjectChange, PoolChange, Skipped

_HELM, _MANIFEST, _KUBECTL = "helm_release", "kubernetes_manifest", "kubectl_manifest"
# By resource type, the argument that holds its objects.
_ARGUMENTS = {
    _HELM: "manifest",
    _MANIFEST: "manifest",
    _KUBECTL: "yaml_body",
    "kustomization_resource": "manifest",
}
OBJECT_TYPES = {*_ARGUMENTS, *plan_blocks.KINDS}

_NO_MANIFEST = (
    "The plan has no manifest for this release, so its DaemonSets cannot be seen. Set the Helm provider's "
    "experiments.manifest to true, or preview what `helm template` prints."
)
# An unknown value under one of these moves no pod. It is common: a checksum, a variable, a volume's source.
_HARMLESS = {"annotations", "env", "envFrom", "args", "command", "volumeMounts", "configMap", "secret"}
# What the Helm provider puts in place of a `set_sensitive` value.
_REDACTED = "(sensitive value"


def read_objects(resource: Resource) -> Iterator[Change | Skipped]:
    resource_type = resource.source.type
    if unknown := _unknown(resource):
        yield resource.skipped_for(unknown)
        return
    if resource_type == _HELM and not (resource.before if resource.is_deleted else resource.after).get(
        "manifest"
    ):
        yield Skipped(resource.address, _NO_MANIFEST)
        return
    before, after = (_documents(resource_type, values) for values in (resource.before, resource.after))
    for key in before | after:
        old, new = before.get(key), after.get(key)
        item = read_object(new or before[key], key[1], is_deleted=new is None)
        if item is None or (old == new and not resource.is_replaced):
            continue
        what = f"{resource.address} ({item.what})" if len(before | after) > 1 else resource.address
        if _REDACTED in repr(item):
            yield Skipped(what, "The Helm provider has hidden a value that the preview needs.")
        elif isinstance(item, Skipped):
            yield replace(item, what=what)
        else:
            yield _in_plan(replace(item, what=what), resource, old, new)


def _in_plan(change: Change, resource: Resource, old: Json | None, new: Json | None) -> Change:
    metadata = next(iter(resource.before.get("metadata", ())), None)
    uid = metadata.get("uid", "") if isinstance(metadata, dict) else ""
    where = replace(resource.provider_whereabouts(), uid=str(uid), exists=old is not None)
    is_recreated = bool(old and new and resource.is_replaced)
    if isinstance(change, ObjectChange):
        is_new_template = bool(old and new and _template(old) != _template(new))
        return replace(change, where=where, is_recreated=is_recreated, is_new_template=is_new_template)
    was = read_object(old) if old else None
    return replace(
        change,
        where=where,
        before=was.after if isinstance(was, PoolChange) else None,
        recreation="The plan replaces it." if is_recreated else "",
    )


def _template(document: Json) -> Any:
    return document.get("spec", {}).get("template")


def _unknown(resource: Resource) -> list[Path]:
    resource_type = resource.source.type
    if resource_type in plan_blocks.KINDS:
        return plan_blocks.unknown_in(resource)
    unknown = resource.unknown([_ARGUMENTS[resource_type], "override_namespace"])
    if resource_type == _HELM:
        # An unknown manifest is told as one that is absent.
        return resource.unknown(["namespace"])
    manifest = resource.after.get("manifest")
    if resource_type == _MANIFEST and manifest and "kind" in manifest and not is_read(manifest):
        return []
    return [path for path in unknown if _HARMLESS.isdisjoint(path)]


def _documents(resource_type: str, values: Json) -> dict[tuple[str, str, str], Json]:
    if not values:
        return {}
    if resource_type in plan_blocks.KINDS:
        documents = [plan_blocks.as_manifest(resource_type, values)]
    elif resource_type == _MANIFEST:
        documents = [values["manifest"]]
    elif resource_type == _HELM:
        documents = list(_parsed(values.get("manifest") or "{}")[0].values())
    else:
        # The provider applies only the first document of the text.
        documents = _parsed(values[_ARGUMENTS[resource_type]])[:1]
    if override := values.get("override_namespace"):
        documents = [each | {"metadata": each["metadata"] | {"namespace": override}} for each in documents]
    namespace = values.get("namespace", "") if resource_type == _HELM else ""
    return {identity(each, namespace): each for each in documents if is_relevant(each)}


def _parsed(text: str) -> list[Any]:
    data = text.encode()
    try:
        return read_documents(Upload("", io.BytesIO(data), len(data)), len(data))
    except UnreadableError as error:
        raise InputError(f"Its manifest {error}.") from None
