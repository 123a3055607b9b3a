"""Stores what providers say of pools, and finds the pools whose objects a poll has read."""

from collections.abc import Sequence

import msgspec

from clusters.analysis.wording import listing
from clusters.kube.observation import Observation
from clusters.models import AgentPool, Cluster, PoolLink
from clusters.models.pools import SPEC_COLUMNS
from clusters.pools.definitions import DefinedPool, pools_by_resource
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers.clients import LivePool
from clusters.pools.spec import PoolSpec


def record_pool_objects(cluster: Cluster, observation: Observation, previous: Observation | None) -> bool:
    """For the cluster's own pools, and for those of the clusters that it manages. True if any has changed."""
    if not any(each.pool_objects or each.unread_pool_kinds for each in (observation, previous) if each):
        return False
    found = pools_by_resource(observation.pool_objects)
    known = set(cluster.pool_links.values_list("resource_id", flat=True))
    # In bulk, which the audit log of settings does not hear of.
    PoolLink.objects.bulk_create(
        PoolLink(cluster=cluster, holder=cluster, resource_id=resource_id)
        for resource_id, pools in found.items()
        if resource_id not in known and pools[0].provider.serves(resource_id, observation.nodes)
    )
    changes = [
        take_pools(link, observation, found.get(link.resource_id, [])) for link in cluster.held_links.all()
    ]
    return any(changes)


def take_pools(link: PoolLink, observation: Observation, pools: Sequence[DefinedPool]) -> bool:
    """`observation` is of the cluster that holds the link's objects. True if a pool has changed."""
    unread = [kind for kind in link.provider.kinds if kind in observation.unread_pool_kinds]
    error = f"The {listing(unread)} objects could not be listed." if unread else ""
    if error != link.error:
        PoolLink.objects.filter(pk=link.pk).update(error=error)
    # A change has stored what it read after this poll began.
    if link.refreshed_at and observation.observed_at < link.refreshed_at:
        return False
    stored = {name: rest for name, *rest in link.pools.values_list("name", "raw", "managed_by")}
    changed = [pool for pool in pools if stored.get(pool.spec.name) != [pool.raw, pool.managed_by]]
    for pool in changed:
        save_pool(link, LivePool(pool.spec, pool.raw), managed_by=pool.managed_by)
    gone = set() if unread else stored.keys() - {pool.spec.name for pool in pools}
    if gone:
        link.pools.filter(name__in=gone).delete()
    return bool(changed or gone)


def save_pool(link: PoolLink, live: LivePool, **others: object) -> None:
    old = link.pools.filter(name=live.spec.name).first()
    columns = {name: msgspec.to_builtins(getattr(live.spec, name)) for name in SPEC_COLUMNS}
    dropped = msgspec.to_builtins(_dropped(old, live.spec) if old else LabelsAndTaints())
    link.pools.update_or_create(
        name=live.spec.name, defaults=columns | {"raw": live.raw, "dropped": dropped} | others
    )


def _dropped(old: AgentPool, spec: PoolSpec) -> LabelsAndTaints:
    provider = old.link.provider
    earlier, was = msgspec.convert(old.dropped, LabelsAndTaints), provider.declared(old.spec)
    ever = LabelsAndTaints(earlier.labels | was.labels, tuple(sorted({*earlier.taints, *was.taints})))
    gone = MarkEdit.between(ever, spec.marks)
    return LabelsAndTaints({key: ever.labels[key] for key in gone.remove_labels}, gone.remove_taints)
