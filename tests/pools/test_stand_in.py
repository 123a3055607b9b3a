"""Microsoft's own typed SDKs must be able to use the stand-in, and must know every key that it takes."""

import pytest
from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError
from azure.mgmt import containerservice, hybridcontainerservice
from azure.mgmt.containerservice import models as aks
from azure.mgmt.hybridcontainerservice import models as arc

from tests.pools.arm import AKS, ARC, SUBSCRIPTION, FakeCredential


def test_the_aks_sdk_creates_lists_edits_and_deletes(arm):
    options = {"base_url": arm.url, "api_version": AKS.version, "polling_interval": 0}
    pools = containerservice.ContainerServiceClient(FakeCredential(), SUBSCRIPTION, **options).agent_pools
    for name in ("one", "two"):
        arm.add(name)
    spec = aks.AgentPoolManagedClusterAgentPoolProfileProperties(
        count=3, vm_size="Standard_D2s_v5", mode="User", node_taints=["a=b:NoSchedule"], tags={"team": "x"}
    )
    wanted = aks.AgentPool(properties=spec)
    made = pools.begin_create_or_update("platform", "prod", "three", wanted).result()
    assert (made.name, made.properties.provisioning_state) == ("three", "Succeeded")
    assert [pool.name for pool in pools.list("platform", "prod")] == ["one", "two", "three"]

    def edit(etag):
        condition = {"etag": etag, "match_condition": MatchConditions.IfNotModified}
        return pools.begin_create_or_update("platform", "prod", "three", wanted, **condition).result()

    assert edit(made.properties.e_tag).properties.e_tag != made.properties.e_tag
    with pytest.raises(HttpResponseError) as stale:
        edit(made.properties.e_tag)
    assert (stale.value.status_code, stale.value.error.code) == (412, "PreconditionFailed")
    pools.begin_delete("platform", "prod", "three").result()
    assert list(arm.pools) == ["one", "two"]
    assert AKS.properties <= {each._rest_name for each in spec._attr_to_rest_field.values()}


@pytest.mark.parametrize("arm", [ARC], indirect=True, ids=["arc"])
def test_the_arc_sdk_creates_lists_and_deletes(arm):
    options = {"base_url": arm.url, "polling_interval": 0}
    pools = hybridcontainerservice.HybridContainerServiceMgmtClient(FakeCredential(), SUBSCRIPTION, **options)
    pools, cluster = pools.agent_pool, ARC.cluster.lstrip("/")
    for name in ("one", "two"):
        arm.add(name)
    wanted = arc.AgentPool(tags={"team": "x"}, properties=arc.AgentPoolProperties(count=3, vm_size="A4"))
    made = pools.begin_create_or_update(cluster, "three", wanted).result()
    assert (made.tags, made.properties.status.ready_replicas[0].count) == ({"team": "x"}, 3)
    assert [pool.name for pool in pools.list_by_provisioned_cluster(cluster)] == ["one", "two", "three"]
    pools.begin_delete(cluster, "three").result()
    assert list(arm.pools) == ["one", "two"]
    assert ARC.properties <= {each["key"] for each in arc.AgentPoolProperties._attribute_map.values()}
    assert ARC.top <= {each["key"] for each in arc.AgentPool._attribute_map.values()}


def test_it_refuses_a_key_that_the_api_does_not_have(arm):
    """rancher/dashboard#10952 sent `labels` for `nodeLabels`, and they were lost."""
    client = containerservice.ContainerServiceClient(
        FakeCredential(), SUBSCRIPTION, base_url=arm.url, api_version=AKS.version
    )
    with pytest.raises(HttpResponseError, match="labels"):
        client.agent_pools.begin_create_or_update("platform", "prod", "a", {"properties": {"labels": {}}})
