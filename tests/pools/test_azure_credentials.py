"""Each method makes its own kind of credential. None is asked for a token, so nothing is contacted."""

import pytest
from azure import identity

from clusters.kube.errors import ClusterError
from clusters.pools.azure.credentials import CLOUDS, credential

pytestmark = pytest.mark.usefixtures("no_way_out")
uncached = credential.__wrapped__


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("service_principal", identity.ClientSecretCredential),
        ("workload_identity", identity.WorkloadIdentityCredential),
        ("azure_cli", identity.AzureCliCredential),
    ],
)
def test_the_chosen_method_is_the_one_used(method, kind, monkeypatch, tmp_path):
    monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", str(tmp_path / "token"))
    assert type(uncached(method, CLOUDS["public"], "tenant", "client", "secret")) is kind


def test_a_pod_with_no_workload_identity_gets_a_named_error(monkeypatch):
    monkeypatch.delenv("AZURE_FEDERATED_TOKEN_FILE", raising=False)
    with pytest.raises(ClusterError, match=r"Cannot sign in to Azure.*not fully configured"):
        uncached("workload_identity", CLOUDS["public"], "tenant", "client", "")
