"""Reads pages as a visitor would, and finds them by following links."""

import re
from collections import deque
from functools import cache
from html import unescape
from urllib.parse import parse_qs, urljoin, urlsplit

from django.urls import resolve
from django.utils.html import strip_tags


def text_of(response):
    """The words of the page itself, without the navigation."""
    assert response.status_code == 200
    main = re.search(r"<main.*</main>", response.text, re.S)[0]
    return " ".join(unescape(strip_tags(re.sub(r"<(?=div|td|th|dd|dt|small|b>)", " <", main))).split())


def links_of(response):
    here = response.wsgi_request.get_full_path()
    hrefs = map(unescape, re.findall(r'<a [^>]*href="([^"#]+)', response.text))
    return [urljoin(here, href) for href in hrefs if not urlsplit(href).scheme]


def route_of(url):
    return _route_at(urlsplit(url).path)


@cache
def _route_at(path):
    return resolve(path).view_name


@cache
def kind_of(url):
    """Pages of one route, with the same parameters, count as one."""
    return route_of(url), *sorted(parse_qs(urlsplit(url).query))


def crawl(client, start=("/",), kind=kind_of, skip=("admin:",)):
    """The response of the first page of each kind that links lead to, by URL."""
    waiting, seen, pages = deque(start), set(), {}
    while waiting:
        url = waiting.popleft()
        if kind(url) in seen or route_of(url).startswith(skip):
            continue
        seen.add(kind(url))
        response = client.get(url, follow=True)
        assert response.status_code == 200, url
        if response["Content-Type"].startswith("text/html"):
            pages[url] = response
            waiting += links_of(response)
    return pages
