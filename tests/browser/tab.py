"""A Chromium tab that notices what is wrong with the pages it opens."""

from itertools import product
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

THEMES = ("light", "dark")
WIDTHS = (390, 1440)
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


class Tab:
    def __init__(self, browser, base_url, **options):
        context = browser.new_context(base_url=base_url, viewport={"width": 1440, "height": 900}, **options)
        context.set_default_timeout(PATIENCE_MS)
        self.page = context.new_page()
        # Chromium reports violations of the Content-Security-Policy as console errors.
        self.errors = []
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.context.close()

    def open(self, path):
        response = self.page.goto(path)
        assert response.ok, f"{path} answered {response.status}"
        return self.page

    def refresh(self):
        """One live refresh, without waiting for the timer."""
        self.page.evaluate(
            """() => new Promise((done) => {
                const poller = document.getElementById("live");
                poller.addEventListener("htmx:afterRequest", () => done(), {once: true});
                htmx.trigger(poller, "refresh");
            })"""
        )

    def look(self, theme, width):
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.emulate_media(color_scheme=theme)
        self.page.wait_for_selector(f"html[data-bs-theme={theme}]", state="attached")

    def problems(self):
        """Of the open page, in each theme and width: axe violations, overflow and console errors."""
        found = []
        for theme, width in product(THEMES, WIDTHS):
            self.look(theme, width)
            found += [f"{theme} {width}: {violation}" for violation in self._violations(theme)]
            if self.page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                found.append(f"{theme} {width}: the page scrolls sideways")
        found += self.errors
        self.errors.clear()
        return found

    def _violations(self, theme):
        # Only colours differ in the dark.
        options = {"runOnly": ["color-contrast", "link-in-text-block"]} if theme == "dark" else {}
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(Axe().axe_script)
        violations = self.page.evaluate(
            "async (options) => (await axe.run({resultTypes: ['violations'], ...options})).violations",
            options,
        )
        return [f"{violation['id']} at {violation['nodes'][0]['html'][:200]}" for violation in violations]

    def screenshots(self, stem):
        """Saves STEM-light-390.png and so on."""
        Path(stem).parent.mkdir(parents=True, exist_ok=True)
        for theme, width in product(THEMES, WIDTHS):
            self.look(theme, width)
            self.page.screenshot(path=f"{stem}-{theme}-{width}.png", full_page=True)
