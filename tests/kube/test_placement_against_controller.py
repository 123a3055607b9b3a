"""On random nodes and templates, placement must equal the real DaemonSet controller's on every pair."""

import random
from collections import Counter

import pytest

from clusters.analysis.placement import Placer
from tests.controlplane.kubelets import NODES, daemonset_path
from tests.kube.clients import read
from tests.selection import seeds
from tests.tools import eventually

NODE_NAMES = [f"node-{number}" for number in range(16)]
DAEMONSET_NAMES = [f"agent-{number}" for number in range(60)]
LABEL_KEYS = ["zone", "example.com/tier", "size"]
LABEL_VALUES = ["a", "b", "", "3", "007", "10", "9223372036854775808"]
CONDITIONS = ["not-ready", "unreachable", "unschedulable", "network-unavailable", "out-of-service"]
CONDITIONS += ["disk-pressure", "memory-pressure", "pid-pressure"]
TAINT_KEYS = ["gpu", "spot"] * 4 + [f"node.kubernetes.io/{name}" for name in CONDITIONS]
TAINT_VALUES = ["", "x", "y"]
EFFECTS = ["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]


def some(rng, make, *counts):
    return [make(rng) for _ in range(rng.choice(counts))]


def label(rng):
    return rng.choice(LABEL_KEYS), rng.choice(LABEL_VALUES)


def taints(rng):
    pairs = dict.fromkeys(some(rng, lambda _: (rng.choice(TAINT_KEYS), rng.choice(EFFECTS)), 0, 1, 1, 2))
    return [{"key": key, "effect": effect, "value": rng.choice(TAINT_VALUES)} for key, effect in pairs]


def toleration(rng):
    effect, operator = rng.choice(["", *EFFECTS]), rng.choice(["", "Equal", "Exists"])
    made = {"key": rng.choice(TAINT_KEYS), "operator": operator, "effect": effect}
    if operator != "Exists":
        made["value"] = rng.choice(TAINT_VALUES)
    elif rng.random() < 0.25:
        made["key"] = ""
    return made | ({"tolerationSeconds": 60} if effect == "NoExecute" and rng.random() < 0.5 else {})


def expression(rng):
    operator = rng.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    count = {"In": 3, "NotIn": 2, "Gt": 1, "Lt": 1}.get(operator, 0)
    return {"key": rng.choice(LABEL_KEYS), "operator": operator, "values": rng.sample(LABEL_VALUES, count)}


def field(rng):
    return {
        "key": "metadata.name",
        "operator": rng.choice(["In", "NotIn"]),
        "values": [rng.choice(NODE_NAMES)],
    }


def term(rng):
    return {
        "matchExpressions": some(rng, expression, 0, 1, 1, 1, 2),
        "matchFields": some(rng, field, 0, 0, 0, 1),
    }


def template(rng):
    spec = {
        "nodeSelector": dict(some(rng, label, 0, 0, 0, 0, 1, 2)),
        "tolerations": some(rng, toleration, 0, 1, 2, 4),
        "hostNetwork": rng.random() < 0.4,
        "nodeName": rng.choice(NODE_NAMES) if rng.random() < 0.08 else "",
    }
    if terms := some(rng, term, 0, 1, 1, 2):
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        spec["affinity"] = {"nodeAffinity": required}
    return spec


def placements(observation):
    placers = {daemonset.name: Placer(daemonset.scheduling) for daemonset in observation.daemonsets}
    return {(name, node.name): place(node) for name, place in placers.items() for node in observation.nodes}


def assert_controller_agrees(kube, round_number, had_pod):
    """Returns the pairs that hold a pod. The controller leaves one where it may stay, wanted or not."""
    for name in DAEMONSET_NAMES:
        # A new generation makes it look again, and say when it has.
        kube.plane.patch(daemonset_path(name), {"spec": {"minReadySeconds": round_number}})
    judged = placements(read(kube.plane.kubeconfig())[0])
    expected = {pair for pair, it in judged.items() if it.desired or (it.keeps_pod and pair in had_pod)}
    desired = Counter(name for (name, _), placement in judged.items() if placement.desired)

    def agrees():
        observation = read(kube.plane.kubeconfig())[0]
        names = {daemonset.uid: daemonset.name for daemonset in observation.daemonsets}
        actual = {(names[pod.owner_uid], pod.node_name) for pod in observation.pods if not pod.gone_by}
        differences = {pair: judged[pair] for pair in actual ^ expected}
        for daemonset in observation.daemonsets:
            counted = daemonset.status.observed_generation, daemonset.status.desired_number_scheduled
            if counted != (daemonset.generation, desired[daemonset.name]):
                differences[daemonset.name] = counted
        print(differences)
        return not differences

    eventually(agrees, interval=1)
    return expected, judged


@pytest.mark.parametrize("seed", seeds(2))
def test_placement_equals_the_controllers(kube, seed):
    rng = random.Random(seed)
    for name in NODE_NAMES:
        kube.add_node(name, labels=dict(some(rng, label, 1, 3, 5)), taints=taints(rng))
    for name in DAEMONSET_NAMES:
        kube.add_daemonset(name, **template(rng))
    had_pod, _ = assert_controller_agrees(kube, 1, set())

    for name in NODE_NAMES:
        change = {"metadata": {"labels": dict(some(rng, label, 0, 1))}, "spec": {"taints": taints(rng)}}
        kube.plane.patch(f"{NODES}/{name}", change)
    has_pod, judged = assert_controller_agrees(kube, 2, had_pod)

    # The random cases reach every outcome.
    assert {it.mismatch for it in judged.values()} == {"", "NodeName", "NodeSelector", "NodeAffinity"}
    assert has_pod - had_pod
    assert any(not judged[pair].desired for pair in has_pod)
    assert any(judged[pair].taints for pair in had_pod - has_pod)
