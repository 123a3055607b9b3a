"""The places where a cluster's pools are defined, and its pools as each last described them."""

from datetime import datetime

import msgspec
from django.db import models
from django.utils import timezone

from clusters.models.cluster import Cluster
from clusters.models.leases import Leased
from clusters.pools.providers import provider_for
from clusters.pools.providers.base import Provider
from clusters.pools.providers.links import SignIn
from clusters.pools.spec import PoolSpec
from clusters.secrets import unseal

# Every field of the spec is a column of the same name, but for the two that the link gives.
SPEC_COLUMNS = [name for name in PoolSpec.__struct_fields__ if name not in ("cluster", "resource_group")]


class PoolLink(Leased):
    """One source of a cluster's pools: an account in a cloud, or a cluster that holds them as objects."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="pool_links", db_index=False)
    resource_id = models.CharField("resource ID", max_length=600)
    holder = models.ForeignKey(Cluster, models.CASCADE, null=True, blank=True, related_name="held_links")
    # The fields of a SignIn.
    cloud = models.CharField(max_length=20, default="public")
    method = models.CharField(max_length=20)
    tenant_id = models.CharField("tenant ID", max_length=253, blank=True)
    client_id = models.CharField("client ID", max_length=253, blank=True)
    sealed_client_secret = models.TextField(blank=True, editable=False)
    role = models.TextField(blank=True)
    external_id = models.TextField("external ID", blank=True)
    next_refresh_at = models.DateTimeField(default=timezone.now, editable=False)
    refreshed_at = models.DateTimeField(null=True, editable=False)
    error = models.TextField(blank=True, editable=False)

    class Meta:
        # As released.
        db_table = "clusters_azurelink"
        constraints = [models.UniqueConstraint(fields=["cluster", "resource_id"], name="pool_link_resource")]

    def __str__(self) -> str:
        return self.resource_id

    @property
    def provider(self) -> Provider:
        return provider_for(self.resource_id)

    @property
    def is_found(self) -> bool:
        """Whether a poll found it, in the cluster itself. An admin makes the others."""
        return self.holder_id == self.cluster_id

    @property
    def read_at(self) -> datetime | None:
        return self.holder.observed_at if self.holder else self.refreshed_at

    @property
    def fault(self) -> str:
        """Why its pools may be out of date, or ""."""
        if self.holder and not self.is_found and self.holder.is_unknown:
            # Not its own reason, since the reader may not be allowed to see that cluster.
            return self.error or "Nothing current is known of the management cluster."
        return self.error

    @property
    def account(self) -> str:
        return self.provider.account_of(self.resource_id)

    # Its released name.
    subscription_path = account

    def sign_in(self) -> SignIn:
        secret = unseal(self.sealed_client_secret).decode() if self.sealed_client_secret else ""
        return SignIn(
            self.method, self.cloud, self.tenant_id, self.client_id, secret, self.role, self.external_id
        )


class AgentPool(models.Model):
    link = models.ForeignKey(PoolLink, models.CASCADE, related_name="pools", db_index=False)
    name = models.TextField()
    location = models.TextField(blank=True)
    count = models.IntegerField(null=True)
    min_count = models.IntegerField(null=True)
    max_count = models.IntegerField(null=True)
    max_pods = models.IntegerField(null=True)
    mode = models.TextField(blank=True)
    os_type = models.TextField(blank=True)
    vm_size = models.TextField(blank=True)
    availability_zones = models.JSONField(default=list)
    node_image_version = models.TextField(blank=True)
    node_labels = models.JSONField(default=dict)
    node_taints = models.JSONField(default=list)
    tags = models.JSONField(default=dict)
    cloud_provider_profile = models.JSONField(default=dict)
    status = models.JSONField(default=dict)
    autoscaling = models.BooleanField(default=False)
    priority = models.TextField(blank=True)
    sized_by_profile = models.BooleanField(default=False)
    requirements = models.JSONField(default=list)
    own = models.JSONField(default=dict)
    # Who would undo an edit of its object, such as "Flux".
    managed_by = models.TextField(blank=True)
    # The provider's own JSON, from which a copied command is built.
    raw = models.JSONField(default=dict)
    # The marks.LabelsAndTaints that were once in the spec. A node that still has one has drifted.
    dropped = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["link", "name"], name="agent_pool_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def spec(self) -> PoolSpec:
        spec = msgspec.convert({name: getattr(self, name) for name in SPEC_COLUMNS}, PoolSpec)
        return self.link.provider.placed(self.link.resource_id, spec)


def _cloud_link(cluster: Cluster) -> PoolLink:
    return cluster.pool_links.get(holder=None)


# Released names, from when a cluster had at most one link.
AzureLink = PoolLink
Cluster.add_to_class("azure_link", property(_cloud_link))
