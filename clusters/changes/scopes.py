"""The stored clusters that a pull request is checked against."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from clusters.analysis.policy import Policy
from clusters.errors import InputError
from clusters.models import Cluster, PoolLink
from clusters.models.grants import Person
from clusters.pools.definitions import DefinedPool
from clusters.pools.syntax import quoted
from clusters.previews.targets import Scope, Target
from clusters.recording.declared import listed_pools
from clusters.recording.pairs import pairs_for
from clusters.recording.policy import policy_for
from clusters.recording.store import load_observation


def stored_scope(names: Sequence[str] = (), selector: str = "", user: Person | None = None) -> Scope:
    """With both names and a selector, the named clusters that match. Choosing none is an error."""
    visible = Cluster.objects.visible_to(user)
    chosen = set(visible.matching(selector).values_list("pk", flat=True))
    if names:
        chosen &= {visible.named(name).pk for name in names}
    if not chosen and selector.strip():
        raise InputError(f"No cluster{' of those named' if names else ''} matches {quoted(selector)}.")
    if not chosen:
        raise InputError("There are no clusters to check against. Add one, or give --server or --kubeconfig.")
    links = defaultdict(list)
    for pk, resource_id in PoolLink.objects.filter(cluster__in=visible).values_list("cluster", "resource_id"):
        links[pk].append(resource_id)
    targets = {cluster.pk: _target(cluster, links[cluster.pk]) for cluster in visible}
    return Scope(
        [target for pk, target in targets.items() if pk in chosen],
        [target for pk, target in targets.items() if pk not in chosen],
        is_narrowed=bool(names or selector.strip()),
    )


def _target(cluster: Cluster, resource_ids: Sequence[str]) -> Target:
    def policy() -> Policy:
        return replace(policy_for(cluster), pairs=pairs_for(cluster, with_absent_agents=True))

    def pools() -> list[DefinedPool]:
        rows = listed_pools(cluster) if resource_ids else ()
        return [DefinedPool(row.link.provider, row.link.resource_id, row.spec, {}) for row in rows]

    return Target(
        cluster.name,
        lambda: load_observation(cluster),
        policy,
        pools,
        cluster.server,
        (cluster.context, *resource_ids),
        cluster.pool_label,
        cluster.unknown_reason,
    )
