import pytest
from django.apps import apps
from django.contrib import admin
from django.urls import reverse

from clusters.admin import ClusterAdmin
from clusters.models import Cluster, DaemonSetSnapshot, Node, NodeSnapshot
from clusters.secrets import seal

pytestmark = pytest.mark.django_db


def rows(admin_client, model, **query):
    page = admin_client.get(f"/admin/clusters/{model}/", query)
    assert page.status_code == 200
    return list(page.context["cl"].result_list)


def test_a_cluster_is_shown_without_its_credentials(admin_client, cluster):
    cluster.sealed_connection = seal(b"token")
    cluster.save()
    for address in ("/admin/clusters/cluster/", f"/admin/clusters/cluster/{cluster.pk}/change/"):
        page = admin_client.get(address).text
        assert cluster.name in page
        assert cluster.sealed_connection not in page


def test_saving_keeps_what_a_poll_wrote_meanwhile(admin_client, cluster, monkeypatch):
    read = ClusterAdmin.get_object

    def read_just_before_a_poll(*arguments):
        found = read(*arguments)
        Cluster.objects.update(error="The API server refused the connection.")
        return found

    monkeypatch.setattr(ClusterAdmin, "get_object", read_just_before_a_poll)
    admin_client.post(f"/admin/clusters/cluster/{cluster.pk}/change/", {"name": "new", "allow_changes": "on"})
    cluster.refresh_from_db()
    assert (cluster.name, cluster.allow_changes, bool(cluster.error)) == ("new", True, True)


def test_a_pool_label_must_be_a_key(admin_client, dead_node):
    url = reverse("admin:clusters_cluster_change", args=[dead_node.pk])
    assert "with no value" in admin_client.post(url, {"name": dead_node.name, "pool_label": "pool=a"}).text
    dead_node.refresh_from_db()
    assert dead_node.pool_label == ""


def test_a_new_pool_label_counts_at_once(admin_client, dead_node, django_capture_on_commit_callbacks):
    fields = {"name": dead_node.name, "pool_label": "kubernetes.io/hostname"}
    with django_capture_on_commit_callbacks(execute=True):
        admin_client.post(f"/admin/clusters/cluster/{dead_node.pk}/change/", fields)
    assert {node.pool == node.name for node in Node.objects.all()} == {True}


def test_deleting_a_cluster_takes_its_history_and_no_other(admin_client, dead_node, incidents):
    address = f"/admin/clusters/cluster/{incidents.pk}/delete/"
    assert "credentials and history" in admin_client.get(address).text
    assert admin_client.post(address, {"post": "yes"}).status_code == 302
    assert set(NodeSnapshot.objects.values_list("node__cluster", flat=True)) == {dead_node.pk}


def test_snapshots_can_be_searched_and_filtered(admin_client, dead_node, incidents):
    stalled = rows(admin_client, "daemonsetsnapshot", judged_health="stalled")
    assert {each.judged_health for each in stalled} == {"stalled"}
    found = rows(
        admin_client, "daemonsetsnapshot", q="runtime-sec", daemonset__cluster__id__exact=incidents.pk
    )
    assert [each.daemonset.name for each in found] == ["runtime-security"]
    assert len(rows(admin_client, "nodesnapshot", q="6.8.0-1034-azure")) == 5
    assert len(rows(admin_client, "nodesnapshot", ready__exact=0, node__cluster__id__exact=dead_node.pk)) == 1


@pytest.mark.parametrize("model", [DaemonSetSnapshot, NodeSnapshot])
def test_snapshots_are_read_only(admin_client, dead_node, model):
    base, pk = f"/admin/clusters/{model._meta.model_name}", model.objects.first().pk
    assert admin_client.get(f"{base}/{pk}/change/").status_code == 200
    for action in ("add", f"{pk}/change", f"{pk}/delete"):
        assert admin_client.post(f"{base}/{action}/", {"post": "yes"}).status_code == 403


def test_an_odd_address_is_refused_rather_than_crashing(admin_client):
    for query in ({"q": "a\0b"}, {"node__cluster__id__exact": "x"}, {"at__gte": "never"}, {"p": "-1"}):
        assert admin_client.get("/admin/clusters/nodesnapshot/", query).status_code < 500


@pytest.mark.django_db(transaction=True)
def test_every_admin_page_works_under_the_content_security_policy(tab, dead_node):
    addresses = ["/admin/", "/admin/auth/user/add/", f"/admin/clusters/cluster/{dead_node.pk}/delete/"]
    for model in filter(admin.site.is_registered, apps.get_models()):
        base = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        addresses += [base, *(f"{base}{row.pk}/change/" for row in model.objects.all()[:1])]
    for address in addresses:
        tab.open(address)
        assert tab.errors == [], address
    tab.open("/admin/clusters/cluster/").get_by_role("link", name=dead_node.name, exact=True).click()
    tab.page.get_by_label("Allow changes").check()
    tab.page.get_by_role("button", name="Save", exact=True).click()
    tab.page.get_by_text("changed successfully").wait_for()
    assert Cluster.objects.get().allow_changes
    assert tab.errors == []
