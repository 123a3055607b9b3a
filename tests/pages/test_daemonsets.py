import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from clusters.kube.observation import DaemonSetStatus, Toleration
from clusters.pools.tolerations import describe_toleration
from clusters.recording.recorder import record
from dashboard.displays.node_map import CELLS_SHOWN, cells_per_pool
from tests.builders import daemonset, observe
from tests.pages.crawl import links_of, text_of


def listed(client, **query):
    return [each.name for each in client.get("/daemonsets/", query).context["page"]]


def detail(client, cluster, name, **query):
    return client.get(f"/daemonsets/{cluster.daemonsets.get(name=name).pk}/", query)


def test_the_list_is_worst_first_and_can_be_sorted(viewer_client, incidents):
    names = listed(viewer_client)

    assert (names[0], names[-1]) == ("dns-cache", "net-proxy")
    assert listed(viewer_client, sort="-name") == sorted(names, reverse=True)
    assert listed(viewer_client, sort="coverage")[:2] == ["host-audit", "sandbox-probe"]
    assert listed(viewer_client, sort="definition") == names


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({"q": "agents/log"}, ["log-shipper"]),
        ({"q": ":typo"}, ["dns-cache"]),
        ({"q": "%"}, []),
        ({"health": "waiting"}, ["storage-driver"]),
        ({"namespace": "restricted"}, ["host-audit"]),
        ({"health": "healthy", "coverage": "incomplete"}, ["log-shipper"]),
    ],
)
def test_the_list_can_be_filtered(viewer_client, incidents, query, names):
    assert listed(viewer_client, **query) == names


@pytest.mark.parametrize("query", [{"health": "fine"}, {"cluster": "9" * 30}, {"q": "\0"}, {"q": "a" * 301}])
def test_a_filter_that_cannot_be_read_is_named_and_matches_nothing(viewer_client, incidents, query):
    response = viewer_client.get("/daemonsets/", query)

    assert 'class="notice is-bad" role="alert"><b>' in response.text
    assert not response.context["page"]


def test_a_stall_names_its_node_and_shows_every_status_field(viewer_client, dead_node):
    text = text_of(detail(viewer_client, dead_node, "log-shipper"))

    assert "Stalled: aks-general-4 is down and holds the whole budget" in text
    assert "Blocked by aks-general-4" in text
    assert "4 of 4 1 down" in text
    assert all(field in text for field in DaemonSetStatus.__struct_encode_fields__)


def test_stale_counters_are_pointed_out(viewer_client, incidents):
    assert "18 desired where there are 17" in text_of(detail(viewer_client, incidents, "log-shipper"))


def test_a_suspect_links_to_its_nodes(viewer_client, incidents):
    response = detail(viewer_client, incidents, "runtime-security")

    assert "Fails on 5 of 5 nodes with kernel 6.8.0-1034-azure, and on 0 of 19 others." in text_of(response)
    [link] = [link for link in links_of(response) if "kernel_version" in link]
    assert [state.state for _, state in viewer_client.get(link).context["rows"]] == ["failing"] * 5


def test_it_shows_what_changed_just_before(viewer_client, story):
    text = text_of(detail(viewer_client, story, "sensor"))

    assert "Degraded 20 min:" in text
    assert "node-0 Changed kernel from 5.15.0 to 6.8.0." in text.partition("What changed just before")[2]


def test_the_map_explains_the_worst_node_until_another_is_picked(viewer_client, incidents):
    gpu = incidents.nodes.get(name="aks-gpu-0")

    assert detail(viewer_client, incidents, "log-shipper").context["picked"].node.name == "aks-edge-2"
    assert "aks-gpu-0 uncovered" in text_of(detail(viewer_client, incidents, "log-shipper", node=gpu.pk))


@pytest.mark.parametrize("name", ["logs", "sensor"])
def test_each_number_leads_to_that_many_nodes(viewer_client, story, name):
    agent = story.daemonsets.get(name=name)
    groups = ("covered", "eligible", "desired", "available", "updated")

    for state, number in {**agent.state_counts, **{each: getattr(agent, each) for each in groups}}.items():
        response = viewer_client.get("/nodes/", {"daemonset": agent.pk, "state": state})
        assert response.context["page"].paginator.count == number, state


def test_a_removed_daemonset_shows_no_health(viewer_client, story):
    record(story, observe(at=timezone.now()))

    text = text_of(detail(viewer_client, story, "agent-0"))

    assert "no longer in the cluster" in text
    assert "Healthy" not in text
    assert listed(viewer_client) == []


def test_a_daemonset_judged_from_counters_says_so(viewer_client, cluster):
    record(cluster, observe([], [daemonset()], at=timezone.now(), missing=("nodes", "pods")))

    assert "Judged from the counters alone" in text_of(detail(viewer_client, cluster, "agent"))


@given(st.lists(st.integers(1, 2000), min_size=1, max_size=24))
def test_the_map_draws_from_every_pool_and_within_its_limit(sizes):
    share = cells_per_pool(sizes)
    drawn = sum(min(size, share) for size in sizes)

    assert share >= 1
    assert min(sum(sizes), CELLS_SHOWN - len(sizes)) <= drawn <= CELLS_SHOWN


@pytest.mark.parametrize(
    ("toleration", "text"),
    [
        (Toleration(operator="Exists"), "every taint"),
        (Toleration(operator="Exists", effect="NoSchedule"), "every NoSchedule taint"),
        (Toleration("", "Exists", "", "NoExecute", 30), "every NoExecute taint for 30 s"),
        (Toleration("sku", "Equal", "", "NoSchedule"), "sku=:NoSchedule"),
        (Toleration("sku", "Equal", "gpu", "NoSchedule"), "sku=gpu:NoSchedule"),
        (Toleration("sku", "Exists", "", "NoExecute", 30), "sku:NoExecute for 30 s"),
    ],
)
def test_tolerations_are_put_in_words(toleration, text):
    assert describe_toleration(toleration) == text
