"""The audit log of settings, and forms that were opened before somebody else's change."""

import os
import pwd
import re

import pytest
from auditlog.models import LogEntry
from django.contrib.auth.models import User
from django.test import Client

from clusters.models import Cluster, Grant, PushToken, Requirement, Waiver
from clusters.recording.recorder import record
from dashboard.audit import entries
from dashboard.models import Channel, Schedule
from tests import builders as build
from tests.api.fixtures import Caller
from tests.configuration.fixtures import CLUSTER_SECRET
from tests.reports.rows import channel_to, open_finding

pytestmark = [pytest.mark.django_db, pytest.mark.on_postgres]

REFUSAL = "Nothing was saved."


def latest():
    entry = LogEntry.objects.latest("pk")
    what = f"{entries.action(entry)} {entry.content_type.model}"
    return entries.who(entry), entries.way(entry), what, [str(each) for each in entries.differences(entry)]


def version_in(client, address):
    return re.search(r'name="version" value="(\w+)"', client.get(address).text)[1]


@pytest.fixture
def other_admin():
    client = Client()
    client.force_login(User.objects.create_superuser("other"))
    return client


@pytest.mark.parametrize(
    ("address", "way"),
    [("/clusters/{}/settings/", "page"), ("/admin/clusters/cluster/{}/change/", "admin site")],
)
def test_an_old_tab_cannot_turn_another_admins_approval_rule_off(
    cluster, admin_client, other_admin, address, way
):
    address = address.format(cluster.pk)
    opened = {"name": "prod", "version": version_in(admin_client, address)}
    other_admin.post(address, opened | {"require_approval": "on"})
    who, how, what, differences = latest()
    assert (who, how, what) == (
        "other",
        way,
        "changed cluster",
    ) and "require approval: off → on" in differences

    refused = admin_client.post(address, opened | {"labels": "env=prod"})
    assert f"{REFUSAL} other changed this" in refused.text and "env=prod" in refused.text
    assert Cluster.objects.filter(require_approval=True, labels={}).exists()

    fresh = opened | {
        "labels": "env=prod",
        "require_approval": "on",
        "version": version_in(admin_client, address),
    }
    assert admin_client.post(address, fresh).status_code == 302
    assert latest() == ("admin", way, "changed cluster", ["labels: nothing → env=prod"])


def test_every_form_of_a_setting_notices_a_change_made_meanwhile(admin_client, viewer_client):
    channel, schedule = channel_to("json://127.0.0.1:9/"), Schedule.objects.create(name="Daily")
    requirement = Requirement.objects.create(name="Logs", daemonsets=["a/b"])
    grant, user = Grant.objects.create(group="web"), viewer_client.user
    for address, row, field in [
        (f"/channels/{channel.pk}/", channel, "name"),
        (f"/admin/dashboard/channel/{channel.pk}/change/", channel, "name"),
        (f"/schedules/{schedule.pk}/", schedule, "name"),
        (f"/admin/dashboard/schedule/{schedule.pk}/change/", schedule, "name"),
        (f"/required/{requirement.pk}/", requirement, "name"),
        (f"/admin/clusters/grant/{grant.pk}/change/", grant, "group"),
        (f"/admin/auth/user/{user.pk}/change/", user, "email"),
    ]:
        opened = {"version": version_in(admin_client, address), field: "mine"}
        assert REFUSAL not in admin_client.post(address, opened | {"role": "x"}).text, address
        setattr(row, field, getattr(row, field) + "x")
        row.save()
        assert REFUSAL in admin_client.post(address, opened).text, address


def test_a_cloud_link_made_meanwhile_is_not_overwritten(cluster, admin_client, other_admin):
    address = f"/clusters/{cluster.pk}/azure/"
    group = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g"
    opened = {"version": version_in(admin_client, address), "method": "azure_cli", "cloud": "public"}
    first, second = (f"{group}/providers/Microsoft.ContainerService/managedClusters/{name}" for name in "ab")
    other_admin.post(address, opened | {"resource_id": first})
    assert latest()[:3] == ("other", "page", "created poollink")
    assert REFUSAL in admin_client.post(address, opened | {"resource_id": second}).text
    assert cluster.pool_links.get().resource_id == first


def test_a_poll_is_neither_logged_nor_makes_a_form_stale(cluster, admin_client):
    address = f"/clusters/{cluster.pk}/settings/"
    version, logged = version_in(admin_client, address), LogEntry.objects.count()
    record(cluster, build.observe([build.node("node-1")], [], []))
    assert (version_in(admin_client, address), LogEntry.objects.count()) == (version, logged)


def test_silences_waivers_roles_and_tokens_are_logged(cluster, admin_client, viewer_client):
    finding, requirement = open_finding(cluster), Requirement.objects.create(name="Logs", daemonsets=["a/b"])
    admin_client.post(f"/findings/{finding.pk}/silence/", {"reason": "Known", "until": "24"})
    assert latest()[:3] == ("admin", "page", "created silence")
    admin_client.post(f"/findings/{finding.pk}/unsilence/")
    assert latest()[2] == "deleted silence"

    waiver = {"cluster": cluster.pk, "owner": "web", "reason": "Soon", "expires_at": "24"}
    admin_client.post(f"/required/{requirement.pk}/waive/", waiver)
    assert "reason: Soon" in latest()[3]
    admin_client.post(f"/waivers/{Waiver.objects.get().pk}/delete/")
    assert latest()[2] == "deleted waiver"

    admin_client.post(f"/admin/auth/user/{viewer_client.user.pk}/change/", {"role": "2", "is_active": "on"})
    assert latest() == ("admin", "admin site", "changed user", ["role: viewer → operator"])

    admin_client.post("/admin/clusters/grant/add/", {"group": "web", "role": "2"})
    assert latest()[2:] == ("created grant", ["group: web", "role: operator"])

    admin_client.post("/connect/push/", {"name": "private"})
    assert latest()[2] == "created pushtoken"
    token = PushToken.objects.get()
    admin_client.post(f"/clusters/{token.cluster_id}/push/tokens/{token.pk}/revoke/")
    assert latest()[3][0].startswith("revoked at: nothing → ")


def test_a_command_in_a_container_is_logged_under_its_account(config, monkeypatch):
    for name in ("SUDO_USER", "LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    config.run("create_token", "--push", "private")
    assert latest()[0] == f"{pwd.getpwuid(os.getuid()).pw_name} (shell)"


def test_a_secret_is_logged_as_replaced_and_never_shown(config, admin_client, admin_user, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "root-user")
    config.run("import_kubeconfig", str(config.kubeconfig))
    assert latest()[:3] == ("root-user (shell)", "command", "created cluster")
    channel = channel_to("json://127.0.0.1:9/first-secret")
    fields = {
        "name": "on-call",
        "kind": "apprise",
        "all_clusters": "on",
        "enabled": "on",
        "min_severity": "warning",
    }
    fields |= {"hold_minutes": 5, "recovery_minutes": 2, "url": "json://127.0.0.1:9/second-secret"}
    admin_client.post(f"/channels/{channel.pk}/", fields)
    assert latest()[3] == ["url: replaced"]

    stored = str(list(LogEntry.objects.values()))
    sealed = [Channel.objects.get().sealed_url, Cluster.objects.get().sealed_connection, admin_user.password]
    assert not any(secret[-12:] in stored for secret in [*sealed, "second-secret", CLUSTER_SECRET])
    assert "url: replaced" in admin_client.get("/admin/auditlog/logentry/").text
    assert Caller(admin_user).items("/audit", kind="channel", who="admin")[0]["way"] == "page"
