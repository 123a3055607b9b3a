from datetime import timedelta

from clusters.history.causes import changes_before
from clusters.history.rollouts import estimated_finish
from clusters.models import Rollout
from clusters.recording.recorder import record
from tests.builders import NOW, daemonset, later, node, nodes, observe, pod, pods, waiting

FLEET = nodes(10)


def roll(cluster, minute, version, updated, began=1, failing=(), **fields):
    """Records a rollout that began at minute `began`, and has reached the first `updated` nodes."""
    agent, at = daemonset(version=version, **fields), later(minutes=minute)
    running = [
        (waiting if index in failing else pod)(
            agent, each, version=version if index < updated else 1, created_at=at
        )
        for index, each in enumerate(FLEET)
    ]
    record(cluster, observe(FLEET, [agent], running, at=at, revised_at=later(minutes=began)))


def outcomes():
    return list(Rollout.objects.order_by("pk").values_list("revision_hash", "outcome"))


def test_a_rollout_has_images_an_estimate_a_duration_and_an_outcome(cluster):
    roll(cluster, 0, 1, 10)
    roll(cluster, 3, 2, 4)
    assert estimated_finish(Rollout.objects.get()) == later(minutes=6)
    roll(cluster, 7, 2, 10)
    rollout = Rollout.objects.get()
    assert (rollout.previous_images, rollout.images) == (["agent:1"], ["agent:2"])
    assert (rollout.outcome, rollout.duration, estimated_finish(rollout)) == (
        "completed",
        timedelta(minutes=6),
        None,
    )
    assert [event.kind for event in cluster.events.order_by("pk")] == ["revision", "health", "health"]


def test_a_rollout_between_two_polls_is_still_recorded(cluster):
    roll(cluster, 0, 1, 10)
    roll(cluster, 2, 2, 10)
    assert outcomes() == [("v2", "completed")]


def test_a_rollout_under_way_at_first_sight_began_with_its_revision(cluster):
    roll(cluster, 5, 2, 3)
    assert Rollout.objects.get().started_at == later(minutes=1)


def test_a_stalled_rollout_has_no_estimate_and_can_be_rolled_back(cluster):
    roll(cluster, 0, 1, 10)
    roll(cluster, 2, 2, 1, failing=[0])
    rollout = Rollout.objects.get()
    assert (rollout.ever_stalled, estimated_finish(rollout)) == (True, None)
    roll(cluster, 3, 1, 10)
    assert outcomes() == [("v2", "rolled_back"), ("v1", "completed")]


def test_a_rollout_can_be_superseded_or_lose_its_daemonset(cluster):
    for minute, version in enumerate([1, 2, 3]):
        roll(cluster, minute, version, 2, began=minute)
    record(cluster, observe(FLEET, [], at=later(minutes=4)))
    assert outcomes() == [("v2", "superseded"), ("v3", "removed")]


def test_only_a_node_that_was_broken_before_lets_a_rollout_complete_without_it(cluster):
    roll(cluster, 0, 1, 10, failing=[9])
    roll(cluster, 2, 2, 10, failing=[8, 9])
    assert outcomes() == [("v2", "running")]
    roll(cluster, 3, 2, 10, failing=[9])
    assert outcomes() == [("v2", "completed")]


def test_crashes_after_a_node_upgrade_show_that_change_and_no_revision(cluster):
    """microsoft/retina#1439, kubernetes/kube-state-metrics#3056"""
    agent = daemonset()
    record(cluster, observe([node("a"), node("b")], [agent], at=NOW))
    relabelled = {"labels": {"team": "x"}}
    record(cluster, observe([node("a", **relabelled), node("b")], [agent], at=later(hours=1)))
    upgraded = node("a", info={"kernel_version": "6.8.0", "boot_id": "new"}, **relabelled)
    bystander = node("b", info={"boot_id": "new"})
    record(cluster, observe([upgraded, bystander], [agent], at=later(hours=5)))
    running = [waiting(agent, upgraded), *pods(agent, [bystander])]
    record(cluster, observe([upgraded, bystander], [agent], running, at=later(hours=5, minutes=2)))
    assert [(event.node.name, event.message) for event in changes_before(cluster.daemonsets.get())] == [
        ("a", "Changed kernel from 5.15.0 to 6.8.0."),
        ("a", "Rebooted."),
    ]


def test_a_node_joining_adds_one_event_and_none_for_each_agent(cluster):
    agent, new = daemonset(), node("new", created_at=NOW)
    record(cluster, observe(FLEET, [agent]))
    record(cluster, observe([*FLEET, new], [agent], pods(agent, FLEET), at=later(seconds=30)))
    assert cluster.daemonsets.get().health == "progressing"
    record(cluster, observe([*FLEET, new], [agent], at=later(seconds=60)))
    assert [event.message for event in cluster.events.all()] == ["Joined pool general."]
