"""A poll costs what changed, and records what a full judgement would."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.analysis import reassessing
from clusters.models import Cluster, NodeState, StoredObservation
from clusters.recording import drafts, kept, store
from clusters.recording.recorder import record
from tests.builders import daemonset, later, nodes, observe, pod, pods, waiting
from tests.recording.oracle import as_worker, compare_judgements, compare_records
from tests.selection import seeds

AGENT, OTHER, FLEET = daemonset(), daemonset("other"), nodes(9)
WELL = pods(AGENT, FLEET) + pods(OTHER, FLEET)
ONE_FAILING = [waiting(AGENT, FLEET[0]), *WELL[1:]]


def poll(cluster, running, seconds):
    assert record(cluster, observe(FLEET, [AGENT, OTHER], running, at=later(seconds=seconds)))


def state_on_the_first_node():
    return NodeState.objects.get(daemonset__name="agent", node__name=FLEET[0].name).state


@pytest.fixture
def judged(monkeypatch):
    """The pairs that were judged."""
    pairs, judge = [], reassessing.judge_node

    def noting(agent, node, placement):
        pairs.append((agent.daemonset.name, node.name))
        return judge(agent, node, placement)

    monkeypatch.setattr(reassessing, "judge_node", noting)
    return pairs


@pytest.mark.parametrize("seed", seeds(20))
def test_it_agrees_with_the_full_assessment_after_every_step(seed):
    assert sum(compare_judgements(seed * 100 + each, 120) for each in range(8)) > 50


@pytest.mark.parametrize("seed", seeds(10))
def test_its_records_are_those_of_a_worker_that_remembers_nothing(db, monkeypatch, seed):
    monkeypatch.setattr(store, "_LEAST_BYTES_FOR_CHANGES", 0)
    compare_records(seed, steps=30 if seed == 1 else 100)


@pytest.mark.on_postgres
def test_only_the_touched_pair_is_judged_and_only_its_row_is_read(cluster, judged):
    poll(cluster, WELL, 0)
    judged.clear()
    with CaptureQueriesContext(connection) as queries:
        poll(cluster, ONE_FAILING, 30)
    assert (judged, state_on_the_first_node()) == ([("agent", FLEET[0].name)], "failing")
    reads = [
        each["sql"] for each in queries if each["sql"].startswith("SELECT") and "nodestate" in each["sql"]
    ]
    assert reads
    with connection.cursor() as cursor:
        for sql in reads:
            cursor.execute(sql)
            assert len(cursor.fetchall()) == 1


def test_a_quiet_poll_judges_nothing_even_while_a_pod_fails(cluster, judged, django_assert_max_num_queries):
    poll(cluster, ONE_FAILING, 0)
    judged.clear()
    with django_assert_max_num_queries(13):
        poll(cluster, ONE_FAILING, 30)
    assert judged == []


def test_a_verdict_is_judged_again_when_its_time_has_come(cluster, judged):
    running = [pod(AGENT, FLEET[0], ready=False, created_at=later()), *WELL[1:]]
    poll(cluster, running, 0)
    judged.clear()
    poll(cluster, running, 299)
    assert (judged, state_on_the_first_node()) == ([], "starting")
    poll(cluster, running, 301)
    assert (judged, state_on_the_first_node()) == ([("agent", FLEET[0].name)], "failing")


def test_what_another_worker_records_during_the_judging_is_not_built_on(cluster, monkeypatch):
    poll(cluster, WELL, 0)
    depth, reassess = len(connection.atomic_blocks), drafts.reassess

    def interrupted(*arguments):
        assert len(connection.atomic_blocks) == depth, "It judges outside the transaction"
        monkeypatch.undo()
        with as_worker({}):
            poll(Cluster.objects.get(), ONE_FAILING, 10)
        return reassess(*arguments)

    monkeypatch.setattr(drafts, "reassess", interrupted)
    poll(cluster, WELL, 30)
    assert state_on_the_first_node() == "ready"
    assert cluster.findings.exclude(resolved_at=None).count() == 1


@pytest.mark.on_postgres
def test_a_small_change_of_a_large_cluster_is_added_to_what_is_stored(cluster, monkeypatch):
    monkeypatch.setattr(store, "_LEAST_BYTES_FOR_CHANGES", 0)
    many = nodes(300)
    well = pods(AGENT, many)
    record(cluster, observe(many, [AGENT], well))
    whole = bytes(StoredObservation.objects.get().objects_packed)
    record(cluster, observe(many, [AGENT], [waiting(AGENT, many[0]), *well[1:]], at=later(seconds=30)))
    assert bytes(StoredObservation.objects.get().objects_packed).startswith(whole)
    with as_worker({}):
        assert [each.node_name for each in store.load_observation(cluster).pods if not each.ready] == [
            many[0].name
        ]


def test_a_cluster_past_the_memory_limit_is_not_kept_and_still_recorded(cluster, settings):
    poll(cluster, WELL, 0)
    assert kept.get(cluster.pk)
    settings.KEPT_MEGABYTES = 0.01
    poll(cluster, ONE_FAILING, 30)
    assert (kept.get(cluster.pk), state_on_the_first_node()) == (None, "failing")
