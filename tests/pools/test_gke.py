"""GKE node pools, against the stand-in."""

import json
import re

import pytest
import responses
from django.utils import timezone
from google.cloud import container_v1 as gke
from google.cloud.container_v1.services.cluster_manager.transports import ClusterManagerRestTransport
from google.oauth2.credentials import Credentials

from clusters.changes import drafts
from clusters.changes.inventory import find_pool
from clusters.errors import ClusterError
from clusters.models import AgentPool, Cluster, PoolLink
from clusters.polling import poll
from clusters.pools.syntax import parse_mark_edit
from clusters.recording.recorder import record
from clusters.secrets import seal
from tests import builders as build
from tests.pools.driving import accepted, exported, pool_draft, queue, refreshed, run_script, step, written
from tests.pools.gcp import CLUSTER, RefusalError

TAINT = "team=web:NoSchedule"


@pytest.fixture
def link(cluster, gcp):
    """To a cluster with the pool `web`, which has one node in each of two zones."""
    Cluster.objects.update(allow_changes=True)
    nodes = [build.node(f"web-{n}", "", {"cloud.google.com/gke-nodepool": "web"}) for n in range(2)]
    record(cluster, build.observe(nodes, [build.daemonset("logs")], at=timezone.now()))
    gcp.add("web", labels={"old": "1"}, metadata={"startup-script": "a-secret"})
    key = {"method": "service_account_key", "sealed_client_secret": seal(gcp.key_file().encode())}
    return refreshed(PoolLink.objects.create(cluster=cluster, resource_id=CLUSTER, **key))


def test_googles_own_client_can_use_the_stand_in(gcp):
    transport = ClusterManagerRestTransport(host=gcp.url, credentials=Credentials(gcp.token))
    client, name = gke.ClusterManagerClient(transport=transport), f"{CLUSTER}/nodePools/web"

    def finish(operation):
        path = f"{CLUSTER.partition('/clusters/')[0]}/operations/{operation.name}"
        assert [client.get_operation(name=path).status.name for _ in range(2)] == ["RUNNING", "DONE"]

    finish(client.create_node_pool(parent=CLUSTER, node_pool={"name": "web", "config": {"spot": True}}))
    finish(client.update_node_pool({"name": name, "labels": {"labels": {"a": "1"}}}))
    finish(client.set_node_pool_size({"name": name, "node_count": 3}))
    finish(client.set_node_pool_autoscaling({"name": name, "autoscaling": {"enabled": True}}))
    pool = client.get_node_pool(name=name)
    assert (dict(pool.config.labels), pool.autoscaling.enabled, gcp.sizes) == ({"a": "1"}, True, {"web": 3})
    finish(client.delete_node_pool(name=name))
    assert not client.list_node_pools(parent=CLUSTER).node_pools


def test_it_creates_edits_scales_and_deletes(link, gcp):
    prod = link.cluster
    fields = {
        "name": "gpu",
        "vm_size": "g2-standard-4",
        "accelerator": "nvidia-l4=1",
        "count": 4,
        "max_pods": 32,
    }
    accepted(drafts.draft_new_pool(prod, parse_mark_edit(add_taints=[TAINT]), fields | {"sandbox": "gvisor"}))
    assert (gcp.sizes["gpu"], gcp.pools["gpu"].config.taints[0].effect.name) == (2, "NO_SCHEDULE")
    accepted(
        pool_draft(prod, "gpu", {"autoscaling": True, "min_count": 0, "max_count": 6}, remove_taints=["team"])
    )
    assert (gcp.pools["gpu"].autoscaling.total_max_node_count, list(gcp.pools["gpu"].config.taints)) == (
        6,
        [],
    )
    accepted(drafts.draft_pool_deletion(prod, "gpu"))

    gcp.writes.clear()
    accepted(pool_draft(prod, "web", {"count": 6}, set_labels=["new=2"]))
    assert (gcp.writes, gcp.sizes["web"]) == (["PUT", ":setSize"], 3)
    assert find_pool(prod, "web").spec.node_labels == {"old": "1", "new": "2"}
    assert "multiple of 2" in pool_draft(prod, "web", {"count": 3}).problems[0].message
    assert "a-secret" not in str(list(AgentPool.objects.values()))


def test_an_edit_whose_second_request_fails_is_partial(link, gcp):
    gcp.refusals[":setSize"] = RefusalError(403, "PERMISSION_DENIED", "Out of quota.")
    change = written(queue(pool_draft(link.cluster, "web", {"count": 6}, add_taints=[TAINT])))
    assert (change.status, "Out of quota." in change.result, change.can_be_reverted) == (
        "partial",
        True,
        True,
    )


def test_it_waits_for_another_operation_and_reads_the_error_of_one_that_is_done(link, gcp):
    gcp.operations["theirs"], gcp.failure = 1, "The zone has no room."
    change = step(queue(pool_draft(link.cluster, "web", {"count": 4})))
    assert (change.status, "incompatible operation" in change.result) == ("applying", True)
    gcp.operations.clear()
    change = written(change)
    assert (change.status, "The zone has no room." in change.result) == ("failed", True)


def test_it_can_impersonate_another_account(link, gcp):
    account = "pools@shop.iam.gserviceaccount.com"
    PoolLink.objects.update(role=account)
    # Google's library takes no other address for this service, so it is answered in-process.
    with responses.RequestsMock(passthru_prefixes=(gcp.url,)) as iam:
        issued = {"accessToken": gcp.token, "expireTime": "2999-01-01T00:00:00Z"}
        iam.post(re.compile(f".*/serviceAccounts/{account}:generateAccessToken"), json=issued)
        assert refreshed(link).error == ""


def test_the_exported_commands_run_only_while_the_pool_is_unchanged(link, gcp):
    exports = exported(pool_draft(link.cluster, "web", add_taints=[TAINT]))
    assert exports["terraform"].splitlines()[1:4] == ["node_config {", "  taint {", '    key = "team"']

    def run(etag):
        gcloud = ["sh", "-c", f'if [ "$3" = describe ]; then echo {etag}; else echo "$@"; fi', "gcloud"]
        return run_script(exports["gcloud"], gcloud=gcloud)

    assert f"--node-taints={TAINT}" in run(gcp.pools["web"].etag).stdout
    assert (run("another").returncode, run("another").stdout) == (1, "")


def test_a_pasted_kubeconfig_is_polled_without_running_its_plugin(kube, gcp, admin_client):
    # The real API server then takes the token that the stand-in gives for the key.
    gcp.token = kube.plane.token
    kube.add_node("web-0")
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "gke-gcloud-auth-plugin"}
    kubeconfig = kube.plane.kubeconfig("gke_shop_us-east1_prod", user={"exec": plugin})
    page = admin_client.post("/connect/", {"text": json.dumps(kubeconfig)}, follow=True)
    assert f'value="{CLUSTER}"' in page.text

    form = {
        "0-chosen": "on",
        "0-name": "prod",
        "0-link-resource_id": CLUSTER,
        "0-link-method": "service_account_key",
    }
    address = page.redirect_chain[-1][0]
    assert "Service account key needs this" in admin_client.post(address, form).text
    admin_client.post(address, form | {"0-link-client_secret": gcp.key_file()})
    prod = Cluster.objects.get()
    poll(prod)
    assert prod.node_count == 1

    unlink = f"/clusters/{prod.pk}/gke/"
    assert "cannot be polled without it" in admin_client.post(unlink, {"unlink": ""}).text
    admin_client.post(unlink, {"unlink": "confirmed"})
    with pytest.raises(ClusterError, match="link to GKE, which is gone"):
        poll(prod)
