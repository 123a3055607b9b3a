"""The pool and toleration editors, as an operator uses them."""

from playwright.sync_api import expect

from clusters.models import Change, Cluster
from tests.pools.driving import link


def test_the_preview_follows_the_typing_and_leads_to_a_confirmed_change(tab, story):
    Cluster.objects.update(allow_changes=True)
    page = tab.open(f"/clusters/{story.pk}/pools/pool-0/edit/")
    paste, consequences = page.get_by_label("Taints to add"), page.locator(".consequences")

    paste.press_sequentially("team=web:NoSchedul")
    expect(page.locator("#node_taints")).to_contain_text("The effect “NoSchedul” is unknown")
    paste.press_sequentially("e")
    expect(consequences).to_contain_text("Stranded")
    expect(paste).to_be_focused()
    expect(page.locator("#preview")).to_have_count(1)
    assert tab.problems() == []

    page.get_by_role("button", name="Add taint").click()
    page.get_by_label("Effect of taint 1").select_option("NoExecute")
    expect(consequences).to_contain_text("other workloads too")
    page.get_by_role("button", name="Review change").click()
    page.get_by_label("to confirm").fill("pool-0")
    tab.refresh()
    assert tab.problems() == []
    page.get_by_role("button", name="Apply to story").click()
    expect(page.get_by_text("Waiting for its turn").first).to_be_visible()
    assert Change.objects.get().status == "queued"


def test_a_new_azure_pool_keeps_what_was_typed_when_a_rule_is_broken(tab, story, arm):
    link(story, arm)
    page = tab.open(f"/clusters/{story.pk}/new-pool/")
    page.get_by_label("Name", exact=True).fill("Spot Pool")
    page.get_by_label("VM size").fill("Standard_D4s_v5")
    page.get_by_label("Priority").select_option("Spot")
    page.get_by_role("button", name="Review change").click()

    expect(page.locator(".field-name")).to_contain_text("lower-case letters")
    expect(page.get_by_label("VM size")).to_have_value("Standard_D4s_v5")
    page.get_by_label("Name", exact=True).fill("spot")
    # Azure taints a Spot pool by itself.
    expect(page.locator(".consequences")).to_contain_text("For lack of a toleration")
    assert tab.problems() == []
    page.get_by_role("button", name="Review change").click()
    expect(page.get_by_text("az aks nodepool add")).to_be_attached()


def test_a_toleration_shows_the_taints_that_it_matches(tab, story):
    page = tab.open(f"/daemonsets/{story.daemonsets.get(name='logs').pk}/tolerations/")
    page.get_by_label("Tolerations to add").fill("gpu=true:NoSchedule")
    page.get_by_role("button", name="Add toleration").click()

    expect(page.locator("#tolerations-0-notes")).to_contain_text("gpu=true:NoSchedule")
    expect(page.locator(".consequences")).to_contain_text("restarts the DaemonSet's pods")
    page.get_by_label("Operator of toleration 1").select_option("Exists")
    expect(page.locator("#tolerations-0-notes")).to_contain_text("must be empty when the operator is Exists")
    # The focus is still on the Add button, which must not count as pressed again.
    assert page.get_by_label("Key of toleration").count() == 1
    assert tab.problems() == []
