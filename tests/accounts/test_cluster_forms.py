"""Labels, choosing clusters in a large fleet, and giving a cluster new credentials."""

import json

import pytest
from django.core.management import CommandError

from clusters.errors import InputError
from clusters.models import Cluster, Requirement
from clusters.models.labels import parse_labels
from clusters.secrets import unseal
from dashboard.models import Channel, Schedule
from dashboard.roles import Role
from tests.configuration.fixtures import kubeconfig_text
from tests.security.two_teams import labelled_cluster, limited_user

pytestmark = pytest.mark.django_db

FORMS = [
    (
        "/channels/new/",
        Channel,
        {
            "kind": "email",
            "recipients": "a@x.org",
            "min_severity": "info",
            "hold_minutes": 1,
            "recovery_minutes": 1,
        },
    ),
    (
        "/schedules/new/",
        Schedule,
        {"frequency": "daily", "weekday": 1, "time_of_day": "08:00", "time_zone": "UTC"},
    ),
    ("/required/new/", Requirement, {"daemonsets": "a/b"}),
]


@pytest.mark.parametrize("text", ["env", "env = prod", "a=1,a=2", "a=b!", "-a=b", "env: prod"])
def test_text_that_is_not_labels_is_refused(text):
    with pytest.raises(InputError):
        parse_labels(text)


@pytest.mark.parametrize(("address", "model", "fields"), FORMS)
def test_a_selector_covers_a_cluster_as_soon_as_it_is_labelled(admin_client, cluster, address, model, fields):
    fields = fields | {"name": "Prod", "cluster_selector": "env=prod"}
    assert admin_client.post(address, fields | {"all_clusters": "on"}).status_code == 200
    assert admin_client.post(address, fields).status_code == 302
    assert not model.objects.get().chosen_clusters().exists()
    admin_client.post(f"/clusters/{cluster.pk}/settings/", {"labels": "env=prod  example.com/team=web,"})
    assert list(model.objects.get().chosen_clusters()) == [cluster]


def test_a_thousand_clusters_can_be_ticked(admin_client):
    Cluster.objects.bulk_create(Cluster(name=f"c{number}", source="dump") for number in range(1100))
    ticked = list(Cluster.objects.values_list("pk", flat=True))
    for address, model, fields in FORMS:
        assert admin_client.post(address, fields | {"name": "Many", "clusters": ticked}).status_code == 302
        assert model.objects.get().clusters.count() == 1100
    assert admin_client.get(f"/channels/{Channel.objects.get().pk}/").text.count('" checked> c') == 1100
    chosen = {"action": "delete_selected", "_selected_action": ticked}
    assert admin_client.post("/admin/clusters/cluster/", chosen).status_code == 200


def test_lists_take_a_selector(viewer_client, api):
    labelled_cluster("first", "web"), labelled_cluster("second", "data")
    page = viewer_client.get("/", {"selector": "team!=data"}).text
    assert ">first<" in page and ">second<" not in page
    assert "is not a label selector" in viewer_client.get("/findings/", {"selector": "a b"}).text
    assert [each["labels"] for each in api.items("/clusters", selector="team=data")] == [{"team": "data"}]
    api.get("/nodes", 422, selector="a b")


def test_a_command_takes_a_selector_and_refuses_one_that_matches_nothing(config, incidents, dead_node):
    config.run("label", "dead-node", "env=prod")
    report = json.loads(config.run("report", "--selector", "env=prod", "--format", "json"))
    assert [each["name"] for each in report["clusters"]] == ["dead-node"]
    for command in ("report", "poll"):
        with pytest.raises(CommandError, match="No cluster's labels match"):
            config.run(command, "--selector", "env=prd")
    with pytest.raises(CommandError, match="each is pushed, or a dump"):
        config.run("poll", "--selector", "env=prod")


def test_an_admin_by_grant_sets_the_approval_rule_but_not_the_labels(client):
    cluster = labelled_cluster("prod", "web")
    client.force_login(limited_user("ana", (Role.ADMIN, "team=web")))
    client.post(f"/clusters/{cluster.pk}/settings/", {"labels": "team=data", "require_approval": "on"})
    assert Cluster.objects.filter(require_approval=True, labels={"team": "web"}).exists()


def give(client, address, text, **choice):
    page = client.post(address, {"text": text}, follow=True)
    names = {f"{number}-name": form["name"].value() for number, form in enumerate(page.context["forms"])}
    return client.post(page.request["PATH_INFO"], {"0-chosen": "on", "action": "force", **names, **choice})


def test_new_credentials_go_to_their_cluster_whatever_the_context_is_called(admin_client):
    give(admin_client, "/connect/", kubeconfig_text("prod"))
    cluster = Cluster.objects.get()
    address = f"/connect/?cluster={cluster.pk}"
    assert f'href="{address}">Give new' in admin_client.get(f"/clusters/{cluster.pk}/settings/").text
    assert "New credentials for prod" in admin_client.get(address).text

    for start, token in ((address, "second"), ("/connect/", "third")):
        give(admin_client, start, kubeconfig_text("another-name", token=token))
        assert token.encode() in unseal(Cluster.objects.get().sealed_connection)

    elsewhere = kubeconfig_text("moved", server="https://127.0.0.1:2")
    assert "already the name of the cluster at" in give(admin_client, address, elsewhere).text
    give(admin_client, address, elsewhere, **{"0-replace": "on", "0-name": "ignored"})
    assert list(Cluster.objects.values_list("pk", "server")) == [(cluster.pk, "https://127.0.0.1:2")]
