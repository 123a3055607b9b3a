from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.models import Cluster
from tests.pages.crawl import crawl, kind_of
from tests.pages.story import add_paperwork, live_cluster, tell_story

MOST_QUERIES = 30


def query_counts(client):
    counts = {}
    for url in crawl(client):
        with CaptureQueriesContext(connection) as queries:
            client.get(url)
        counts[kind_of(url)] = len(queries)
    return counts


def test_no_page_makes_more_queries_as_the_fleet_grows(admin_client, story):
    add_paperwork(story)
    # Incidents and bad pairs take a query of their own, and need more than one cluster.
    for name in ("one", "two"):
        tell_story(live_cluster(name))
    small = query_counts(admin_client)
    Cluster.objects.all().delete()
    for name in ("first", "second", "third", "fourth"):
        add_paperwork(tell_story(live_cluster(name), size=120, pools=12, bystanders=6), name)

    large = query_counts(admin_client)

    assert len(small.keys() & large.keys()) > 40
    assert {kind: (few, large[kind]) for kind, few in small.items() if large.get(kind, 0) > few} == {}
    assert max(large.values()) <= MOST_QUERIES
