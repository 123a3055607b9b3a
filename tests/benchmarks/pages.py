"""Every page that links lead to, on a large cluster with a month of history."""

import html
import os
import re
import statistics
import time
from collections import defaultdict, deque
from contextlib import closing
from datetime import timedelta
from tempfile import TemporaryDirectory
from urllib.parse import parse_qs, urljoin, urlsplit

import requests
from django.contrib.auth import get_user_model
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import Resolver404, resolve
from django.utils import timezone

from tests.benchmarks import month
from tests.processes.server import Server

REQUESTS = 20
SHOWN = 15
LARGE_POOL = "/clusters/1/pools/pool1/"
SNAPSHOTS_APART = timedelta(minutes=2)


def large_cluster(folder, size):
    """Kept in the folder, since recording it takes minutes."""
    done = folder.with_suffix(".filled")
    month.use_data_folder(folder if done.exists() else month.emptied(folder))
    from clusters.models import Cluster

    if not done.exists():
        print(f"Recording a month of {size:,} nodes...", flush=True)
        pad_snapshots(month.live_a_month(size, replaced_at_once=size // 40, rolled_at_once=size // 10))
        get_user_model().objects.create_superuser("admin")
        done.touch()
    Cluster.objects.update(recorded_at=timezone.now(), next_poll_at=timezone.now() + timedelta(days=1))
    return Cluster.objects.get()


def pad_snapshots(cluster):
    """Nodes were replaced in batches, to save time. One by one, they would have left this many snapshots."""
    for daemonset in cluster.daemonsets.all():
        snapshots = list(daemonset.snapshots.order_by("at").values())
        model, copies = daemonset.snapshots.model, []
        for snapshot, following in zip(snapshots, [*snapshots[1:], snapshots[-1]], strict=True):
            for step in range(max((following["at"] - snapshot["at"]) // SNAPSHOTS_APART, 1)):
                copies.append(model(**snapshot | {"id": None, "at": snapshot["at"] + step * SNAPSHOTS_APART}))
        daemonset.snapshots.all().delete()
        model.objects.bulk_create(copies)


def kind_of(url):
    """Pages of one kind differ only in which object they show. Each sorting is one kind."""
    parts = urlsplit(url)
    query = parse_qs(parts.query)
    return resolve(parts.path).view_name, *query.get("sort", sorted(query)), *query.get("period", ())


def crawl(client):
    seen, queue = set(), deque([LARGE_POOL, "/"])
    while queue:
        url = queue.popleft()
        try:
            kind = kind_of(url)
        except Resolver404:
            continue
        if kind in seen:
            continue
        seen.add(kind)
        response = client.get(url)
        assert response.status_code < 500, url
        if response.status_code == 200 and response["Content-Type"].startswith("text/html"):
            yield url
            links = (
                html.unescape(link) for link in re.findall(r'(?:href|hx-get)="([/?][^"#]*)', response.text)
            )
            queue.extend(urljoin(url, link) for link in links)


def timed(action):
    """The 95th percentile, in milliseconds."""
    times = []
    for _ in range(REQUESTS):
        started = time.perf_counter()
        action()
        times.append((time.perf_counter() - started) * 1000)
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def measure(client, browser, site, url):
    """Queries are counted in this process, and time is taken from the real server."""
    with CaptureQueriesContext(connection) as queries:
        size = len(client.get(url).content)
    query_count = len(queries)

    def load():
        assert browser.get(site + url, allow_redirects=False).status_code == 200, url

    return timed(load), size / 1000, query_count, url


def measure_preview(browser, site, cluster):
    """The request that a keystroke in the pool editor makes."""
    url = f"{site}{LARGE_POOL}edit/"
    form = defaultdict(list)
    for name, value in re.findall(r'<input[^>]* name="([^"]+)"[^>]* value="([^"]*)"', browser.get(url).text):
        form[name].append(html.unescape(value))
    form["node_taints-paste"] = ["team=web:NoExecute"]

    def preview():
        assert "Stops now" in browser.post(url, form, headers={"HX-Request": "true"}).text

    size = cluster.nodes.filter(pool="pool1", removed_at=None).count()
    print(f"  Preview of a pool of {size:,} nodes: {timed(preview):.0f} ms", flush=True)


def main(options):
    cluster = large_cluster(options.folder / f"pages-{options.nodes}", options.nodes)
    client = Client(SERVER_NAME="localhost")
    client.force_login(get_user_model().objects.get())
    urls = list(crawl(client))
    settings = {name: os.environ[name] for name in ("EVERYNODE_DATA_DIR", "EVERYNODE_POLL_SECONDS")}
    with TemporaryDirectory() as folder, closing(Server(folder, **settings)) as server:
        server.start("web")
        browser = requests.Session()
        browser.cookies.set("sessionid", client.session.session_key)
        results = sorted((measure(client, browser, server.url, url) for url in urls), reverse=True)
        describe(results, cluster)
        measure_preview(browser, server.url, cluster)


def describe(results, cluster):
    print(f"\n{len(results)} kinds of page at {cluster.node_count:,} nodes, p95 of {REQUESTS} requests")
    for milliseconds, kilobytes, queries, url in results[:SHOWN]:
        print(f"  {milliseconds:5.0f} ms {kilobytes:5.0f} kB {queries:3} queries  {url}")
    _, kilobytes, _, url = max(results, key=lambda result: result[1])
    median = statistics.median(result[0] for result in results)
    print(f"  Median: {median:.0f} ms. Largest: {kilobytes:.0f} kB, {url}", flush=True)
