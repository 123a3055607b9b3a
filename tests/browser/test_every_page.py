"""One page of each route, light and dark, narrow and wide: no axe violation, overflow or console error."""

from tests.pages.crawl import crawl, route_of
from tests.pages.story import add_paperwork, live_cluster, tell_story

# As long as Kubernetes allows, with nowhere to break.
LONG = "x" * 240
START = ("/", "/search/?q=o")


def assert_flawless(tab, pages, **options):
    problems = {}
    for url, response in pages.items():
        if "attachment" not in response.get("Content-Disposition", ""):
            tab.open(url)
            problems[url] = tab.problems(**options)
    assert {url: found for url, found in problems.items() if found} == {}


def walk(tab, client, start=START):
    pages = crawl(client, start, kind=route_of)
    assert_flawless(tab, pages)
    return pages


def test_with_no_data(tab, admin_client):
    assert len(walk(tab, admin_client)) > 10


def test_with_long_names(tab, admin_client, slow_polls):
    add_paperwork(tell_story(live_cluster(LONG[:100]), suffix=LONG), LONG[:100])
    assert len(walk(tab, admin_client)) > 30


def test_with_5000_nodes(tab, admin_client, slow_polls):
    add_paperwork(tell_story(live_cluster("large"), size=5000, pools=5))
    pages = crawl(admin_client, START, kind=route_of)
    assert len(pages) > 30
    assert [url for url, response in pages.items() if len(response.content) > 200_000] == []

    # Size changes only the pages that list or draw nodes, and those are the largest.
    largest = sorted(pages, key=lambda url: len(pages[url].content))[-8:]
    assert_flawless(tab, {url: pages[url] for url in largest}, accessibility=False)
