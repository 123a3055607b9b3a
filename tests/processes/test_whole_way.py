"""A new installation, a real control plane and a browser: from the set-up link to a stalled rollout."""

from playwright.sync_api import expect

from tests.browser.tab import Tab
from tests.processes.server import PASSWORD

BAD_IMAGE = "registry.invalid/agent:typo"


def test_an_open_page_turns_from_healthy_to_stalled_and_back(chromium, server, kube):
    kube.add_nodes("general", 4)
    kube.add_daemonset("agent")
    kube.fail(image=BAD_IMAGE, reason="ImagePullBackOff")
    kube.settle()
    server.env["EVERYNODE_POLL_SECONDS"] = "3"
    server.start()

    with Tab(chromium, server.url) as tab, kube.running():
        page = tab.open(server.setup_link)
        assert tab.problems() == []
        page.get_by_label("Username").fill("admin")
        for box in page.locator("[type=password]").all():
            box.fill(PASSWORD)
        page.keyboard.press("Enter")
        page.locator("#page").get_by_role("link", name="Connect a cluster").click()
        page.get_by_label("Paste a kubeconfig").fill(kube.plane.kubeconfig_path.read_text())
        page.get_by_role("button", name="Continue").click()
        assert tab.problems() == []
        page.get_by_role("button", name="Test and connect").click()
        page.locator("a[href='/daemonsets/1/']").first.click()
        health = page.locator("#verdict .glyph")
        expect(health).to_contain_text("Healthy")

        kube.set_image("agent", BAD_IMAGE)
        expect(health).to_contain_text("Stalled")
        expect(page.locator("main")).to_contain_text("ImagePullBackOff")
        kube.set_image("agent", "registry.invalid/agent:1")
        expect(health).to_contain_text("Healthy")
        assert tab.errors == []
    assert "Traceback" not in server.log
