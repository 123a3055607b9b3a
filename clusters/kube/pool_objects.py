"""Reads the custom resources that define pools. A cluster may have any of them, or none."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from clusters.errors import ClusterError
from clusters.kube import wire
from clusters.kube.api import KubeApi
from clusters.kube.bounds import as_name
from clusters.kube.managers import manager_of
from clusters.kube.observation import Node, Observation, PoolObject
from clusters.kube.pool_names import CLUSTER_NAMESPACE, DEPLOYMENT_NAME, OWNER_NAME, owning_pool
from clusters.kube.wire import Json


class PoolKind(NamedTuple):
    group: str
    kind: str
    plural: str
    # Newest first.
    versions: tuple[str, ...]
    is_polled: bool = True


_CLUSTER_API = "cluster.x-k8s.io"
_CLUSTER_API_VERSIONS = ("v1beta2", "v1beta1")
POOL_KINDS = (
    PoolKind("karpenter.sh", "NodePool", "nodepools", ("v1",)),
    PoolKind(_CLUSTER_API, "MachineDeployment", "machinedeployments", _CLUSTER_API_VERSIONS),
    PoolKind(_CLUSTER_API, "MachinePool", "machinepools", _CLUSTER_API_VERSIONS),
    # These two only say which MachineDeployment a node belongs to. There is a Machine for every node.
    PoolKind(_CLUSTER_API, "MachineSet", "machinesets", _CLUSTER_API_VERSIONS),
    PoolKind(_CLUSTER_API, "Machine", "machines", _CLUSTER_API_VERSIONS, is_polled=False),
)
_SET_NAME = f"{_CLUSTER_API}/set-name"
_KEPT_ANNOTATIONS = (f"{_CLUSTER_API}/", "capacity.cluster-autoscaler.kubernetes.io/")
_KEPT_METADATA = ("name", "namespace", "uid", "labels", "deletionTimestamp")
# An annotation of the controllers' own, which changes whenever they act.
_CHURNING = f"{_CLUSTER_API}/conversion-data"


class _Version(wire.Wire, frozen=True):
    version: str = ""


class _Group(wire.Wire, frozen=True):
    name: str = ""
    versions: tuple[_Version, ...] = ()


class _Groups(wire.Wire, frozen=True):
    groups: tuple[_Group, ...] = ()


def is_pool_object(kind: str, api_version: str) -> bool:
    group, _, version = api_version.partition("/")
    return any((group, kind) == (each.group, each.kind) and version in each.versions for each in POOL_KINDS)


def pruned(raw: Json) -> Json:
    """Without what changes with every node, and without copies of the object that tools keep in it."""
    meta, status = raw["metadata"], raw.get("status") or {}
    metadata = {key: meta[key] for key in _KEPT_METADATA if key in meta}
    if "annotations" in meta:
        metadata["annotations"] = {
            key: value
            for key, value in meta["annotations"].items()
            if key.startswith(_KEPT_ANNOTATIONS) and key != _CHURNING
        }
    kept_status = {key: status[key] for key in ("phase", "readyReplicas") if key in status}
    kept_status["conditions"] = [
        each for each in status.get("conditions") or () if each.get("type") == "Ready"
    ]
    return {
        "apiVersion": raw["apiVersion"],
        "kind": raw["kind"],
        "metadata": metadata,
        "spec": {key: value for key, value in (raw.get("spec") or {}).items() if key != "providerIDList"},
        "status": kept_status,
    }


def pool_object(raw: Json) -> PoolObject | None:
    """None for an object in a form that no controller would act on."""
    try:
        meta = msgspec.convert(raw["metadata"], wire.ManagedMeta, strict=False)
        if raw["kind"] in ("MachineSet", "Machine"):
            return _machine_set(raw["kind"], meta)
        document = msgspec.json.encode(pruned(raw), order="sorted")
    except (msgspec.ValidationError, LookupError, TypeError, AttributeError):
        return None
    # The Cluster that owns a MachineDeployment does not manage its fields.
    manager = manager_of(replace(meta, owner_references=()))
    name = as_name(meta.name)
    return PoolObject(raw["kind"], meta.namespace, name, document, managed_by=manager.name)


def _machine_set(kind: str, meta: wire.ManagedMeta) -> PoolObject | None:
    name = meta.name if kind == "MachineSet" else meta.labels.get(_SET_NAME, "")
    owners = [owner.name for owner in meta.owner_references if owner.kind == "MachineDeployment"]
    deployment = next(iter(owners), "") or meta.labels.get(DEPLOYMENT_NAME) or name
    if not name:
        return None
    return PoolObject("MachineSet", meta.namespace, name, pool=as_name(deployment))


def document_of(kept: PoolObject) -> Json:
    try:
        return msgspec.json.decode(wire.without_nul(kept.document), type=Json)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return {}


def observe_pools(api: KubeApi, observation: Observation) -> Observation:
    return with_pool_objects(observation, *read_pool_objects(api))


def read_pool_objects(api: KubeApi) -> tuple[list[PoolObject], list[str]]:
    """Also gives the kinds that could not be read. They never fail the poll."""
    try:
        groups = api.fetch(_Groups, "/apis", {}).groups
    except ClusterError as error:
        unread = [] if error.kind == "not-found" else [kind.kind for kind in POOL_KINDS if kind.is_polled]
        return [], unread
    served = {(group.name, each.version) for group in groups for each in group.versions}
    objects: list[PoolObject] = []
    unread = []
    for kind in POOL_KINDS:
        version = next((each for each in kind.versions if (kind.group, each) in served), "")
        if not (version and kind.is_polled):
            continue
        try:
            items = api.items(f"/apis/{kind.group}/{version}/{kind.plural}")
        except ClusterError as error:
            if error.kind != "not-found":
                unread.append(kind.kind)
        else:
            objects += filter(None, map(pool_object, items))
    return objects, unread


def with_pool_objects(
    observation: Observation, objects: Iterable[PoolObject], unread: Sequence[str] = ()
) -> Observation:
    by_key = {(each.kind, each.namespace, each.name): each for each in objects}
    ordered = [by_key[key] for key in sorted(by_key)]
    sets = {(each.namespace, each.name): each.pool for each in ordered if each.pool}
    return replace(
        observation,
        nodes=tuple(_in_deployment(node, sets) for node in observation.nodes) if sets else observation.nodes,
        pool_objects=tuple(each for each in ordered if not each.pool),
        unread_pool_kinds=tuple(unread),
    )


def _in_deployment(node: Node, sets: dict[tuple[str, str], str]) -> Node:
    """Corrects the node's pool where its MachineSet's name does not give it away."""
    annotations = node.annotations
    pool = sets.get((annotations.get(CLUSTER_NAMESPACE, "default"), annotations.get(OWNER_NAME, "")))
    if pool is None or pool == owning_pool(node):
        return node
    return replace(node, annotations=annotations | {DEPLOYMENT_NAME: pool})
