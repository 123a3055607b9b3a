import pytest

from clusters.models import Finding, Requirement, Waiver
from dashboard.displays.matrix import image_version
from tests.pages.crawl import text_of

LOGS = {
    "name": "Logs",
    "daemonsets": "agents/log-shipper",
    "node_selector": "kubernetes.io/os=linux",
    "all_clusters": "on",
}


def cells(client, **query):
    rows = client.get("/coverage/", query).context["rows"]
    return {(str(row.place), cell.daemonset.name): cell[2:] for row in rows for cell in row.cells if cell}


def gaps():
    missing = Finding.objects.open().filter(code="required-agent-missing")
    return dict(missing.values_list("cluster__name", "node_count"))


def test_a_cluster_shows_agents_against_pools_with_the_version_that_runs(viewer_client, incidents):
    matrix = cells(viewer_client, cluster=incidents.pk)

    assert matrix["gpu", "log-shipper"] == ("uncovered", 0, 3, 0, [])
    assert matrix["win", "net-proxy"][0] == "excluded"
    # The template has moved on to :typo, which runs nowhere.
    assert matrix["general", "dns-cache"] == ("outdated", 8, 8, 0, [":1"])


def test_the_fleet_shows_agents_against_clusters(viewer_client, story, dead_node):
    matrix = cells(viewer_client)

    assert matrix["story", "logs"] == ("uncovered", 21, 23, 1, [":1", ":2"])
    assert matrix["dead-node", "net-proxy"][:4] == ("ready", 4, 4, 1)
    assert ("dead-node", "logs") not in matrix


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("registry.example:5000/agent", ":latest"),
        ("registry.example:5000/agent:1.2", ":1.2"),
        ("agent:1.2@sha256:0123456789abcdef", ":1.2"),
        ("agent@sha256:0123456789abcdef", "@0123456789ab"),
    ],
)
def test_image_versions(image, version):
    assert image_version(image) == version


def test_requiring_an_agent_makes_its_gaps_critical_at_once(operator_client, incidents, dead_node):
    text = text_of(operator_client.post("/required/new/", LOGS, follow=True))

    assert gaps() == {"incidents": 6, "dead-node": 5}
    assert "Logs not met" in text
    assert "This cluster has no agents/log-shipper" in text


def test_editing_or_deleting_a_requirement_resolves_its_findings(operator_client, incidents, dead_node):
    operator_client.post("/required/new/", LOGS)
    pk = Requirement.objects.get().pk

    operator_client.post(f"/required/{pk}/", LOGS | {"all_clusters": "", "clusters": [incidents.pk]})
    assert gaps() == {"incidents": 6}
    operator_client.post(f"/required/{pk}/delete/")
    assert gaps() == {}


def test_a_waiver_excuses_the_nodes_that_it_selects(operator_client, incidents):
    operator_client.post("/required/new/", LOGS)
    waiver = {"cluster": incidents.pk, "owner": "ML", "reason": "Ships its own logs", "expires_at": 24}

    response = operator_client.post(
        f"/required/{Requirement.objects.get().pk}/waive/",
        waiver | {"node_selector": "accelerator=nvidia"},
        follow=True,
    )

    assert gaps() == {"incidents": 3}
    assert "ML Ships its own logs in 23 h" in text_of(response)
    operator_client.post(f"/waivers/{Waiver.objects.get().pk}/delete/")
    assert gaps() == {"incidents": 6}


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"daemonsets": "log-shipper"}, "is not a DaemonSet's namespace/name"),
        ({"node_selector": "a in b"}, "is not a label selector"),
        ({"all_clusters": ""}, "Either tick"),
    ],
)
def test_a_bad_requirement_is_refused_and_keeps_what_was_typed(operator_client, wrong, message):
    response = operator_client.post("/required/new/", LOGS | wrong)

    assert message in text_of(response)
    assert 'value="Logs"' in response.text
    assert not Requirement.objects.exists()


def test_a_requirement_is_not_met_by_a_cluster_that_is_unknown(operator_client, cluster):
    assert "Logs unknown" in text_of(operator_client.post("/required/new/", LOGS, follow=True))
