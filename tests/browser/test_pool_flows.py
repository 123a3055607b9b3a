"""From a button or a form to a proposal: linking Azure, deleting a pool, and each kind of row."""

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from clusters.kube.observation import RuntimeClass, Taint, Toleration
from clusters.models import AzureLink, Change
from clusters.pools.spec import CloudProviderProfile
from clusters.recording.recorder import record
from clusters.secrets import unseal
from tests import builders as build
from tests.pools.arm import HYBRID
from tests.pools.driving import link, refreshed

SECRET = "a client secret"


def observe(cluster, nodes, **fields):
    record(cluster, build.observe(nodes, [build.daemonset("logs")], at=timezone.now(), **fields))


def reviewed(page):
    page.get_by_role("button", name="Review change").click()
    page.wait_for_url("**/changes/*/")
    return Change.objects.get().edit


def test_a_cluster_is_linked_to_azure_and_unlinked(tab, story, arm):
    arm.add("empty", count=0)
    page = tab.open(f"/pools/?cluster={story.pk}")
    page.get_by_role("link", name="Link to Azure").click()
    page.get_by_label("Resource ID").fill("prod")
    page.get_by_label("Tenant ID").fill("a tenant")
    page.get_by_role("button", name="Link", exact=True).click()
    for rule in ("Microsoft.ContainerService/managedClusters", "only letters, digits", "principal needs"):
        expect(page.get_by_text(rule).first).to_be_visible()
    assert tab.problems() == []

    page.get_by_label("Resource ID").fill(f'"{arm.api.cluster}"')
    page.get_by_label("Tenant ID").fill("tenant")
    page.get_by_label("Client ID").fill("client")
    page.get_by_label("Client secret").fill(SECRET)
    page.get_by_role("button", name="Link", exact=True).click()
    page.get_by_role("link", name="Azure link").click()
    assert SECRET not in page.content()
    page.get_by_role("button", name="Save and read again").click()
    expect(page.get_by_text("Linked.")).to_be_visible()
    assert unseal(refreshed(AzureLink.objects.get()).sealed_client_secret) == SECRET.encode()
    page.reload()
    expect(page.get_by_role("link", name="empty", exact=True)).to_be_visible()

    page.get_by_role("link", name="Azure link").click()
    page.get_by_role("button", name="Unlink…").click()
    expect(page.get_by_text("The stored secret is discarded")).to_be_visible()
    assert AzureLink.objects.exists()
    page.get_by_role("button", name="Unlink").click()
    expect(page.get_by_text("Unlinked.")).to_be_visible()
    expect(page.get_by_role("link", name="empty", exact=True)).to_have_count(0)


def test_a_deletion_is_previewed_and_can_be_downloaded(tab, story, arm):
    arm.add("pool-0")
    link(story, arm)
    page = tab.open(f"/clusters/{story.pk}/pools/pool-0/")
    page.get_by_role("button", name="Delete…").click()
    page.wait_for_url("**/changes/*/")
    change = Change.objects.get()
    assert (change.edit.after, change.confirmation, arm.writes) == (None, "pool-0", [])
    assert page.request.get(f"{page.url}download/az/").text().startswith("az aks nodepool delete")
    assert tab.problems() == []


def test_rows_and_the_autoscaler_are_edited_beside_what_someone_else_changes(tab, story, arm):
    arm.add("pool-0", nodeLabels={"old": "1", "kept": "2"}, tags={"owner": "web"})
    azure_link = link(story, arm)
    page = tab.open(f"/clusters/{story.pk}/pools/pool-0/edit/")
    arm.add("pool-0", tags={"owner": "web", "theirs": "x"})
    refreshed(azure_link)

    page.get_by_role("button", name="Remove label 1").click()
    expect(page.get_by_label("Key of label")).to_have_count(1)
    left = page.get_by_label("Key of label 1").input_value()
    page.get_by_role("button", name="Add label").click()
    page.get_by_label("Key of label 2").fill(left)
    expect(page.locator("#node_labels")).to_contain_text("in the list twice")
    page.get_by_label("Key of label 2").fill("kubernetes.io/role=edge")
    expect(page.locator("#node_labels")).to_contain_text("belongs to the platform")
    page.get_by_label("Key of label 2").fill("team=data")
    page.get_by_label("Tags to add").fill("cost centre=47")
    page.get_by_label("Autoscaling").check()
    page.get_by_label("Min count").fill("1")
    page.get_by_label("Max count").fill("9")
    expect(page.locator("#node_labels")).not_to_contain_text("belongs to the platform")
    assert tab.problems() == []

    after = reviewed(page).after
    assert set(after.node_labels) == {left, "team"}
    assert after.tags == {"owner": "web", "theirs": "x", "cost centre": "47"}
    assert (after.autoscaling, after.min_count, after.max_count, after.count) == (True, 1, 9, 2)


@pytest.mark.parametrize("arm", [HYBRID], indirect=True, ids=["hybrid"])
def test_a_hybrid_pool_is_made_with_its_profile(tab, story, arm):
    link(story, arm)
    page = tab.open(f"/clusters/{story.pk}/new-pool/")
    typed = {"Name": "racks", "Location": "westeurope", "VM size": "Standard_A4_v2", "Max count": "3"}
    for label, text in (typed | {"Subnet IDs": "one, two", "Storage space IDs": "space"}).items():
        page.get_by_label(label, exact=True).fill(text)
    assert tab.problems() == []
    after = reviewed(page).after
    assert (after.name, after.max_count) == ("racks", 3)
    assert after.cloud_provider_profile == CloudProviderProfile(("one", "two"), ("space",))


def test_a_taint_that_only_some_nodes_have_is_shed(tab, cluster):
    observe(cluster, [*build.nodes(2), build.node("odd", taints=["left=over:NoSchedule"])], on=build.nodes(2))
    page = tab.open(f"/clusters/{cluster.pk}/pools/general/edit/")
    page.get_by_label("Taint left=over:NoSchedule, on 1 of 3").check()
    expect(page.locator(".consequences")).to_contain_text("odd")
    assert tab.problems() == []
    [group] = reviewed(page).changing_groups
    assert (list(group.nodes), group.edit.remove_taints) == (["odd"], (Taint("left", "over", "NoSchedule"),))


def test_a_runtime_class_is_given_a_toleration(tab, cluster):
    sandbox = RuntimeClass("uid-sandbox", "sandbox", api_version="node.k8s.io/v1")
    observe(cluster, build.nodes(2, taints=["sku=gpu:NoExecute"]), on=[], runtime_classes=(sandbox,))
    page = tab.open(f"/clusters/{cluster.pk}/runtime-classes/")
    page.get_by_role("link", name="Edit tolerations").click()
    page.get_by_role("button", name="Add toleration").click()
    page.get_by_label("Key of toleration 1").fill("sku=gpu:NoExecute")
    page.get_by_label("tolerationSeconds of toleration 1").fill("soon")
    expect(page.locator("#tolerations-0-notes")).to_contain_text("must be a whole number")
    page.get_by_label("tolerationSeconds of toleration 1").fill("60")
    expect(page.locator("#tolerations-0-notes")).to_contain_text("on 2 nodes")
    assert tab.problems() == []
    assert reviewed(page).after == (Toleration("sku", "Equal", "gpu", "NoExecute", 60),)
    page.get_by_role("link", name="sandbox", exact=True).click()
    expect(page.get_by_role("heading", name="RuntimeClasses")).to_be_visible()


def test_going_back_from_a_proposal_keeps_what_was_typed(tab, story, arm):
    arm.add("pool-0", nodeLabels={"old": "1"})
    link(story, arm)
    page = tab.open(f"/clusters/{story.pk}/pools/pool-0/edit/")
    page.get_by_role("button", name="Remove label 1").click()
    expect(page.get_by_label("Key of label")).to_have_count(0)
    page.get_by_label("Taints to add").fill("team=web:NoSchedule")
    page.get_by_label("Count", exact=True).fill("7")
    page.get_by_label("Reason, for the audit log").fill("More room")
    proposed = reviewed(page)

    page.go_back()
    expect(page.locator("#preview")).to_contain_text("team=web:NoSchedule")
    expect(page.get_by_label("Reason, for the audit log")).to_have_value("More room")
    assert reviewed(page) == proposed
