"""The check that every page gets can fail."""

from tests.browser.tab import Tab

FLAWED = """
<html lang="en"><title>Flawed</title>
<style>[data-bs-theme=dark] .dim { color: #eee }</style>
<main>
  <h1>Flawed</h1>
  <p>Legible</p>
  <p class="dim">Illegible only in the dark</p>
  <input>
  <div style="overflow: auto"><p style="padding-left: 600px">Beyond a keyboard, on a phone</p></div>
  <p style="width: 600px">Too wide for a phone</p>
</main>
"""


def test_it_finds_each_kind_of_flaw_every_time(chromium):
    with Tab(chromium, None) as tab:
        tab.page.set_content(FLAWED)
        for _ in range(2):
            assert [problem.partition(" at ")[0] for problem in tab.problems()] == [
                "narrow: the page scrolls sideways",
                "narrow: scrollable-region-focusable",
                "wide: label",
                "dark: color-contrast",
            ]
