"""Previews a random edit, makes it on the real control plane, and compares with what the controller did."""

import random
from collections import Counter

import pytest

from tests.controlplane.kubelets import DAEMONSETS, NODES, daemonset_path
from tests.pools.driving import finished, pool_draft, queue, settled
from tests.selection import seeds

POOLS = ["a", "b", "c"]
LABELS = [f"{key}={value}" for key in ("tier", "disk") for value in "xy"]
TAINTS = [f"{key}=x:{effect}" for key in ("gpu", "spot") for effect in ("NoSchedule", "NoExecute")]
EDITS = 8


def pairs(texts):
    return dict(text.split("=") for text in texts)


def template(rng):
    tolerations = [
        {"key": rng.choice(["gpu", "spot"]), "operator": "Exists", "effect": effect}
        for effect in rng.sample(["", "NoSchedule", "NoExecute"], rng.choice([0, 1, 2]))
    ]
    spec = {"tolerations": tolerations, "nodeSelector": pairs(rng.sample(LABELS, rng.choice([0, 0, 1])))}
    if rng.random() < 0.3:
        unwanted = {"key": "disk", "operator": "NotIn", "values": [rng.choice("xy")]}
        terms = {"nodeSelectorTerms": [{"matchExpressions": [unwanted]}]}
        spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    return spec


def random_marks(rng):
    taint, label = rng.choice(TAINTS), rng.choice(LABELS)
    choices = {
        "add_taints": [taint],
        "remove_taints": [rng.choice(["gpu", "spot"])],
        "set_labels": [label],
        "remove_labels": [rng.choice(["tier", "disk"])],
    }
    return dict(rng.sample(sorted(choices.items()), rng.choice([1, 2])))


def pods(kube):
    return {(pod["metadata"]["labels"]["app"], pod["spec"]["nodeName"]) for pod in kube.pods()}


def misscheduled(kube):
    """The controller's own count of pods on nodes where it no longer wants them."""
    for daemonset in kube.plane.items(DAEMONSETS):
        # A node's edit alone does not always make it count again.
        spec = {"revisionHistoryLimit": daemonset["spec"]["revisionHistoryLimit"] + 1}
        kube.plane.patch(daemonset_path(daemonset["metadata"]["name"]), {"spec": spec})
    kube.settle()
    found = kube.plane.items(DAEMONSETS)
    return Counter({each["metadata"]["name"]: each["status"]["numberMisscheduled"] for each in found})


def predicted(preview, move):
    return {(effect.name, node) for effect in preview.effects for node in getattr(effect, move)}


def assert_a_new_node_gets_what_was_said(kube, draft):
    spec = draft.edit.after
    kube.add_node("new", labels=spec.node_labels, taints=list(map(str, spec.node_taints)))
    kube.settle()
    got = {name for name, node in pods(kube) if node == "new"}
    assert {effect.name: effect.name in got for effect in draft.preview.effects} == {
        effect.name: effect.new_after for effect in draft.preview.effects
    }
    kube.delete_node("new")


@pytest.mark.parametrize("seed", seeds(2))
def test_the_preview_equals_what_the_controller_does(writable, kube, seed):
    rng, seen = random.Random(seed), Counter()
    for pool in POOLS:
        kube.add_nodes(
            pool, 2, labels=pairs(rng.sample(LABELS, 2)), taints=rng.sample(TAINTS, rng.choice([0, 1]))
        )
        kube.plane.patch(f"{NODES}/{pool}-0", {"metadata": {"labels": pairs([rng.choice(LABELS)])}})
    for number in range(12):
        kube.add_daemonset(f"agent-{number}", **template(rng))
    stranded = misscheduled(kube)

    for _ in range(EDITS):
        settled(writable, kube)
        while not (draft := pool_draft(writable, rng.choice(POOLS), **random_marks(rng))).edit.differences():
            pass
        before = pods(kube)
        was_stranded = set(
            writable.daemonsets.filter(node_states__state="stranded").values_list(
                "name", "node_states__node__name"
            )
        )
        change = finished(queue(draft), kube)
        moves = {move: predicted(draft.preview, move) for move in ("stops", "starts", "stranded", "rescued")}
        now_stranded = misscheduled(kube)

        assert (before - pods(kube), pods(kube) - before) == (moves["stops"], moves["starts"])
        stranded.update(name for name, _ in moves["stranded"])
        stranded.subtract(name for name, _ in moves["rescued"] | (moves["stops"] & was_stranded))
        assert stranded == now_stranded
        assert change.status == "succeeded", change.result
        assert_a_new_node_gets_what_was_said(kube, draft)
        seen.update({move: len(found) for move, found in moves.items()})

    assert min(seen[move] for move in ("stops", "starts", "stranded")) > 0, seen
