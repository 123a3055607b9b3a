"""Several sources of pools in one cluster, as pages, the API and a pusher see them."""

import subprocess
import sys

import msgspec
import pytest
from django.utils import timezone

from clusters.changes import linking, workflow
from clusters.changes.inventory import find_pool, pool_summaries
from clusters.errors import InputError
from clusters.kube.differences import Difference, difference, patched
from clusters.kube.pool_objects import pool_object, with_pool_objects
from clusters.models import Change, PoolLink
from clusters.pools.providers import PROVIDERS
from clusters.pools.providers.clients import LivePool
from clusters.pools.scripts import as_yaml
from clusters.pools.spec import PoolSpec
from clusters.recording.recorder import record
from clusters.secrets import unseal
from tests import builders as build
from tests.pools.driving import pool_draft
from tests.pools.objects import machines, node_pool

ARN = "arn:aws:eks:eu-west-1:123456789012:cluster/prod"
KEYS = {"method": "access_key", "client_id": "AKIAFAKEFAKEFAKEFAKE", "client_secret": "a-fake-secret"}
NODES = [
    build.node("managed", "", {"eks.amazonaws.com/nodegroup": "default"}),
    *(build.node(f"made-{number}", "", {"karpenter.sh/nodepool": "default"}) for number in range(2)),
]


def holding(*documents):
    observation = build.observe(NODES, [build.daemonset("logs")], at=timezone.now())
    return with_pool_objects(observation, filter(None, map(pool_object, documents)))


@pytest.fixture
def mixed(cluster):
    """Has an EKS node group and a NodePool, both named `default`."""
    record(cluster, holding(node_pool()))
    link = PoolLink.objects.create(cluster=cluster, resource_id=ARN, method="pod_identity")
    linking.store_pool(link, "default", LivePool(PoolSpec("default", count=1, min_count=1, max_count=2), {}))
    return cluster


@pytest.mark.on_postgres
def test_namesakes_from_two_sources_keep_their_own_nodes(mixed, operator_client):
    assert {pool.source: pool.nodes for pool in pool_summaries([mixed])} == {"eks": 1, "karpenter": 2}
    with pytest.raises(InputError, match="Name the provider"):
        find_pool(mixed, "default")
    listing = operator_client.get(f"/clusters/{mixed.pk}/pools/default/", follow=True).text
    assert "default/edit/?provider=karpenter" in listing

    address = f"/clusters/{mixed.pk}/pools/default/edit/?provider=karpenter"
    editor = operator_client.get(address).context["editor"]
    assert [field.name for field in editor.settings()] == ["startup_taints", "cpu_limit", "memory_limit"]
    typed = {"base": editor.sealed_base, "node_labels-paste": "a=1", "cpu_limit": "10", "action": "review"}
    operator_client.post(address, typed)
    change = Change.objects.get()
    assert (change.edit.replaced, change.confirmation) == (("made-0", "made-1"), "default")


def test_pool_objects_come_through_a_push_and_an_odd_one_harms_only_itself(cluster):
    odd = [node_pool("odd", replicas=-1), machines(replicas="many"), node_pool("bare") | {"spec": 1}]
    before, after = holding(), holding(node_pool("empty"), *odd)
    sent = msgspec.json.decode(msgspec.json.encode(difference(before, after)), type=Difference)
    record(cluster, patched(before, sent))
    providers = {pool.name: pool.provider.key for pool in pool_summaries([cluster])}
    assert providers == {"default": "kubernetes", "empty": "karpenter"}


def test_a_second_cluster_can_copy_a_sign_in(cluster, incidents, admin_client):
    assert (
        "Write arn:aws:eks"
        in admin_client.post(f"/clusters/{cluster.pk}/eks/", KEYS | {"resource_id": "prod"}).text
    )
    admin_client.post(f"/clusters/{cluster.pk}/eks/", KEYS | {"resource_id": ARN})
    copy = {"resource_id": f"{ARN}2", "method": f"like-{PoolLink.objects.get().pk}"}
    admin_client.post(f"/clusters/{incidents.pk}/eks/", copy)
    assert unseal(incidents.pool_links.get().sealed_client_secret) == b"a-fake-secret"
    assert "a-fake-secret" not in admin_client.get(f"/clusters/{incidents.pk}/eks/").text


def test_changes_are_filtered_by_each_person(cluster, viewer_client):
    record(cluster, holding())
    draft = pool_draft(cluster, "default", set_labels=["a=1"])
    approved, other = (
        workflow.approve(workflow.propose(draft, "first"), "second"),
        workflow.propose(draft, "second"),
    )
    Change.objects.filter(pk=other.pk).update(applied_by="third")
    for query, listed in (
        ("approved_by=second", approved),
        ("proposed_by=second", other),
        ("applied_by=third", other),
    ):
        assert list(viewer_client.get(f"/changes/?{query}").context["page"]) == [listed]


def test_each_provider_has_a_key_of_its_own_and_loads_no_sdk_until_it_is_used():
    assert len({provider.key for provider in PROVIDERS}) == len(PROVIDERS)
    code = "import sys, django; django.setup(); import dashboard.urls; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout.split()
    assert "clusters.pools.providers.eks.provider" in loaded
    assert not {"botocore", "google.auth", "azure.core"}.intersection(loaded)


def test_an_empty_pools_page_says_which_agents_it_would_get(cluster, viewer_client):
    record(cluster, holding(node_pool("open"), node_pool("closed", taints=["team=web:NoSchedule"])))
    assert "Get it" in viewer_client.get(f"/clusters/{cluster.pk}/pools/open/").text
    closed = viewer_client.get(f"/clusters/{cluster.pk}/pools/closed/").text
    assert ("Do not get it" in closed, "It does not tolerate team=web:NoSchedule." in closed) == (True, True)


def test_an_exported_patch_quotes_what_kubectl_would_not_read_as_text():
    assert as_yaml(["y", "N", "1e3", "089", "web", 3]) == "- 'y'\n- 'N'\n- '1e3'\n- '089'\n- web\n- 3\n"
