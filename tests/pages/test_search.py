import pytest


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("INCID", ("Cluster", "incidents", "")),
        ("restricted/host", ("DaemonSet", "host-audit", "restricted · incidents")),
        ("log-shipper dead", ("DaemonSet", "log-shipper", "default · dead-node")),
        ("gpu", ("Pool", "gpu", "incidents")),
        ("tiny-0", ("Node", "aks-tiny-0", "incidents")),
    ],
)
def test_the_closest_name_comes_first_and_enter_jumps_to_it(viewer_client, incidents, dead_node, text, first):
    hit = viewer_client.get("/search/", {"q": text}).context["hits"][0]

    assert (hit.kind, hit.name, hit.place) == first
    assert viewer_client.get("/search/", {"q": text, "jump": 1}).url == hit.url
    assert viewer_client.get(hit.url).status_code == 200


@pytest.mark.parametrize("text", ["", "_", "%", "\0", "nothing-like-it"])
def test_other_text_finds_nothing(viewer_client, incidents, text):
    assert viewer_client.get("/search/", {"q": text, "jump": 1}).context["hits"] == []
