"""A Chromium tab that notices what is wrong with the pages it opens."""

from itertools import product
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

THEMES = ("light", "dark")
WIDTHS = (390, 1440)
PATIENCE_MS = 60_000
_AXE = Axe().axe_script
_AUDIT = Path(__file__).with_name("audit.js").read_text()
_legible_colourings = set()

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

    def problems(self, accessibility=True):
        """Of the open page: overflow, console errors and axe violations, narrow and wide, dark and light."""
        if accessibility and not self.page.evaluate("'audit' in window"):
            self.page.evaluate(f"{_AXE};\n{_AUDIT}; null")
        found = []
        for name, width in zip(("narrow", "wide"), WIDTHS, strict=True):
            self.page.set_viewport_size({"width": width, "height": 900})
            if self.page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                found.append(f"{name}: the page scrolls sideways")
            if accessibility:
                found += self._narrow_violations() if name == "narrow" else self._wide_violations()
        found += self.errors
        self.errors.clear()
        return found

    def _narrow_violations(self):
        return self.page.evaluate("audit.narrow()")

    def _wide_violations(self):
        result = self.page.evaluate("audit.wide", list(_legible_colourings))
        _legible_colourings.update(result["passed"])
        return result["found"]

    def screenshots(self, stem):
        """Saves STEM-light-390.png and so on."""
        Path(stem).parent.mkdir(parents=True, exist_ok=True)
        for theme, width in product(THEMES, WIDTHS):
            self.look(theme, width)
            self.page.screenshot(path=f"{stem}-{theme}-{width}.png", full_page=True)
