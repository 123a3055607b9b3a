import csv

import pytest
from django.utils import timezone

from clusters.recording.recorder import record
from tests.builders import node, observe
from tests.pages.crawl import links_of, text_of

KERNEL = "6.8.0-1034-azure"


def exported(client, **query):
    return list(csv.DictReader(client.get("/nodes/export/", query).text.splitlines()))


@pytest.mark.parametrize(
    ("query", "number"),
    [
        ({}, 31),
        ({"q": KERNEL}, 5),
        ({"kernel_version": KERNEL, "pool": "batch"}, 2),
        ({"operating_system": "windows"}, 2),
        ({"status": "not_ready"}, 1),
    ],
)
def test_the_list_and_its_export_hold_the_same_nodes(viewer_client, incidents, dead_node, query, number):
    names = [each.name for each, _ in viewer_client.get("/nodes/", query).context["rows"]]

    assert len(names) == number
    assert sorted(row["name"] for row in exported(viewer_client, **query)) == sorted(names)


def test_down_nodes_come_first(viewer_client, incidents, dead_node):
    first, _ = viewer_client.get("/nodes/").context["rows"][0]

    assert (first.cluster, first.name) == (dead_node, "aks-general-4")


def test_an_exported_cell_is_never_a_formula(viewer_client, cluster):
    record(cluster, observe([node("a", info={"os_image": "=1+1"})], at=timezone.now()))

    assert exported(viewer_client)[0]["os_image"] == "'=1+1"


def test_an_export_with_a_bad_filter_is_refused(viewer_client, incidents):
    assert viewer_client.get("/nodes/export/", {"status": "asleep"}).status_code == 400


def test_a_node_shows_its_system_info_taints_labels_and_agents(viewer_client, incidents):
    gpu = incidents.nodes.get(name="aks-gpu-0")

    text = text_of(viewer_client.get(f"/nodes/{gpu.pk}/"))

    assert all(value in text for value in gpu.node_info.values())
    assert all(each.name in text for each in incidents.daemonsets.all())
    assert "log-shipper agents uncovered" in text
    assert "Taints sku=gpu:NoSchedule" in text
    assert "accelerator=nvidia" in text


def test_a_node_that_left_keeps_its_page(viewer_client, story):
    gone = story.nodes.exclude(removed_at=None).first()

    assert "Left the cluster 40 min ago" in text_of(viewer_client.get(f"/nodes/{gone.pk}/"))


@pytest.mark.parametrize("query", [{}, {"pool": "general"}])
def test_each_inventory_bar_leads_to_its_nodes(viewer_client, incidents, story, query):
    response = viewer_client.get("/inventory/", query)
    bars = [number for spread in response.context["spreads"] for _, number in spread.bars]
    links = [link for link in links_of(response) if link.startswith("/nodes/?") and "finding" not in link]

    assert len(bars) > 8
    assert [viewer_client.get(link).context["page"].paginator.count for link in links] == bars
