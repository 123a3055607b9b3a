"""Keeps a copy of what Azure says about a linked cluster's pools."""

from datetime import timedelta
from typing import TYPE_CHECKING

import msgspec
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from clusters.errors import ClusterError
from clusters.models import AgentPool, AzureLink
from clusters.models.leases import unleased
from clusters.models.pools import SPEC_COLUMNS
from clusters.pools.azure import credentials
from clusters.pools.azure.errors import ThrottledError
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.spec import PoolSpec
from clusters.secrets import unseal

if TYPE_CHECKING:
    from clusters.pools.azure.client import AgentPools, LivePool

REFRESH_SECONDS, BUSY_REFRESH_SECONDS = 300, 30


def open_pools(link: AzureLink) -> "AgentPools":
    # Azure's libraries take a third of a second to load, and only a worker needs them.
    from clusters.pools.azure.client import AgentPools

    secret = unseal(link.sealed_client_secret).decode() if link.sealed_client_secret else ""
    cloud = credentials.CLOUDS[link.cloud]
    credential = credentials.credential(link.method, cloud, link.tenant_id, link.client_id, secret)
    return AgentPools(cloud.endpoint, link.resource_id, credential)


def due_links() -> list[int]:
    """At most one for each subscription. At a tick every 2 s, that is half of what Azure allows."""
    due = AzureLink.objects.filter(unleased(), next_refresh_at__lte=timezone.now())
    return list({link.subscription_path: link.pk for link in due.order_by("-next_refresh_at")}.values())


def refresh(link_id: int) -> None:
    with AzureLink.claim(link_id, Q(next_refresh_at__lte=timezone.now())) as link:
        if link is None:
            return
        row, began = AzureLink.objects.filter(pk=link.pk), timezone.now()
        row.update(next_refresh_at=began + timedelta(seconds=REFRESH_SECONDS))
        try:
            with open_pools(link) as pools:
                listed = pools.list_all()
        except ClusterError as error:
            row.update(error=str(error))
            if isinstance(error, ThrottledError):
                _hold_subscription(link, error.seconds)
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
                    _save(link, pool)
            if any(pool.spec.status.is_busy for pool in listed):
                row.update(next_refresh_at=began + timedelta(seconds=BUSY_REFRESH_SECONDS))


def _hold_subscription(link: AzureLink, seconds: int) -> None:
    until = timezone.now() + timedelta(seconds=seconds)
    sharing = Q(resource_id__istartswith=link.subscription_path, next_refresh_at__lt=until)
    AzureLink.objects.filter(sharing | Q(pk=link.pk)).update(next_refresh_at=until)


@transaction.atomic
def store_pool(link: AzureLink, name: str, live: "LivePool | None") -> None:
    """Keeps what a change has just read of one pool."""
    AzureLink.objects.filter(pk=link.pk).update(refreshed_at=timezone.now())
    if live:
        _save(link, live)
    else:
        link.pools.filter(name=name).delete()


def _save(link: AzureLink, live: "LivePool") -> None:
    old = link.pools.filter(name=live.spec.name).first()
    columns = {name: msgspec.to_builtins(getattr(live.spec, name)) for name in SPEC_COLUMNS}
    dropped = msgspec.to_builtins(_dropped(old, live.spec) if old else LabelsAndTaints())
    link.pools.update_or_create(name=live.spec.name, defaults=columns | {"raw": live.raw, "dropped": dropped})


def _dropped(old: AgentPool, spec: PoolSpec) -> LabelsAndTaints:
    earlier, was = msgspec.convert(old.dropped, LabelsAndTaints), old.spec
    ever = LabelsAndTaints(
        earlier.labels | was.node_labels, tuple(sorted({*earlier.taints, *was.node_taints}))
    )
    gone = MarkEdit.between(ever, spec.marks)
    return LabelsAndTaints({key: ever.labels[key] for key in gone.remove_labels}, gone.remove_taints)
