"""Work that grows with the fleet or its history stays out of requests."""

import os
from datetime import timedelta

import pytest
from auditlog.models import LogEntry
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags

from clusters import removal, tasks
from clusters.history import pruning
from clusters.models import Cluster, DaemonSet, Finding, Node, NodeState, Requirement, TimelineEvent
from clusters.recording.recorder import record
from tests.builders import daemonset, node, observe, waiting


def connect(name, at=None, source="upload"):
    cluster = Cluster.objects.create(name=name, source=source, sealed_connection="sealed")
    agent, machine = daemonset(f"{name}-agent"), node(f"{name}-node")
    record(cluster, observe([machine], [agent], [waiting(agent, machine)], at or timezone.now()))
    return cluster


def queries_of(action):
    with CaptureQueriesContext(connection) as queries:
        action()
    return len(queries)


def test_saving_a_requirement_leaves_a_fleet_to_a_worker(operator_client):
    def save(name):
        form = {"name": name, "daemonsets": "agents/absent", "all_clusters": "on"}
        assert operator_client.post(reverse("requirement_new"), form).status_code == 302

    costs = []
    for size in (4, 12):
        for index in range(Cluster.objects.count(), size):
            connect(f"c{index}")
        costs.append(queries_of(lambda size=size: save(f"For {size}")))
    assert costs[1] <= costs[0] < 20
    missing = Finding.objects.open().filter(code="required-agent-missing")
    assert not missing.filter(subject="For 12").exists()

    tasks.do_chores()
    assert missing.count() == 12 * Requirement.objects.count()
    assert not Cluster.objects.filter(rejudge_asked_at__isnull=False).exists()


def test_a_requirement_is_not_called_met_before_a_worker_has_judged_it(operator_client):
    def page():
        return " ".join(strip_tags(operator_client.get(reverse("requirements")).text).split())

    for index in range(4):
        connect(f"c{index}")
    form = {"name": "Logs", "daemonsets": "agents/absent", "all_clusters": "on"}
    operator_client.post(reverse("requirement_new"), form)
    assert "Logs unknown 4 clusters still to be judged" in page()
    tasks.do_chores()
    assert "Logs not met Evidence" in page()


def test_pruning_nothing_costs_the_same_for_any_fleet(db):
    costs = []
    for size in (1, 5):
        for index in range(size):
            connect(f"live-{size}-{index}")
            connect(f"dump-{size}-{index}", timezone.now() - timedelta(days=200 + index), "dump")
        costs.append(queries_of(pruning.prune))
    assert costs[0] == costs[1] < 30
    assert Node.objects.count() == 12


def test_pruning_drops_the_rows_of_pairs_that_were_always_excluded(cluster):
    record(cluster, observe([node("n")], [daemonset(selector={"kind": "gpu"})], [], timezone.now()))
    agent = cluster.daemonsets.get()
    stored = {"state": "excluded", "reason": "NodeSelector", "desired": False, "covered": False}
    row = NodeState.objects.create(daemonset=agent, node=cluster.nodes.get(), since=timezone.now(), **stored)
    pruning.prune()
    assert NodeState.objects.exists(), "It became excluded later, which only its row knows."
    NodeState.objects.filter(pk=row.pk).update(since=agent.judged_since)
    pruning.prune()
    assert not NodeState.objects.exists()


@pytest.fixture
def removed(admin_client, monkeypatch):
    """A cluster with a long history, just removed, and a page of each of its kinds of row."""
    monkeypatch.setattr(removal, "SHORT_HISTORY", 0)
    connect("stays")
    cluster = connect("doomed")
    paths = [
        f"/clusters/{cluster.pk}/",
        f"/nodes/{cluster.nodes.get().pk}/",
        f"/daemonsets/{cluster.daemonsets.get().pk}/",
    ]
    assert [admin_client.get(path).status_code for path in paths] == [200] * 3
    admin_client.post(reverse("remove_cluster", args=[cluster.pk]), {"confirmation": "doomed"}, follow=True)
    return cluster, paths


def test_a_removed_cluster_is_hidden_at_once(removed, admin_client, api):
    cluster, paths = removed
    assert Node.objects.filter(cluster=cluster).exists()
    assert [admin_client.get(path).status_code for path in paths] == [404] * 3
    lists = ("/", "/nodes/", "/daemonsets/", "/findings/", "/agents/", "/search/?q=-node", "/coverage/")
    for path in (*lists, "/admin/clusters/nodesnapshot/", "/admin/clusters/daemonsetsnapshot/"):
        assert "doomed" not in admin_client.get(path).text, path
    for path in ("/clusters", "/daemonsets", "/nodes", "/node-states", "/findings"):
        assert "doomed" not in str(api.items(path)), path
    assert Cluster.removed.get().sealed_connection == ""
    assert not record(cluster, observe([node("late")], [], [], timezone.now()))
    assert connect("doomed").pk != cluster.pk


def test_a_worker_deletes_a_removed_clusters_history_and_no_other(removed):
    tasks.do_chores()
    assert not Cluster.removed.exists()
    assert [row.name for row in DaemonSet.objects.all()] == ["stays-agent"]
    connection.check_constraints()
    assert apps.get_model("clusters", "PastNodeState").objects.count() == 0
    deletions = LogEntry.objects.filter(action=LogEntry.Action.DELETE, content_type__model="cluster")
    assert [entry.object_repr for entry in deletions] == ["doomed"]


def test_the_space_of_pruned_history_is_given_back(transactional_db):
    cluster, long_ago = connect("busy"), timezone.now() - timedelta(days=100)
    TimelineEvent.objects.bulk_create(
        TimelineEvent(cluster=cluster, at=long_ago, kind="node-left", message="x" * 2000) for _ in range(2500)
    )
    if connection.vendor != "sqlite":
        pruning.prune()
        assert not TimelineEvent.objects.filter(at=long_ago).exists()
        return
    connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    before = os.path.getsize(connection.settings_dict["NAME"])
    pruning.prune()
    assert os.path.getsize(connection.settings_dict["NAME"]) < before - 4_000_000
