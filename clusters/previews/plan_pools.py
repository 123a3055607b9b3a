"""The pools in a plan. Each provider reads its own resource types."""

from collections.abc import Iterator

from msgspec.structs import replace

from clusters.analysis.wording import listing
from clusters.kube.bounds import as_name
from clusters.kube.wire import Json
from clusters.pools.definitions import TERRAFORM_TYPES, pools_from_terraform
from clusters.pools.providers.cloud_forms import block
from clusters.pools.providers.plans import PlanRules
from clusters.pools.spec import PoolSpec
from clusters.previews.plan_resources import Resource
from clusters.previews.proposal import Change, PoolChange, Skipped, Whereabouts
from clusters.previews.validation import check_pool

_UNNAMED = "(named on apply)"


def read_pools(resource: Resource) -> Iterator[Change | Skipped]:
    resource_type = resource.source.type
    provider = TERRAFORM_TYPES[resource_type]
    rules = provider.plan_rules
    defaults = [path for path in resource.unknown(rules.defaulted) if resource.is_left_out(path)]
    if unknown := [path for path in resource.unknown(rules.decisive) if path not in defaults]:
        yield resource.skipped_for(unknown)
        return
    old_values, new_values = rules.completed(resource.before, resource.after)
    before, after = _specs(resource_type, old_values), _specs(resource_type, new_values)
    # A replacement whose name is generated takes the old pool's place.
    if len(before) == 1 and list(after) == [_UNNAMED]:
        after = {name: replace(after[_UNNAMED], name=name) for name in before}
    recreation = "The plan replaces it." if resource.is_replaced else _recreation(resource, rules)
    for name in before | after:
        old, new = before.get(name), after.get(name)
        if old and new and old.count is None and new.count == 0:
            # A provider writes 0 for a number that was never set. It is no order to empty the pool.
            new = replace(new, count=None)
        if old == new and not recreation:
            continue
        what = f"{resource.address} (pool {name})" if len(before | after) > 1 else resource.address
        if new:
            check_pool("It", new)
        where = Whereabouts(
            as_name((old or after[name]).cluster),
            tuple(map(as_name, filter(None, rules.qualifiers(old_values or new_values)))),
            exists=old is not None,
        )
        yield PoolChange(what, provider.key, name, old, new, "", recreation if old and new else "", where)


def _recreation(resource: Resource, rules: PlanRules) -> str:
    """Some providers plan an update, and then delete the pool and make it again."""
    unknown = {".".join(path) for path in resource.unknown(rules.recreating)}
    changed = [
        path
        for path in rules.recreating
        if path in unknown or _value_at(resource.before, path) != _value_at(resource.after, path)
    ]
    names = listing([path.rpartition(".")[2] for path in changed])
    return f"A change of {names} recreates the pool, without draining its nodes." if changed else ""


def _value_at(values: Json, path: str) -> object:
    *blocks, name = path.split(".")
    for each in blocks:
        values = block(values, each)
    return values.get(name) or None


def _specs(resource_type: str, values: Json) -> dict[str, PoolSpec]:
    pools = pools_from_terraform(resource_type, values) if values else []
    specs = {as_name(pool.spec.name) or _UNNAMED: pool.spec for pool in pools}
    return {
        name: replace(spec, name=name, tags={}, max_pods=spec.max_pods or None)
        for name, spec in specs.items()
    }
