"""What only a browser shows: double clicks, hidden fields, counting while typing, and the matrix's width."""

from playwright.sync_api import expect

from clusters.models import Requirement
from dashboard.models import ApiToken


def test_a_double_click_sends_a_form_once(tab):
    page = tab.open("/tokens/")
    page.fill("[name=name]", "ci")
    sent = page.evaluate(
        """() => {
            const button = document.querySelector("main form button");
            const sent = [];
            addEventListener("submit", (event) => sent.push(!event.defaultPrevented));
            button.click();
            button.click();
            return sent;
        }"""
    )
    assert sent == [True, False]
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)
    assert ApiToken.objects.count() == 1


def test_a_hidden_field_neither_blocks_a_form_nor_fails_unseen(tab):
    page = tab.open("/schedules/new/")
    page.fill("[name=name]", "Daily")
    page.fill("[name=time_of_day]", "")
    page.select_option("[name=frequency]", "cron")
    page.fill("[name=cron]", "0 8 * * *")
    hidden = page.locator("[name=time_of_day]")
    expect(hidden).to_be_hidden()

    hidden.evaluate("(field) => field.setCustomValidity('Wrong')")
    page.get_by_role("button", name="Save").click()
    expect(hidden).to_be_visible()

    hidden.evaluate("(field) => field.setCustomValidity('')")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("At 08:00 every day")).to_be_visible()


def test_a_selector_is_counted_as_it_is_typed_and_the_matrix_fits_a_laptop(tab, incidents):
    page = tab.open("/required/new/")
    page.fill("[name=name]", "Logs")
    page.fill("[name=daemonsets]", "agents/log-shipper")
    expect(page.locator("#matching")).to_contain_text("Matches 26 of 26 nodes")
    page.fill("[name=node_selector]", "kubernetes.io/os=linx")
    expect(page.locator("#matching")).to_contain_text("Did you mean kubernetes.io/os=linux?")
    page.fill("[name=node_selector]", "kubernetes.io/os=linux")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("24 required")).to_be_visible()
    assert Requirement.objects.count() == 1
    page.set_viewport_size({"width": 1280, "height": 800})
    tab.open(f"/coverage/?cluster={incidents.pk}")
    assert page.locator("#matrix .table-responsive").evaluate("(box) => box.scrollWidth <= box.clientWidth")
