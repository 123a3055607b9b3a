"""A cluster's link to Azure, and its pools as Azure last described them."""

import msgspec
from django.db import models
from django.utils import timezone

from clusters.models.cluster import Cluster
from clusters.models.leases import Leased
from clusters.pools.providers import azure_provider
from clusters.pools.providers.azure import AzureProvider
from clusters.pools.spec import PoolSpec

# Every field of the spec is a column of the same name, but for the two that the link gives.
SPEC_COLUMNS = [name for name in PoolSpec.__struct_fields__ if name not in ("cluster", "resource_group")]


class AzureLink(Leased):
    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="azure_link")
    resource_id = models.CharField("resource ID", max_length=400)
    # A key of credentials.CLOUDS, and a credentials.Method.
    cloud = models.CharField(max_length=20, default="public")
    method = models.CharField(max_length=20)
    tenant_id = models.CharField("tenant ID", max_length=253, blank=True)
    client_id = models.CharField("client ID", max_length=253, blank=True)
    sealed_client_secret = models.TextField(blank=True, editable=False)
    next_refresh_at = models.DateTimeField(default=timezone.now, editable=False)
    refreshed_at = models.DateTimeField(null=True, editable=False)
    error = models.TextField(blank=True, editable=False)

    def __str__(self) -> str:
        return self.resource_id

    @property
    def provider(self) -> AzureProvider:
        return azure_provider(self.resource_id)

    @property
    def subscription_path(self) -> str:
        """Azure counts requests for each subscription."""
        return "/".join(self.resource_id.lower().split("/")[:3]) + "/"


class AgentPool(models.Model):
    link = models.ForeignKey(AzureLink, models.CASCADE, related_name="pools", db_index=False)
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
    # Azure's own JSON, from which a copied command is built.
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
