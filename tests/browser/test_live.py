from urllib.parse import urlsplit

from django.contrib.sessions.models import Session
from django.utils import timezone
from playwright.sync_api import expect

from clusters.recording.recorder import record_failure
from tests.browser.tab import Tab


def lose(cluster):
    record_failure(cluster, timezone.now(), "timeout", "The API server did not answer.")


def test_a_page_refreshes_by_itself(tab, story):
    page = tab.open(f"/daemonsets/{story.daemonsets.get(name='agent-0').pk}/")
    expect(page.locator("#verdict")).to_contain_text("Healthy")

    lose(story)

    expect(page.locator("#verdict")).to_contain_text("Unknown: The API server did not answer.")
    assert tab.errors == []


def test_a_refresh_keeps_focus_and_half_typed_forms(tab, story):
    page = tab.open(f"/findings/{story.findings.get(code='daemonset-degraded').pk}/")
    page.fill("#acknowledge_reason", "Looking into it")
    page.select_option("#silence_until", label="1 week")
    page.fill("#silence_reason", "Waiting for vendor")
    for _ in "vendor":
        page.keyboard.press("ArrowLeft")

    lose(story)
    tab.refresh()
    expect(page.get_by_text("Health is unknown")).to_be_visible()
    page.keyboard.type("the ")

    expect(page.locator("#acknowledge_reason")).to_have_value("Looking into it")
    expect(page.locator("#silence_until")).to_have_value("168")
    page.keyboard.press("Enter")
    expect(page.locator("#silencing")).to_contain_text("Waiting for the vendor")


def test_a_refresh_keeps_scroll_and_a_focused_link(tab, story):
    page = tab.open(f"/coverage/?cluster={story.pk}")
    page.set_viewport_size({"width": 390, "height": 400})
    link = page.locator(".matrix td a").last
    link.focus()
    scrolled = "[scrollY, document.querySelector('.table-responsive').scrollLeft]"
    page.evaluate("document.querySelector('.table-responsive').scrollLeft = 30")
    before = page.evaluate(scrolled)

    story.daemonsets.filter(name="agent-0").update(name="agent-1")
    tab.refresh()

    expect(page.locator(".matrix thead")).to_contain_text("agent-1")
    expect(link).to_be_focused()
    assert page.evaluate(scrolled) == before
    assert all(before)


def test_an_expired_login_goes_to_the_login_page(tab, story):
    page = tab.open("/nodes/?pool=gpu")

    Session.objects.all().delete()

    page.wait_for_url(lambda url: urlsplit(url).path.endswith("/login/"))
    assert urlsplit(page.url).query == "next=/nodes/%3Fpool%3Dgpu"
    expect(page.locator("#page")).to_have_count(0)


def test_a_lost_connection_is_shown_until_it_is_back(tab, story):
    page = tab.open("/")
    warning = page.get_by_text("No answer from Everynode")
    expect(warning).to_be_hidden()

    page.context.set_offline(True)
    tab.refresh()
    expect(warning).to_be_visible()
    expect(page.locator("#page")).to_have_css("filter", "grayscale(1)")

    page.context.set_offline(False)
    tab.refresh()
    expect(warning).to_be_hidden()


def test_the_chart_survives_a_refresh(tab, story):
    page = tab.open(f"/daemonsets/{story.daemonsets.get(name='logs').pk}/history/")
    expect(page.locator(".u-legend")).to_contain_text("Updated12")

    story.daemonsets.get(name="logs").snapshots.filter(updated=12).update(updated=13)
    tab.refresh()

    expect(page.locator(".u-legend")).to_contain_text("Updated13")
    expect(page.locator("#chart canvas")).to_have_count(1)
    assert tab.errors == []


def test_times_are_in_the_viewers_zone(chromium, live_server, tab, dead_node):
    with Tab(chromium, live_server.url, timezone_id="Asia/Tokyo") as in_tokyo:
        in_tokyo.open("/login/").context.add_cookies(tab.page.context.cookies())

        expect(in_tokyo.open("/").locator(".data-age")).to_contain_text("02:08")
