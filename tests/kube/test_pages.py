"""Connecting, uploading and setting up a cluster in the browser."""

import json
import socket
from pathlib import Path

import pytest
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from playwright.sync_api import expect

from clusters.connecting import open_api
from clusters.kube import access
from clusters.models import Cluster, Node
from dashboard.forms import upload
from tests.kube.clients import connected, merged, offline_kubeconfig

DUMP = Path(__file__).parents[2] / "clusters" / "recordings" / "dead-node"


def paste(client, kubeconfig):
    return client.post(reverse("connect"), {"text": json.dumps(kubeconfig)})


def pick(client, url, action="connect", name="test", **more):
    return client.post(url, {"0-chosen": "on", "0-name": name, "action": action, **more})


def test_a_pasted_kubeconfig_is_tested_and_saved_without_showing_its_token(admin_client, reader):
    url = paste(admin_client, reader.kubeconfig()).url
    assert reader.token not in admin_client.get(url).text
    assert reader.token not in str(Session.objects.get().get_decoded())

    assert "no permission is missing" in pick(admin_client, url, "test").text
    assert not Cluster.objects.exists()

    saved = pick(admin_client, url, name="prod/eu:1@x")
    cluster = Cluster.objects.get()
    assert saved.url == reverse("cluster", args=[cluster.pk])
    assert (cluster.name, cluster.allow_changes) == ("prod/eu:1@x", False)
    assert reader.token not in cluster.sealed_connection
    with open_api(cluster) as api:
        assert api.items("/api/v1/namespaces")
    assert admin_client.get(url).url == reverse("connect")


def test_a_cluster_that_hangs_is_given_up_on_and_can_be_saved_anyway(admin_client, monkeypatch):
    monkeypatch.setattr(access, "TEST_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = paste(
            admin_client, offline_kubeconfig(server=f"https://127.0.0.1:{silent.getsockname()[1]}")
        ).url
        assert "Timed out" in pick(admin_client, url).text
    assert not Cluster.objects.exists()
    pick(admin_client, url, "force")
    assert Cluster.objects.count() == 1


@pytest.mark.parametrize(
    "options",
    [
        {"user": {"exec": {"apiVersion": "v1", "command": "touch", "args": ["PATH.ran"]}}},
        {"user": {"auth-provider": {"name": "gcp", "config": {"cmd-path": "touch", "cmd-args": "PATH.ran"}}}},
        {"user": {"tokenFile": "PATH"}},
        {"user": {"client-certificate": "PATH"}},
        {"user": {"client-key": "PATH"}},
        {"certificate-authority": "PATH"},
    ],
)
def test_an_upload_runs_no_command_and_reads_no_file(admin_client, tmp_path, options):
    (tmp_path / "private").write_text("private text")
    text = json.dumps(offline_kubeconfig(**options)).replace("PATH", str(tmp_path / "private"))

    page = admin_client.post(reverse("connect"), {"file": SimpleUploadedFile("config", text.encode())}).text

    errors = page.partition('class="notice is-bad" role="alert">')[2].partition("</div>")[0]
    assert "may not" in errors
    assert "everynode import_kubeconfig" in errors or "--flatten" in errors
    assert [path.name for path in tmp_path.iterdir()] == ["private"]


def test_a_refused_paste_is_not_shown_again(admin_client):
    page = admin_client.post(reverse("connect"), {"text": json.dumps(offline_kubeconfig())[:-3]}).text
    assert "The pasted text is cut off" in page
    assert "secret-token" not in page


def test_a_known_name_with_another_server_needs_replacing_which_makes_it_read_only(admin_client):
    connected(offline_kubeconfig())
    Cluster.objects.update(allow_changes=True)
    url = paste(admin_client, offline_kubeconfig(server="https://127.0.0.1:2")).url

    assert "Replace that cluster" in pick(admin_client, url, "force").text
    assert Cluster.objects.get().server == "https://127.0.0.1:1"

    pick(admin_client, url, "force", **{"0-replace": "on"})
    assert Cluster.objects.values_list("server", "allow_changes").get() == ("https://127.0.0.1:2", False)


def test_each_chosen_context_needs_a_name_of_its_own(admin_client):
    url = paste(admin_client, merged(offline_kubeconfig("a"), offline_kubeconfig("b"))).url
    assert "Tick at least one" in admin_client.post(url, {"action": "force"}).text
    second = {"1-chosen": "on", "1-name": "b"}
    assert "a name of its own" in pick(admin_client, url, "force", "b", **second).text
    assert "printable characters" in pick(admin_client, url, "force", "", **second).text
    pick(admin_client, url, "force", "a", **second)
    assert [cluster.name for cluster in Cluster.objects.all()] == ["a", "b"]


def test_a_bad_or_large_dump_is_refused_by_name(admin_client, monkeypatch):
    def send(content):
        form = {"name": "lab", "dump": SimpleUploadedFile("lab.json", content)}
        return admin_client.post(reverse("upload_dump"), form).text

    whole = (DUMP / "cluster.json").read_bytes()
    assert "lab.json is cut off" in send(whole[:5000])
    assert "lab.json is empty" in send(b"")
    monkeypatch.setattr(upload, "UPLOAD_LIMIT", len(whole) - 1)
    assert "An upload can be at most" in send(whole)
    assert not Cluster.objects.exists()


def test_settings_allow_changes_and_ask_for_an_approver(admin_client):
    cluster = connected(offline_kubeconfig())
    url = reverse("cluster_settings", args=[cluster.pk])
    admin_client.post(url, {"allow_changes": "on", "require_approval": "on"})
    assert Cluster.objects.values_list("allow_changes", "require_approval").get() == (True, True)
    assert "with no value" in admin_client.post(url, {"pool_label": "pool=a"}).text
    assert Cluster.objects.get().allow_changes


@pytest.mark.parametrize(("back", "followed"), [("/changes/1/", True), ("//example.com/", False)])
def test_saving_settings_returns_to_the_page_that_led_there(admin_client, dead_node, back, followed):
    url = reverse("cluster_settings", args=[dead_node.pk])
    assert admin_client.post(f"{url}?next={back}").url == (back if followed else url)


def test_a_pool_label_regroups_the_nodes_at_once(admin_client, dead_node):
    admin_client.post(reverse("cluster_settings", args=[dead_node.pk]), {"pool_label": "kubernetes.io/os"})
    assert set(dead_node.nodes.values_list("pool", flat=True)) == {"linux"}


def test_removing_a_cluster_needs_its_name(admin_client, dead_node):
    url = reverse("remove_cluster", args=[dead_node.pk])
    admin_client.post(url, {"confirmation": "other"})
    assert Node.objects.count() == 5
    admin_client.post(url, {"confirmation": dead_node.name})
    assert not Cluster.objects.exists()
    assert not Node.objects.exists()


def test_an_operator_may_do_none_of_it(operator_client, dead_node):
    urls = [reverse(name) for name in ("connect", "connect_in_cluster", "upload_dump")]
    urls += [
        reverse(name, args=[dead_node.pk]) for name in ("cluster_settings", "check_cluster", "remove_cluster")
    ]
    assert {operator_client.post(url).status_code for url in urls} == {403}


def test_in_chromium_the_test_names_each_missing_permission(tab, reader):
    reader.go_without("list pods", "watch nodes", "list runtimeclasses")
    with_plugin = offline_kubeconfig("eks", user={"exec": {"apiVersion": "v1", "command": "aws"}})
    page = tab.open(reverse("connect"))
    page.get_by_label("Paste a kubeconfig").fill(json.dumps(merged(reader.kubeconfig(), with_plugin)))
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Test and connect").click()
    expect(page.locator(".chip")).to_have_text(
        ["list pods", "list runtimeclasses.node.k8s.io", "watch nodes", "get pods/log"]
    )
    assert tab.problems() == []

    page.get_by_role("button", name="Connect anyway").click()
    expect(page.get_by_text("Added test.")).to_be_visible()
    reader.go_without()
    tab.open(reverse("cluster_settings", args=[Cluster.objects.get().pk]))
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#access")).to_contain_text("no permission is missing")


def test_in_chromium_several_files_make_one_dump(tab):
    page = tab.open(reverse("upload_dump"))
    page.get_by_label("Cluster name").fill("lab")
    page.get_by_label("Files").set_input_files([DUMP / "cluster.json", DUMP / "version.json"])
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("5 nodes and 3 DaemonSets")).to_be_visible()
    assert Cluster.objects.get().server_version == "v1.34.3"
