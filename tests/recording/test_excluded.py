"""Pairs that have always been excluded have no row, and are answered as if they had."""

import random

import pytest

from clusters.analysis.assessment import assess
from clusters.documents import explain_daemonset
from clusters.history.compare import compare
from clusters.models import Node, NodeSnapshot, NodeState
from clusters.recording.recorder import record
from tests.builders import NOW, daemonset, later, node, observe, pod

KINDS = ("a", "b", "c")


def fleet(chance, step):
    names = [f"n{index}" for index in range(step, step + 5)]
    return [node(name, labels={"kind": chance.choice(KINDS) if name[-1] in "36" else "a"}) for name in names]


@pytest.mark.parametrize("seed", range(2))
def test_the_api_gives_every_pair_with_its_true_start(api, cluster, seed):
    chance, truth = random.Random(seed), {}
    for step in range(5):
        agents = [daemonset(kind, selector={"kind": kind}) for kind in KINDS[: step + 1]]
        machines = fleet(chance, step)
        running = [
            pod(agent, each) for agent in agents for each in machines if each.labels["kind"] == agent.name
        ]
        observation = observe(machines, agents, running, at=later(minutes=step))
        record(cluster, observation)
        verdicts = {
            (f"{each.daemonset.namespace}/{each.daemonset.name}", name): verdict
            for each in assess(observation).daemonsets
            for name, verdict in each.nodes.items()
        }
        truth = {
            pair: truth[pair]
            if truth.get(pair, [0])[0] == verdict.state
            else (verdict.state, later(minutes=step))
            for pair, verdict in verdicts.items()
        }
        rows = api.items("/node-states")
        assert {
            (row["daemonset"], row["node"]): (row["state"], row["detail"], row["since"]) for row in rows
        } == {
            pair: (state, verdicts[pair].detail, since.strftime("%Y-%m-%dT%H:%M:%SZ"))
            for pair, (state, since) in truth.items()
        }
    excluded = [row for row in rows if row["state"] == "excluded"]
    assert NodeState.objects.filter(state="excluded").count() < len(excluded)
    assert api.get("/node-states", state="excluded") == {"count": len(excluded), "items": excluded}
    assert api.get("/node-states", offset=3, limit=9) == {"count": 15, "items": rows[3:12]}
    assert all(len(explain_daemonset(row)["nodes"]) == 5 for row in cluster.daemonsets.all())


def test_pages_and_history_know_a_pair_with_no_row(viewer_client, cluster):
    agent = daemonset(selector={"kind": "a"})
    record(cluster, observe([node("n", labels={"kind": "b"})], [agent], [], at=NOW))
    row, machine = cluster.daemonsets.get(), cluster.nodes.get()
    assert not NodeState.objects.exists()
    for path in (
        f"/daemonsets/{row.pk}/",
        f"/nodes/{machine.pk}/",
        f"/nodes/?daemonset={row.pk}&state=excluded",
    ):
        assert "the node has kind=b" in viewer_client.get(path).text

    record(cluster, observe([node("n", labels={"kind": "a"})], [agent], [], at=later(hours=1)))
    (difference,) = compare(cluster, NOW, later(hours=1)).states.shown
    assert (difference.before.state, difference.after.state) == ("excluded", "missing")


def test_packed_facts_read_back_whole(cluster):
    machine = node("n", labels={"ünïcode": "✓", "empty": ""})
    record(cluster, observe([machine], [], at=NOW))
    before = Node.objects.values_list("labels", "conditions").get()
    record(cluster, observe([node("other")], [], at=later(minutes=1)))

    assert before[0] == machine.labels
    assert Node.objects.values_list("labels", "conditions").get(name="n") == before
    assert NodeSnapshot.objects.values_list("labels", "conditions").get(node__name="n") == before


def test_labels_that_differ_from_their_sample_read_back_whole(cluster):
    chance = random.Random(1)
    labels = [
        {f"key-{key}": str(chance.random()) for key in range(chance.choice([1, 400]))} for _ in range(8)
    ]
    machines = [node(f"n{index}", labels=each) for index, each in enumerate(labels)]
    record(cluster, observe(machines, [], at=NOW))
    record(cluster, observe([node("other")], [], at=later(minutes=1)))

    expected = [machine.labels for machine in machines]
    assert [row.labels for row in Node.objects.exclude(removed_at=None).order_by("name")] == expected
    assert [row.labels for row in NodeSnapshot.objects.filter(at=NOW).order_by("node__name")] == expected
