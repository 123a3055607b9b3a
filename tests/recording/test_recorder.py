from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from clusters.kube.observation import Cursor, DaemonSetStatus
from clusters.models import (
    Cluster,
    DaemonSetSnapshot,
    Finding,
    NodeSnapshot,
    NodeState,
    PastNodeState,
    Requirement,
    Rollout,
    TimelineEvent,
)
from clusters.recording import recorder, store
from clusters.recording.findings import open_unreachable_findings
from clusters.recording.recorder import record, record_failure, rejudge, rejudge_lapsed_waivers
from tests.builders import NOW, daemonset, dead, later, node, nodes, observe, pod, pods, waiting
from tests.recording.fixtures import recording

AGENT, FLEET = daemonset(), nodes(3)
HISTORY = (DaemonSetSnapshot, NodeSnapshot, PastNodeState, TimelineEvent, Rollout, Finding)


def history_rows():
    return [model.objects.count() for model in HISTORY]


def writes(action):
    with CaptureQueriesContext(connection) as queries:
        action()
    return [
        query["sql"]
        for query in queries
        if any(verb in query["sql"][:25] for verb in ("INSERT", "UPDATE", "DELETE"))
    ]


def open_codes(cluster):
    return sorted(cluster.findings.open().values_list("code", flat=True))


def health(cluster):
    return Cluster.objects.get(pk=cluster.pk).daemonsets.current().get().health


def test_it_stores_all_ten_status_fields_and_all_ten_system_info_fields(cluster):
    agent = daemonset(status=DaemonSetStatus(1, 2, 3, 4, 5, 6, 7, 8, 9))
    tainted = node("n", taints=["a=b:NoSchedule"], info={"kube_proxy_version": "p"})
    record(cluster, observe([tainted], [agent], on=[]))
    assert list(DaemonSetSnapshot.objects.get().status.values()) == [1, 2, 3, 4, 5, 6, 7, 8, 9, []]
    snapshot = NodeSnapshot.objects.get()
    assert len(set(filter(None, snapshot.node_info.values()))) == 10
    assert (snapshot.pool, snapshot.taints) == (
        "general",
        [{"key": "a", "value": "b", "effect": "NoSchedule"}],
    )


def test_a_quiet_poll_writes_no_history_and_the_same_few_statements(cluster, incidents):
    record(cluster, observe(FLEET, [AGENT]))
    before = history_rows()
    small = writes(lambda: record(cluster, observe(FLEET, [AGENT], at=later(seconds=30))))
    large = writes(lambda: record(incidents, recording("incidents")))
    assert history_rows() == before
    assert len(small) == len(large) == 4
    assert not any("objects_packed" in statement for statement in small + large)


def test_only_the_changed_state_is_rewritten_and_its_past_is_kept(cluster):
    record(cluster, observe(FLEET, [AGENT]))
    for seconds, reason in ((30, "ErrImagePull"), (60, "ImagePullBackOff")):
        running = [waiting(AGENT, FLEET[0], reason), *pods(AGENT, FLEET[1:])]
        record(cluster, observe(FLEET, [AGENT], running, at=later(seconds=seconds)))
    assert list(NodeState.objects.order_by("node__name").values_list("state", "reason", "since")) == [
        ("failing", "ImagePullBackOff", later(seconds=30)),
        *[("ready", "Available", NOW)] * 2,
    ]
    assert list(PastNodeState.objects.values_list("state", "since", "until")) == [
        ("ready", NOW, later(seconds=30))
    ]
    assert DaemonSetSnapshot.objects.count() == 2


def test_a_slow_poll_never_overwrites_a_newer_one(cluster):
    record(cluster, observe(FLEET, [AGENT], at=later(seconds=30)))
    assert not record(cluster, observe([], []))
    record_failure(cluster, NOW, "timeout", "Too slow.")
    assert (cluster.nodes.current().count(), health(cluster)) == (3, "healthy")


def test_polls_go_on_after_our_clock_is_set_back(cluster):
    record(cluster, observe(FLEET, [AGENT], at=timezone.now() + timedelta(hours=2)))
    assert record(cluster, observe([dead("gone")], [AGENT], on=[], at=timezone.now()))
    assert health(cluster) == "unknown"


def test_a_poll_is_recorded_whole_or_not_at_all(cluster, monkeypatch):
    record(cluster, observe(FLEET, [AGENT]))
    before = history_rows()
    monkeypatch.setattr(recorder.store, "save", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        record(cluster, observe([dead("gone")], [AGENT], on=[], at=later(seconds=30)))
    assert (history_rows(), cluster.nodes.current().count()) == (before, 3)


def test_a_cluster_deleted_or_replaced_during_its_poll_takes_nothing_from_it(cluster):
    Cluster.objects.update(server="https://127.0.0.1:2")
    assert not record(cluster, observe(FLEET, [AGENT]))
    Cluster.objects.all().delete()
    assert not record(cluster, observe(FLEET, [AGENT]))
    record_failure(cluster, NOW, "dns", "No such host.")
    assert (Cluster.objects.count(), sum(history_rows())) == (0, 0)


def test_the_stored_observation_reads_back_whole_and_its_cursor_is_for_one_server(cluster):
    cursor = Cursor(NOW, {"pods": "7"})
    record(cluster, recording("incidents"), cursor)
    assert store.load(cluster)[:2] == (recording("incidents"), cursor)
    cluster.server = "https://127.0.0.1:2"
    assert store.load(cluster).cursor is None


def test_objects_recreated_under_the_same_name_are_new_objects(cluster):
    record(cluster, observe([node("n")], [AGENT], [waiting(AGENT, node("n"))]))
    reborn, agent = node("n", uid="second"), daemonset(uid="second")
    record(cluster, observe([reborn], [agent], [waiting(agent, reborn)], at=later(seconds=30)))
    for rows in (cluster.nodes, cluster.daemonsets):
        assert (rows.count(), rows.current().get().uid) == (2, "second")
    assert (NodeState.objects.get().node.uid, cluster.findings.open().get().daemonset.uid) == (
        "second",
        "second",
    )
    assert {event.kind for event in cluster.events.all()} == {
        "node-left",
        "node-joined",
        "daemonset-removed",
        "daemonset-added",
    }


def test_objects_that_a_restored_etcd_brings_back_are_not_doubled(cluster):
    for seconds, observed in enumerate([(FLEET, [AGENT]), ([], []), (FLEET, [AGENT])]):
        record(cluster, observe(*observed, at=later(seconds=seconds)))
    assert (cluster.nodes.count(), cluster.nodes.current().count(), NodeState.objects.count()) == (3, 3, 3)
    assert health(cluster) == "healthy"


def test_a_partial_dump_never_looks_like_deleted_objects(cluster):
    record(cluster, observe(FLEET, [AGENT]))
    record(cluster, observe([], [], at=later(seconds=1), missing=("nodes", "daemonsets")))
    assert (cluster.nodes.current().count(), cluster.node_count, health(cluster)) == (3, 3, "unknown")


def test_a_failed_poll_keeps_the_data_and_its_findings_but_makes_health_unknown(cluster):
    record(cluster, observe([*FLEET, dead("gone")], [AGENT], on=FLEET))
    for _ in range(2):
        record_failure(cluster, later(seconds=30), "tls", "The certificate is not trusted.")
    rejudge(cluster)
    row = cluster.daemonsets.get()
    assert (row.health, row.last_known_health, cluster.failures) == ("unknown", "healthy", 2)
    assert "certificate is not trusted" in row.current_summary
    assert open_codes(cluster) == ["cluster-unreachable", "node-down"]
    record(cluster, observe(FLEET, [AGENT], at=later(seconds=60)))
    assert (health(cluster), open_codes(cluster), cluster.spans.count()) == ("healthy", [], 2)


def test_a_dead_poller_shows_but_a_dump_does_not_age(cluster, dead_node):
    record(cluster, observe(FLEET, [AGENT]))
    for seconds, expected in ((85, []), (95, ["prod"]), (200, ["prod"])):
        Cluster.objects.update(recorded_at=timezone.now() - timedelta(seconds=seconds))
        open_unreachable_findings()
        assert [each.subject for each in Finding.objects.filter(code="cluster-unreachable")] == expected
        assert [each.name for each in Cluster.objects.all() if each.is_unknown] == expected


def test_a_finding_that_comes_back_is_a_new_spell(cluster):
    for seconds, state in enumerate([dead, dead, node, dead]):
        fleet = [*FLEET, state("n")]
        record(cluster, observe(fleet, [AGENT], on=fleet, at=later(seconds=seconds)))
    assert list(cluster.findings.order_by("pk").values_list("opened_at", "resolved_at")) == [
        (NOW, later(seconds=2)),
        (later(seconds=3), None),
    ]


def test_nodes_that_fail_in_turn_keep_a_finding_open_but_not_persisting(cluster):
    """kubernetes-sigs/kubernetes-mixin#625"""
    for minute, failing in enumerate([0, 1, 2, 2]):
        running = [(waiting if index == failing else pod)(AGENT, each) for index, each in enumerate(FLEET)]
        record(cluster, observe(FLEET, [AGENT], running, at=later(minutes=minute)))
    finding = cluster.findings.get()
    assert (finding.opened_at, finding.persisting_since) == (NOW, later(minutes=2))


def test_a_waiver_excuses_a_required_agent_until_it_expires(dead_node):
    requirement = Requirement.objects.create(name="scanner", daemonsets=["security/scanner"])
    Requirement.objects.create(name="elsewhere", daemonsets=["a/b"], all_clusters=False)

    def missing():
        return [each.subject for each in dead_node.findings.open().filter(code="required-agent-missing")]

    rejudge(dead_node)
    assert missing() == ["scanner"]
    expiry = timezone.now() + timedelta(days=1)
    requirement.waivers.create(cluster=dead_node, owner="platform", reason="Migrating", expires_at=expiry)
    rejudge(dead_node)
    assert missing() == []
    requirement.waivers.update(expires_at=timezone.now())
    rejudge_lapsed_waivers()
    assert missing() == ["scanner"]
    assert writes(rejudge_lapsed_waivers) == []


def test_a_pool_label_regroups_the_nodes_at_once(cluster):
    record(cluster, observe(nodes(2, labels={"team": "data"}), [AGENT]))
    Cluster.objects.update(pool_label="team")
    rejudge(cluster)
    assert cluster.daemonsets.get().pool_counts == {"data": {"ready": 2, "covered": 2, "eligible": 2}}
    assert {each.pool for each in cluster.nodes.all()} == {"data"}
