"""Several causes, other agents, revisions and contrast."""

import random

import pytest
from msgspec import convert
from msgspec.structs import replace

from clusters.analysis.assessment import assess
from clusters.analysis.causes.advice import kinds
from clusters.analysis.causes.contrast import HINT_ATTRIBUTES
from clusters.analysis.causes.quoting import abridged
from clusters.analysis.causes.revisions import differences
from clusters.kube import wire
from clusters.kube.blueprints import blueprint_of
from clusters.kube.observation import Claim, Condition, Container, Event, Exit
from tests.analysis.judging import verdict
from tests.builders import NOW, ago, daemonset, event, node, nodes, observe, pod, pods

AGENT = daemonset()
NO_NETWORK = Condition("Ready", "False", message="NetworkReady=false", last_transition_time=ago(hours=1))


def dying(owner, on, message="", reason="Error", limit=None, **fields):
    ended = Exit(1, reason, NOW, message=message)
    container = Container("main", restarts=9, waiting_reason="CrashLoopBackOff", last_exit=ended)
    return pod(owner, on, ready=False, containers=(replace(container, memory_limit=limit),), **fields)


def stuck(owner, on):
    container = Container("main", waiting_reason="ContainerCreating")
    return pod(owner, on, ready=False, phase="Pending", containers=(container,))


def test_several_causes_are_told_apart_and_the_widest_leads():
    fleet = nodes(6)
    broken = [dying(AGENT, each, f"cannot reach 10.0.0.{place}") for place, each in enumerate(fleet[:2])]
    broken.append(dying(AGENT, fleet[2], reason="OOMKilled", limit=64 * 2**20))
    judged = verdict(observe(fleet, [AGENT], [*broken, *pods(AGENT, fleet[3:])]))

    assert [(each.code, len(each.nodes)) for each in judged.causes] == [("crash", 2), ("out-of-memory", 1)]
    assert judged.summary.endswith("On general-2 it is OOM-killed at its memory limit of 64Mi.")
    assert "10.0.0.1" in judged.nodes["general-1"].detail


def test_two_arm_nodes_of_five_are_a_hint_and_no_suspect():
    well, arm = nodes(3), [node(name, info={"architecture": "arm64"}) for name in "ab"]
    judged = verdict(observe([*well, *arm], [AGENT], [*pods(AGENT, well), *(dying(AGENT, n) for n in arm)]))
    assert (judged.suspects, [hint.value for hint in judged.hints]) == ((), ["arm64"])
    assert "A hint, not proof: they are the only nodes with architecture arm64." in judged.summary


@pytest.mark.parametrize(("own", "is_named"), [(65, True), (15, False)])
def test_a_busy_node_is_named_only_if_it_stands_out(own, is_named):
    fleet = nodes(4)
    workloads = {each.name: (Claim(pods=12),) for each in fleet} | {"general-0": (Claim(pods=own),)}
    everyone = [dying(AGENT, fleet[0], reason="OOMKilled"), *pods(AGENT, fleet[1:])]
    summary = verdict(observe(fleet, [AGENT], everyone, workloads=workloads)).summary
    assert ("On general-0, which has 66 pods where the others have at most 13, it" in summary) is is_named
    assert ("pods" in summary) is is_named


@pytest.mark.parametrize(
    ("other", "said", "code"),
    [
        ("gpu-driver", "the driver is not loaded", "waits-for-agent"),
        ("kube-proxy", "dial tcp 10.96.0.1:443: i/o timeout", "waits-for-agent"),
        ("log-shipper", "the driver is not loaded", "crash"),
        ("gpu-driver", "the licence has expired", "crash"),
    ],
)
def test_another_agent_is_named_only_where_something_links_them(other, said, code):
    fleet, other = nodes(4), daemonset(other)
    broken = [dying(AGENT, fleet[0], said), dying(other, fleet[0], "no headers")]
    [cause] = verdict(
        observe(fleet, [AGENT, other], [*broken, *pods(AGENT, fleet[1:]), *pods(other, fleet[1:])])
    ).causes
    assert cause.code == code
    assert (f"waits for {other.subject}" in cause.sentence and "no headers" in cause.sentence) is (
        code != "crash"
    )


def test_a_network_plugin_is_the_cause_of_its_node_and_the_others_are_its_victims():
    down, cni = replace(node("new"), conditions=(NO_NETWORK,)), daemonset("calico-node")
    everyone = [stuck(cni, down), stuck(AGENT, down)]
    said = (
        'MountVolume.SetUp failed for volume "bin" : hostPath type check failed: /opt/cni is not a directory'
    )
    events = (event(everyone[0], "FailedMount", said),)
    plugin, victim = assess(observe([down], [cni, AGENT], everyone, events=events)).daemonsets

    assert (plugin.health, victim.nodes["new"].state) == ("degraded", "node_down")
    assert plugin.summary.endswith(
        "/opt/cni does not exist, or is not a directory. That keeps the node NotReady."
    )


@pytest.mark.parametrize(
    ("used", "words"), [("80Gi", "its own container main used up (80Gi)"), ("48Ki", "only 48Ki")]
)
def test_an_eviction_is_explained_by_the_pod_that_was_replaced(used, words):
    on = node("one", allocatable={"ephemeral-storage": 100 * 2**30})
    refused = pod(
        AGENT,
        on,
        ready=False,
        phase="Failed",
        reason="Evicted",
        message="The node had condition: [DiskPressure].",
    )
    said = f"The node was low on resource: ephemeral-storage. Container main was using {used}, request is 0."
    first = Event("e", "gone", "Evicted", said, ago(minutes=20), pod="agents/agent-abcde", node_name="one")
    summary = verdict(observe([on], [AGENT], [refused], events=(first,))).summary
    assert words in summary
    assert "refused under DiskPressure" in summary


def test_a_revision_names_what_changed_and_never_a_value_or_an_argument():
    def blueprint(memory, secret, **more):
        container = {"name": "main", "image": "a:1", "resources": {"limits": {"memory": memory}}}
        container |= {"env": [{"name": "KEY", "value": secret}], "args": [f"--key={secret}"], **more}
        return blueprint_of(convert({"containers": [container]}, wire.TemplateSpec))

    old = blueprint("200Mi", "hunter2")
    new = blueprint("50Mi", "swordfish", volumeMounts=[{"name": "logs", "mountPath": "/logs"}])
    assert list(differences(old, new)) == [
        "changes the memory limit from 200Mi to 50Mi",
        "adds mount /logs (logs)",
        "changes variable KEY",
        "changes the command line",
    ]
    assert "swordfish" not in repr(new)


def test_all_advice_is_about_attributes_that_nodes_are_compared_by():
    assert {name for _, advice in kinds() for name in advice.about} <= {*HINT_ATTRIBUTES, "role"}


def test_a_long_error_loses_its_outer_clauses_and_keeps_its_reason():
    error = "cannot start: " + "while setting up one more layer: " * 9 + "open /dev/kvm: permission denied"
    assert abridged(error, 100).endswith("layer: open /dev/kvm: permission denied")
    assert len(abridged(error, 100)) <= 100


def test_no_summary_is_over_300_characters_and_each_holds_its_first_cause():
    chance = random.Random(1)

    def text(most):
        return "".join(chance.choices("abcdefg: .", k=chance.randrange(1, most)))

    for _ in range(80):
        agent = daemonset(version=2)
        fleet = [node(f"{'n' * chance.randrange(250)}{n}", info={"os_image": text(200)}) for n in range(7)]
        broken = [dying(agent, each, text(500)) for each in fleet[: chance.randrange(1, 6)]]
        well = pods(agent, fleet[len(broken) :], chance.choice([1, 2]))
        judged = verdict(observe(fleet, [agent], [*broken, *well]))
        assert len(judged.summary) <= 300
        assert judged.causes[0].sentence in judged.summary
