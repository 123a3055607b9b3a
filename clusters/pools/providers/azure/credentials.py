"""How Everynode signs in to Azure. The method is always the one chosen, never a chain of guesses."""

from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING

from clusters.errors import ClusterError
from clusters.kube.observation import Value

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential


class Cloud(Value, frozen=True):
    title: str
    endpoint: str
    authority: str


CLOUDS = {
    "public": Cloud("Azure", "https://management.azure.com", "login.microsoftonline.com"),
    "government": Cloud(
        "Azure Government", "https://management.usgovcloudapi.net", "login.microsoftonline.us"
    ),
    "china": Cloud("Azure in China", "https://management.chinacloudapi.cn", "login.chinacloudapi.cn"),
}


class Method(StrEnum):
    SERVICE_PRINCIPAL = "service_principal"
    WORKLOAD_IDENTITY = "workload_identity"
    MANAGED_IDENTITY = "managed_identity"
    AZURE_CLI = "azure_cli"


# Cached, since a credential holds its token until that expires.
@lru_cache(maxsize=256)
def credential(method: str, cloud: Cloud, tenant_id: str, client_id: str, secret: str) -> "TokenCredential":
    from azure import identity

    try:
        match Method(method):
            case Method.SERVICE_PRINCIPAL:
                return identity.ClientSecretCredential(
                    tenant_id, client_id, secret, authority=cloud.authority
                )
            case Method.WORKLOAD_IDENTITY:
                return identity.WorkloadIdentityCredential(
                    tenant_id=tenant_id or None, client_id=client_id or None, authority=cloud.authority
                )
            case Method.MANAGED_IDENTITY:
                return identity.ManagedIdentityCredential(client_id=client_id or None)
            case Method.AZURE_CLI:
                return identity.AzureCliCredential(tenant_id=tenant_id)
    except ValueError as error:
        raise ClusterError("credentials", f"Cannot sign in to Azure: {error}") from None
