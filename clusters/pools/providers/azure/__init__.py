"""Azure's three APIs for agent pools."""

from clusters.pools.providers.azure.common import COMMON_FIELDS as COMMON_FIELDS
from clusters.pools.providers.azure.common import RESOURCE_ID as RESOURCE_ID
from clusters.pools.providers.azure.common import AzureProvider as AzureProvider
