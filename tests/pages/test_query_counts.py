from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.models import Cluster
from tests.pages.crawl import crawl, kind_of
from tests.pages.story import add_paperwork, live_cluster, tell_story

MOST_QUERIES = 30


class CountingClient:
    def __init__(self, client):
        self.client, self.counts = client, {}

    def get(self, url, follow):
        """Counts the first request alone, where it redirects."""
        with CaptureQueriesContext(connection) as queries:
            response = self.client.get(url)
        # A process reads each sample of labels only once.
        self.counts[url] = sum('FROM "clusters_labelsample"' not in query["sql"] for query in queries)
        return self.client.get(url, follow=follow) if response.has_header("Location") else response


def query_counts(client):
    counting = CountingClient(client)
    return {kind_of(url): counting.counts[url] for url in crawl(counting)}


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
