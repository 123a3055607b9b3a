"""Turns what defines a pool, a Kubernetes object or a Terraform resource, into a spec."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from clusters.errors import InputError
from clusters.kube.observation import Observation, PoolObject
from clusters.kube.pool_objects import document_of, is_pool_object
from clusters.kube.wire import Json
from clusters.pools.providers import PROVIDERS
from clusters.pools.providers.base import Provider
from clusters.pools.spec import PoolSpec

TERRAFORM_TYPES = {name: provider for provider in PROVIDERS for name in provider.terraform_types}
_BY_KIND = {kind: provider for provider in PROVIDERS for kind in provider.kinds}


class DefinedPool(NamedTuple):
    provider: Provider
    # Empty for a pool in a Terraform plan, where `spec.cluster` names its cluster if the plan knows it.
    resource_id: str
    spec: PoolSpec
    raw: Json
    # Who would undo an edit of its object.
    managed_by: str = ""


def pool_from_object(document: Json) -> DefinedPool | None:
    """None for an object that defines no pool. Its `status` is not needed, so a manifest will do."""
    kind = str(document.get("kind"))
    if kind not in _BY_KIND or not is_pool_object(kind, str(document.get("apiVersion"))):
        return None
    provider = _BY_KIND[kind]
    try:
        resource_id = provider.resource_id_of(document)
        spec = provider.read(resource_id, document)
    except msgspec.ValidationError as error:
        raise InputError(f"The {kind} cannot be read: {error}.") from None
    if not spec.name or not provider.answers_for(resource_id):
        raise InputError(f"The {kind} has no name, or names no valid cluster.")
    return DefinedPool(provider, resource_id, spec, document)


def pools_from_terraform(resource_type: str, values: Json) -> list[DefinedPool]:
    """From the `before` or the `after` of one resource. What the plan does not know yet is left empty."""
    if (provider := TERRAFORM_TYPES.get(resource_type)) is None:
        return []
    try:
        specs = provider.read_terraform(resource_type, values)
        checked = [msgspec.convert(msgspec.to_builtins(spec), PoolSpec) for spec in specs]
    except (msgspec.ValidationError, LookupError, TypeError, AttributeError, ValueError):
        # The message could quote the plan, which holds secrets.
        raise InputError(f"The {resource_type} is not in the form that its provider writes.") from None
    return [DefinedPool(provider, "", spec, {}) for spec in checked]


def pools_by_resource(objects: Iterable[PoolObject]) -> dict[str, list[DefinedPool]]:
    """An object that cannot be read is left out, and its nodes still form a pool."""
    found = defaultdict(list)
    for each in objects:
        with suppress(InputError):
            if pool := pool_from_object(document_of(each)):
                found[pool.resource_id].append(pool._replace(managed_by=each.managed_by))
    return dict(found)


def observed_pools(observation: Observation) -> list[DefinedPool]:
    """Those that define the cluster's own nodes."""
    return [
        pool
        for resource_id, pools in pools_by_resource(observation.pool_objects).items()
        if pools[0].provider.serves(resource_id, observation.nodes)
        for pool in pools
    ]
