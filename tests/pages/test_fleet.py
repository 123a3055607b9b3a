from datetime import timedelta

import pytest
from django.utils import timezone

from clusters.models import Cluster
from clusters.recording.recorder import record, record_failure
from tests.builders import daemonset, node, nodes, observe, waiting
from tests.pages.crawl import crawl, text_of
from tests.pages.story import live_cluster


@pytest.fixture
def healthy(db):
    cluster = live_cluster("a-healthy-one")
    record(cluster, observe(nodes(3), [daemonset()], at=timezone.now()))
    return cluster


def test_an_empty_fleet_says_what_to_do_next(admin_client, viewer_client):
    assert "Upload a dump" in text_of(admin_client.get("/"))
    assert "Ask an admin to connect a cluster" in text_of(viewer_client.get("/"))


def test_it_leads_with_findings_then_lists_the_worst_cluster_first(
    viewer_client, healthy, incidents, dead_node
):
    response = viewer_client.get("/")

    assert [line.cluster for line in response.context["page"]] == [incidents, dead_node, healthy]
    text = text_of(response)
    assert "6 of 14 DaemonSets are stalled, degraded or unknown" in text
    assert (
        text.index("critical DaemonSet degraded") < text.index("Rollout stalled") < text.index("Clusters 3")
    )


def test_a_healthy_fleet_says_so(viewer_client, healthy):
    assert "Nothing needs attention" in text_of(viewer_client.get("/"))


def test_a_cluster_that_was_never_read_is_not_called_fine(viewer_client, cluster):
    text = text_of(viewer_client.get("/"))

    assert "The health of 1 cluster is unknown" in text
    assert "Nothing needs attention" not in text


def test_after_a_failed_poll_no_page_is_green(viewer_client, healthy):
    record_failure(healthy, timezone.now(), "tls", "The certificate has expired.")

    for url, response in crawl(viewer_client).items():
        if "/compare/" in url:
            continue  # It shows past moments, when the cluster was healthy.
        assert "tag is-healthy" not in response.text, url
        if "is-ready" in response.text:
            assert 'class="stale"' in response.text, url
    text = text_of(viewer_client.get(f"/daemonsets/{healthy.daemonsets.get().pk}/"))
    assert "Unknown: The certificate has expired. Last known to be healthy." in text


def test_every_page_says_when_polling_has_stopped(admin_client, healthy):
    assert "Polling has stopped" not in text_of(admin_client.get("/"))
    long_ago = timezone.now() - timedelta(hours=1)
    Cluster.objects.update(next_poll_at=long_ago, attempted_at=long_ago, recorded_at=long_ago)

    pages = crawl(admin_client)

    assert "Cluster unreachable" in text_of(pages["/"])
    framed = {url: page.text for url, page in pages.items() if 'class="rail"' in page.text}
    assert len(framed) > 15
    assert [url for url, html in framed.items() if "Polling has stopped" not in html] == []


def test_text_from_a_cluster_stays_text(viewer_client, db):
    markup = '"><b id=injected>`<i id=injected>`'
    cluster, agent = live_cluster(markup), daemonset(markup)
    broken = node(markup, labels={markup: markup}, info={"kernel_version": markup})
    pods = [waiting(agent, broken, "ImagePullBackOff", markup)]
    record(cluster, observe([broken], [agent], pods, at=timezone.now()))

    pages = crawl(viewer_client, ["/", "/search/?q=injected"])

    assert "id=injected&gt;" in pages["/"].text
    assert [url for url, page in pages.items() if "id=injected>" in page.text] == []


@pytest.mark.parametrize(
    ("back", "followed"), [("/nodes/?q=a", True), ("//example.com/", False), ("", False)]
)
def test_poll_now_makes_the_cluster_due_and_goes_back(operator_client, healthy, back, followed):
    Cluster.objects.update(next_poll_at=timezone.now() + timedelta(seconds=25))

    response = operator_client.post(f"/clusters/{healthy.pk}/poll/", {"next": back})

    assert response.url == (back if followed else f"/clusters/{healthy.pk}/")
    assert "Poll queued" in text_of(operator_client.get(f"/clusters/{healthy.pk}/"))


def test_a_dump_cannot_be_polled(operator_client, dead_node):
    text = text_of(operator_client.post(f"/clusters/{dead_node.pk}/poll/", follow=True))

    assert "cannot be polled" in text
    assert "Poll now" not in text
