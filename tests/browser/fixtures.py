import shutil

import pytest
from django.conf import settings
from playwright.sync_api import sync_playwright

from tests.browser.tab import Tab
from tests.tools import program

QUIET_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def chromium():
    """Per module, because Playwright keeps an event loop running in this thread, which Django objects to."""
    # The headless shell is the same engine without the browser's own windows, and needs less processor time.
    path = shutil.which("chromium-headless-shell") or program(
        "chromium", "install Chromium and put it on PATH"
    )
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        browser = playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium, live_server, admin_client):
    """A browser tab, logged in as an admin."""
    with Tab(chromium, live_server.url) as opened:
        name = settings.SESSION_COOKIE_NAME
        cookie = {"name": name, "value": admin_client.cookies[name].value, "url": live_server.url}
        opened.page.context.add_cookies([cookie])
        yield opened
