"""Keeps a copy of what each cloud says about a linked cluster's pools."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from clusters.connecting import open_api
from clusters.errors import ClusterError
from clusters.models import PoolLink
from clusters.models.leases import unleased
from clusters.pools.definitions import pools_by_resource
from clusters.pools.providers.clients import LivePool, PoolClient, Source, ThrottledError
from clusters.recording.pools import save_pool, take_pools
from clusters.recording.store import load_observation

REFRESH_SECONDS, BUSY_REFRESH_SECONDS = 300, 30


def open_pools(link: PoolLink) -> PoolClient:
    return link.provider.open(
        Source(link.resource_id, link.sign_in(), lambda: open_api(link.holder or link.cluster))
    )


def due_links() -> list[int]:
    """At most one for each account. At a tick every 2 s, that is half of what the strictest cloud allows."""
    due = PoolLink.objects.filter(unleased(), holder=None, next_refresh_at__lte=timezone.now())
    return list({link.account: link.pk for link in due.order_by("-next_refresh_at")}.values())


def read_from_holder(link: PoolLink) -> None:
    """For a new link. From then on, the holder's polls keep it up to date."""
    if link.holder and (observation := load_observation(link.holder)):
        take_pools(link, observation, pools_by_resource(observation.pool_objects).get(link.resource_id, []))


def refresh(link_id: int) -> None:
    with PoolLink.claim(link_id, Q(holder=None, next_refresh_at__lte=timezone.now())) as link:
        if link is None:
            return
        row, began = PoolLink.objects.filter(pk=link.pk), timezone.now()
        row.update(next_refresh_at=began + timedelta(seconds=REFRESH_SECONDS))
        try:
            with open_pools(link) as pools:
                listed = pools.list_all()
        except ClusterError as error:
            row.update(error=str(error))
            if isinstance(error, ThrottledError):
                _hold_account(link, error.seconds)
            elif error.kind == "server":
                row.update(next_refresh_at=timezone.now() + timedelta(seconds=BUSY_REFRESH_SECONDS))
            return
        with transaction.atomic():
            # Anything stored since the list was asked for is newer than it.
            if row.filter(resource_id=link.resource_id, refreshed_at=link.refreshed_at).update(
                refreshed_at=began, error=""
            ):
                link.pools.exclude(name__in=[pool.spec.name for pool in listed]).delete()
                for pool in listed:
                    save_pool(link, pool)
            if any(pool.spec.status.is_busy for pool in listed):
                row.update(next_refresh_at=began + timedelta(seconds=BUSY_REFRESH_SECONDS))


def _hold_account(link: PoolLink, seconds: int) -> None:
    until = timezone.now() + timedelta(seconds=seconds)
    sooner = PoolLink.objects.filter(holder=None, next_refresh_at__lt=until)
    sharing = [other.pk for other in sooner if other.account == link.account]
    PoolLink.objects.filter(pk__in=[link.pk, *sharing]).update(next_refresh_at=until)


@transaction.atomic
def store_pool(link: PoolLink, name: str, live: LivePool | None) -> None:
    """Keeps what a change has just read of one pool."""
    PoolLink.objects.filter(pk=link.pk).update(refreshed_at=timezone.now())
    if live:
        save_pool(link, live)
    else:
        link.pools.filter(name=name).delete()
