"""Reads what `terraform show -json` and `tofu show -json` print for a plan."""

import re
from collections.abc import Iterator

import msgspec

from clusters.errors import InputError
from clusters.kube.files import UnreadableError
from clusters.kube.wire import Json
from clusters.pools.definitions import TERRAFORM_TYPES
from clusters.previews.plan_objects import OBJECT_TYPES, read_objects
from clusters.previews.plan_pools import read_pools
from clusters.previews.plan_resources import Resource, ResourceChange
from clusters.previews.proposal import Change, Skipped
from clusters.previews.sensitive import concealed

# Resources that no reader here understands, but which plainly change nodes or agents.
_BEARS_ON_AGENTS = re.compile(r"node_?(pool|group)|agent_?pool|eks_addon|^kubernetes_(node_taint|labels)$")
_CLUSTER = re.compile(r"(eks|kubernetes|k8s|lke)_cluster$")


class _Deferred(msgspec.Struct):
    resource_change: ResourceChange


class _Plan(msgspec.Struct):
    format_version: str = "1"
    resource_changes: list[ResourceChange] = []
    deferred_changes: list[_Deferred] = []
    configuration: Json = {}
    errored: bool = False


def is_plan(document: Json) -> bool:
    return "kind" not in document and not document.keys().isdisjoint(("resource_changes", "planned_values"))


def read_plan(document: Json, salt: str) -> Iterator[Change | Skipped | None]:
    """Gives None for each changed resource that has no bearing on agents."""
    try:
        plan = msgspec.convert(document, _Plan, strict=False)
    except msgspec.ValidationError as error:
        raise UnreadableError(f"is not a plan as `terraform show -json` prints it: {error}") from None
    if plan.format_version.partition(".")[0] not in ("0", "1"):
        raise UnreadableError("is a plan in a newer format than 1.x, which is not understood")
    if plan.errored:
        yield Skipped("The plan", "Planning ended with an error, so the plan may leave out any change.")
    for deferred in plan.deferred_changes:
        if _is_relevant(deferred.resource_change.type):
            yield Skipped(Resource(deferred.resource_change, {}).address, "It is deferred to a later plan.")
    for source in plan.resource_changes:
        if (resource := Resource(source, plan.configuration)).is_changed:
            items = _read_resource(resource, salt)
            yield from items if items else (None,)


def _is_relevant(resource_type: str) -> bool:
    is_understood = resource_type in TERRAFORM_TYPES or resource_type in OBJECT_TYPES
    return is_understood or bool(_BEARS_ON_AGENTS.search(resource_type))


def _takes_nodes_with_it(resource: Resource) -> bool:
    """A whole cluster goes, or a resource for any API has a pool's or a cluster's type as its argument."""
    resource_type = resource.source.type
    if resource_type.startswith("azapi_"):
        return "Microsoft.ContainerService/" in str((resource.after or resource.before).get("type"))
    return bool(_CLUSTER.search(resource_type)) and (resource.is_deleted or resource.is_replaced)


def _read_resource(resource: Resource, salt: str) -> list[Change | Skipped]:
    resource_type = resource.source.type
    if not (_is_relevant(resource_type) or _takes_nodes_with_it(resource)):
        return []
    try:
        if resource_type in TERRAFORM_TYPES:
            items = list(read_pools(resource))
        elif resource_type in OBJECT_TYPES:
            items = list(read_objects(resource))
        else:
            return [
                Skipped(resource.address, "It may change nodes or agents, but its type is not understood.")
            ]
    except InputError as error:
        return [Skipped(resource.address, str(error))]
    except (LookupError, TypeError, AttributeError, ValueError):
        # The error's own text could quote the plan.
        return [Skipped(resource.address, "It is not in the form that its Terraform provider writes.")]
    sensitive = resource.sensitive_texts()
    return [item if isinstance(item, Skipped) else concealed(item, sensitive, salt) for item in items]
