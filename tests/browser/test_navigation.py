from playwright.sync_api import expect


def test_the_keyboard_search_jumps_anywhere(tab, incidents):
    page = tab.open("/")

    for key, text, heading in [
        ("/", "incid", "incidents"),
        ("Control+k", "agents/dns", "dns-cache"),
        ("/", "aks-tiny-0", "aks-tiny-0"),
        ("/", "sandbox", "sandbox"),
    ]:
        page.keyboard.press(key)
        page.keyboard.type(f"{text}\n")
        expect(page.locator("h1")).to_contain_text(heading)
        page.wait_for_load_state()


def test_arrow_keys_choose_among_the_hits(tab, incidents):
    page = tab.open("/")
    page.get_by_role("button", name="Search").click()
    page.keyboard.type("aks-gpu")
    expect(page.locator("#hits a")).to_have_count(3)
    assert tab.problems() == []

    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)

    expect(page.locator("h1")).to_contain_text("aks-gpu-1")


def test_filters_live_in_the_url(tab, incidents):
    page = tab.open("/daemonsets/")
    rows, search = page.locator("tbody tr"), page.locator("#filter-q")

    page.select_option("#filter-health", "healthy")
    expect(rows).to_have_count(3)
    search.press_sequentially("agents/log")
    expect(page).to_have_url("/daemonsets/?q=agents%2Flog&health=healthy")
    tab.refresh()
    expect(rows).to_have_count(1)
    expect(search).to_be_focused()

    page.reload()
    expect(search).to_have_value("agents/log")
    page.select_option("#filter-health", "stalled")
    expect(page.get_by_text("No DaemonSets match")).to_be_visible()
    page.go_back()
    expect(rows).to_have_count(1)
    expect(page.locator("#filter-health")).to_have_value("healthy")
    assert tab.errors == []


def test_a_node_on_the_map_gives_its_reason_by_mouse_or_keyboard(tab, incidents):
    page = tab.open(f"/daemonsets/{incidents.daemonsets.get(name='log-shipper').pk}/")
    reason = page.locator("#reason")

    page.get_by_title("aks-gpu-0: uncovered").click()
    expect(reason).to_contain_text("sku=gpu:NoSchedule")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(reason).to_contain_text("aks-gpu-1")

    tab.refresh()
    expect(reason).to_contain_text("aks-gpu-1")
    expect(page.get_by_title("aks-gpu-1: uncovered")).to_be_focused()
    assert tab.errors == []


def test_the_theme_can_be_switched_and_is_remembered(tab):
    page = tab.open("/")

    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()

    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")


def test_a_phone_has_a_menu(tab):
    page = tab.open("/")
    tab.look("light", 390)

    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Inventory").click()

    expect(page.locator("h1")).to_have_text("Inventory")
