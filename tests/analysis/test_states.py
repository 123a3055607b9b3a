import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters.analysis.pending import own_remarks
from clusters.kube.observation import Container, Exit, Namespace, Toleration
from tests.analysis.judging import last, verdict
from tests.builders import (
    NOW,
    ago,
    daemonset,
    dead,
    event,
    later,
    node,
    observe,
    pod,
    unscheduled,
    waiting,
)

AGENT, NODE = daemonset(), node("n")
JUST_NOW, LONG_AGO = ago(seconds=5), ago(minutes=6)


def ruling(*pods, agent=AGENT, on=NODE, **fields):
    judged = verdict(observe([on], [agent], pods, **fields)).nodes[on.name]
    return judged.state, judged.reason


def unready(*containers, created_at=JUST_NOW, **fields):
    return pod(AGENT, NODE, ready=False, containers=containers, created_at=created_at, **fields)


@pytest.mark.parametrize(
    ("running", "expected"),
    [
        (pod(AGENT, NODE), ("ready", "Available")),
        (unready(), ("starting", "NotReadyYet")),
        (unready(created_at=LONG_AGO), ("failing", "NotReady")),
        (unready(created_at=ago(days=9), ready_changed_at=JUST_NOW), ("starting", "NotReadyYet")),
        (waiting(AGENT, NODE, created_at=JUST_NOW), ("failing", "CrashLoopBackOff")),
        (waiting(AGENT, NODE, "ErrImagePull", created_at=JUST_NOW), ("failing", "ErrImagePull")),
        (waiting(AGENT, NODE, "CreateContainerConfigError"), ("failing", "CreateContainerConfigError")),
        (waiting(AGENT, NODE, "ContainerCreating", created_at=JUST_NOW), ("starting", "NotReadyYet")),
        (waiting(AGENT, NODE, "ContainerCreating"), ("failing", "ContainerCreating")),
        (unready(Container("main", exit=Exit(137, "OOMKilled"))), ("failing", "OOMKilled")),
        (unready(Container("main", exit=Exit(255, "Unknown"))), ("starting", "NotReadyYet")),
        (unready(Container("set-up", init=True, exit=Exit(0))), ("starting", "NotReadyYet")),
        (unready(Container("set-up", init=True, exit=Exit(1, "Error"))), ("failing", "Error")),
        (
            unready(Container("x", init=True, running=True), created_at=LONG_AGO),
            ("failing", "InitNotFinished"),
        ),
        (unready(phase="Failed", reason="OutOfcpu"), ("failing", "OutOfcpu")),
        (pod(AGENT, NODE, gone_by=later(seconds=20)), ("starting", "Terminating")),
        (pod(AGENT, NODE, gone_by=LONG_AGO), ("failing", "StuckTerminating")),
        (unready(bound=False), ("starting", "AwaitingScheduler")),
        (unready(bound=False, created_at=LONG_AGO), ("pending", "NotScheduled")),
    ],
)
def test_a_sign_of_failure_counts_at_once_and_only_silence_gets_grace(running, expected):
    assert ruling(running) == expected


def test_a_terminating_pod_gives_no_coverage():
    assert (
        verdict(observe([NODE], [AGENT], [pod(AGENT, NODE, gone_by=later(seconds=20))])).coverage.covered == 0
    )


def test_a_missing_config_map_shows_only_in_events():
    stuck = unready(phase="Pending")
    said = event(stuck, "FailedMount", 'MountVolume.SetUp failed for volume "c" : configmap "c" not found')
    passing = event(stuck, "FailedMount", "failed to sync configmap cache: timed out")
    assert ruling(stuck, events=(said,)) == ("failing", "FailedMount")
    assert ruling(stuck, events=(passing,))[0] == "starting"


@pytest.mark.parametrize(
    ("on", "agent", "has_pod", "expected"),
    [
        (node("n", taints=["a:NoSchedule"]), AGENT, False, "uncovered"),
        (node("n", taints=["a:NoSchedule"]), AGENT, True, "stranded"),
        (node("n", taints=["a:PreferNoSchedule"]), AGENT, True, "ready"),
        (node("n", taints=["a:NoSchedule"]), daemonset(selector={"a": "b"}), False, "excluded"),
        (NODE, daemonset(selector={"a": "b"}), True, "stranded"),
        (dead("n"), AGENT, False, "node_down"),
        (dead("n"), daemonset(selector={"a": "b"}), False, "excluded"),
        (dead("n"), daemonset(selector={"a": "b"}), True, "node_down"),
    ],
)
def test_the_first_matching_state_wins(on, agent, has_pod, expected):
    assert ruling(*[pod(agent, on)] * has_pod, agent=agent, on=on)[0] == expected


def test_a_crash_on_a_silent_node_is_old_news():
    assert ruling(waiting(AGENT, NODE), on=dead("n"))[0] == "node_down"
    assert ruling(waiting(AGENT, NODE), on=node("n", ready="False"))[0] == "failing"


def test_a_vanished_pod_gets_grace_from_when_we_saw_it_go():
    def state_after(minutes):
        gone = [observe([NODE], [AGENT], [], at=later(minutes=minute)) for minute in range(1, minutes + 1)]
        return last([observe([NODE], [AGENT]), *gone]).daemonsets[0].nodes["n"].state

    assert (state_after(6), state_after(7)) == ("starting", "missing")
    assert ruling() == ("missing", "NoPod")


@pytest.mark.parametrize(("minutes_apart", "expected"), [(3, "failing"), (6, "ready")])
def test_three_restarts_in_ten_minutes_fail_a_pod_that_looks_ready(minutes_apart, expected):
    def after(restarts):
        at = later(minutes=restarts * minutes_apart)
        exited = Exit(1, "Error", at if restarts else ago(days=1))
        container = Container("main", running=True, restarts=40 + restarts, last_exit=exited)
        return observe([NODE], [AGENT], [pod(AGENT, NODE, containers=(container,))], at=at)

    assert last(map(after, range(4))).daemonsets[0].nodes["n"].state == expected


def test_grace_runs_by_the_clusters_clock():
    slow_clock = ago(minutes=20)
    assert ruling(unready(created_at=slow_clock), at=NOW, cluster_time=slow_clock)[0] == "starting"


def test_a_namespace_selector_is_named():
    refused = unscheduled(
        AGENT, NODE, "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector."
    )
    observation = observe([NODE], [AGENT], [refused], namespaces=(Namespace("u", "agents", {"env": "prod"}),))
    assert "namespace agents needs env=prod" in verdict(observation).nodes["n"].detail


@pytest.mark.parametrize(
    ("tally", "expected"),
    [
        ("1 Insufficient cpu, 25 node(s) didn't satisfy plugin(s) [NodeAffinity]", ["Insufficient cpu"]),
        ("1 Insufficient cpu, 1 Insufficient memory", ["Insufficient cpu", "Insufficient memory"]),
        ("1 Too many pods, 1 node(s) had taint {a: b}, that the pod didn't tolerate", ["Too many pods"]),
        (
            "1 Insufficient nvidia.com/gpu, 5 node(s) didn't match node selector",
            ["Insufficient nvidia.com/gpu"],
        ),
        ("1 Insufficient memory, 2 node(s) is filtered out by the prefilter result", ["Insufficient memory"]),
    ],
)
def test_the_schedulers_remarks_about_other_nodes_are_dropped(tally, expected):
    tail = " preemption: 0/26 nodes are available: 26 Preemption is not helpful for scheduling."
    assert own_remarks(f"0/26 nodes are available: {tally}.{tail}") == expected


@given(
    st.lists(
        st.sampled_from(["nodes are available: ", "1 ", ", ", ". ", "preemption:"]) | st.text(max_size=5)
    )
)
def test_any_scheduler_message_gives_only_its_own_words(pieces):
    message = "".join(pieces)
    assert all(remark in message for remark in own_remarks(message))


@pytest.mark.parametrize(
    ("remark", "reason"),
    [
        ("1 Too many pods", "TooManyPods"),
        ("1 node(s) didn't have free ports for the requested pod ports", "HostPortInUse"),
    ],
)
def test_the_schedulers_refusal_is_named(remark, reason):
    assert ruling(unscheduled(AGENT, NODE, f"0/1 nodes are available: {remark}.")) == ("pending", reason)


@pytest.mark.parametrize(
    ("operator", "value", "is_desired"),
    [
        ("Gt", "900", True),
        ("Gt", "950", False),
        ("Lt", "951", True),
        ("Lt", "950", False),
        ("Gt", "09", False),
    ],
)
def test_a_numeric_toleration_compares_the_taints_value_with_its_own(operator, value, is_desired):
    agent = daemonset(tolerations=[Toleration("sla", operator, value)])
    judged = verdict(observe([node("n", taints=["sla=950:NoSchedule"])], [agent], on=[]))
    assert judged.nodes["n"].desired == is_desired
