"""Crash loops between their crashes, and pods that keep dying."""

from datetime import timedelta

import pytest

from clusters.kube.observation import Container, Event, Exit
from tests.analysis.judging import findings, in_turn, verdict
from tests.builders import NOW, OLD, ago, daemonset, later, node, observe, pod

AGENT = daemonset()


def running(at, since, lasted, waited, restarts, reason="Error", on=None, created_at=OLD):
    """At the time `at`, it has run for `since` seconds. Its run before `lasted`, and then it `waited`."""
    started = at - timedelta(seconds=since)
    finished = started - timedelta(seconds=waited)
    ended = Exit(1, reason, finished, finished - timedelta(seconds=lasted))
    container = Container(
        "main", running=True, ready=True, restarts=restarts, last_exit=ended, started_at=started
    )
    on = on or node("one")
    return observe([on], [AGENT], [pod(AGENT, on, containers=(container,), created_at=created_at)], at=at)


@pytest.mark.parametrize("lasted", [2, 60, 280, 590])
@pytest.mark.parametrize("share", [0.1, 0.5, 1])
def test_a_loop_at_the_longest_back_off_is_degraded_all_through_each_run(lasted, share):
    assert verdict(running(NOW, lasted * share, lasted, 300, 240)).health == "degraded"


def test_a_container_that_has_outlived_its_loop_is_well():
    observation = running(NOW, 180, 2, 300, 240)
    assert (verdict(observation).health, findings(observation)) == ("healthy", {})


def test_a_first_poll_sees_a_pod_that_dies_every_twenty_minutes():
    observation = running(NOW, 720, 1200, 1, 71, "OOMKilled", created_at=ago(days=1))
    found = findings(observation)["frequent-restarts"]
    assert (verdict(observation).health, found.severity, found.nodes) == ("healthy", "warning", ("one",))
    assert "keeps dying: it is OOM-killed" in found.message
    assert found.message in verdict(observation).summary


def test_an_old_pod_that_begins_to_die_is_found_at_its_third_death_and_cleared_once_it_lasts():
    polls = [running(later(hours=hour), 60, 3540, 1, hour) for hour in (1, 2, 3)]
    polls.append(running(later(hours=7), 4 * 3600 + 60, 3540, 1, 3))
    codes = [[finding.code for finding in each.findings] for each in in_turn(polls)]
    assert codes == [[], [], ["frequent-restarts"], []]


@pytest.mark.parametrize(("reason", "ready_after"), [("Unknown", None), ("Error", 90)])
def test_restarts_at_reboots_do_not_count(reason, ready_after):
    def after_reboot(hour):
        at = later(hours=hour)
        on = node("one", since=at - timedelta(seconds=ready_after) if ready_after else None)
        return running(at, 60, 3400, 100, 20 + hour, reason, on, ago(days=1))

    assert [each.findings for each in in_turn(map(after_reboot, range(5)))] == [()] * 5


def test_a_pod_that_is_replaced_after_each_eviction_keeps_dying_too():
    said = 'Usage of EmptyDir volume "buffer" exceeds the limit "1Gi". '
    events = tuple(
        Event(name, name, "Evicted", said, ago(minutes=9), pod=f"agents/agent-{name}", node_name="one")
        for name in ("aaaaa", "bbbbb")
    )
    assert (
        'volume "buffer" exceeds'
        in findings(observe([node("one")], [AGENT], events=events))["frequent-restarts"].message
    )
    assert findings(observe([node("one")], [AGENT], events=events[:1])) == {}
