"""Changes to a real control plane, made with only the permissions of the two RBAC manifests."""

import shlex
import subprocess
from datetime import timedelta

import pytest
import yaml
from django.core import serializers
from django.utils import timezone

from clusters.changes import drafts, verifying, workflow
from clusters.changes.reverting import draft_revert
from clusters.kube.errors import InputError
from clusters.kube.observation import Toleration
from clusters.models import Change, Cluster
from clusters.pools.edits import RESTARTED_AT
from clusters.pools.syntax import parse_taint
from tests.controlplane.kubelets import NODES, RUNTIME_CLASSES, daemonset_path
from tests.controlplane.plane import STRATEGIC_PATCH
from tests.kube.accounts import MANIFEST
from tests.kube.clients import connected
from tests.pools.driving import finished, pool_draft, queue, settled, step, written
from tests.tools import eventually, program

WRITE_MANIFEST = MANIFEST.with_name("rbac-write.yaml")
GPU = "sku=gpu:NoSchedule"


def grant(plane, edit=lambda role: None):
    role, binding = yaml.safe_load_all(WRITE_MANIFEST.read_text())
    edit(role)
    plane.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all([role, binding]).encode())


@pytest.fixture
def prod(kube, reader, db):
    """`logs` runs on the three nodes of `general`, and is kept off the one of `gpu`."""
    grant(kube.plane)
    kube.add_nodes("general", 3)
    kube.add_nodes("gpu", 1, taints=[GPU])
    kube.add_daemonset("logs", spec={"updateStrategy": {"rollingUpdate": {"maxUnavailable": 3}}})
    cluster = connected(reader.kubeconfig())
    cluster.allow_changes = True
    cluster.save()
    settled(cluster, kube)
    yield cluster
    kube.plane.kubectl("delete", "-f", str(WRITE_MANIFEST))


def taints(kube, name):
    found = kube.plane.get(f"{NODES}/{name}")["spec"].get("taints", [])
    return sorted(f"{each['key']}={each.get('value', '')}:{each['effect']}" for each in found)


def labels(kube, name):
    return kube.plane.get(f"{NODES}/{name}")["metadata"]["labels"]


def test_an_edit_keeps_what_others_put_on_the_nodes_and_its_revert_restores_each(prod, kube):
    kube.set_taints("general-0", ["theirs=1:PreferNoSchedule"])
    kube.set_labels("general-1", {"team": "web"})
    settled(prod, kube)
    draft = pool_draft(prod, "general", add_taints=["batch=true:NoSchedule"], set_labels=["team=data"])
    assert "New nodes will not inherit them" in draft.preview.notes[0]
    change = finished(queue(draft), kube)
    assert change.status == "succeeded", change.result
    assert taints(kube, "general-0") == ["batch=true:NoSchedule", "theirs=1:PreferNoSchedule"]
    assert [(move.kind, len(move.happened)) for move in change.outcome.moves] == [("stranded", 3)]
    assert [event.actor for event in change.events.all()][:2] == ["first", "first"]

    assert finished(queue(draft_revert(change)), kube).status == "succeeded"
    assert taints(kube, "general-0") == ["theirs=1:PreferNoSchedule"]
    assert [labels(kube, f"general-{number}").get("team") for number in range(3)] == [None, "web", None]


@pytest.mark.parametrize(
    "move",
    [
        lambda kube: kube.add_node("general-3", pool="general"),
        lambda kube: kube.set_labels("general-2", {"team": "web"}),
        lambda kube: (kube.delete_node("general-2"), kube.add_node("general-2", pool="general")),
    ],
    ids=["joined", "edited", "replaced"],
)
def test_a_pool_that_moved_since_the_preview_is_not_written(prod, kube, move):
    change = queue(pool_draft(prod, "general", set_labels=["team=data"]))
    move(kube)
    assert written(change).status == "refused"
    assert "team" not in labels(kube, "general-0")


def test_an_edit_that_has_become_more_harmful_is_refused(prod, kube):
    change = queue(pool_draft(prod, "gpu", add_taints=["more=x:NoSchedule"]))
    kube.add_daemonset("driver", tolerations=[{"key": "sku", "operator": "Exists"}])
    settled(prod, kube)
    change = written(change)
    assert (change.status, "default/driver would now lose pods" in change.result) == ("refused", True)


def test_a_partial_failure_says_exactly_which_nodes_changed(prod, kube):
    def only_two_nodes(role):
        role["rules"][0]["resourceNames"] = ["general-0", "general-2"]

    grant(kube.plane, only_two_nodes)
    who = "--as=system:serviceaccount:everynode:everynode"
    eventually(lambda: b"general-2" in kube.plane.kubectl("auth", "can-i", "--list", who))
    change = finished(queue(pool_draft(prod, "general", set_labels=["team=data"])), kube)
    assert (change.status, change.changed_nodes) == ("partial", ["general-0", "general-2"])
    assert list(change.failed_nodes) == ["general-1"]
    assert "Changed 2 of 3 nodes: general-0 and general-2." in change.result
    assert [labels(kube, f"general-{number}").get("team") for number in range(3)] == ["data", None, "data"]


def test_a_gap_is_closed_with_the_narrowest_toleration(prod, kube):
    draft = drafts.draft_gap_fix(prod.daemonsets.get(), [parse_taint(GPU)])
    assert draft.preview.effects[0].starts == ("gpu-0",)
    assert "restarts the DaemonSet's pods on 3 nodes" in draft.preview.cautions[0]
    change = finished(queue(draft), kube)
    assert change.status == "succeeded", change.result
    [toleration] = kube.daemonset("logs")["spec"]["template"]["spec"]["tolerations"]
    assert toleration == {"key": "sku", "operator": "Equal", "value": "gpu", "effect": "NoSchedule"}
    assert (prod.daemonsets.get().covered, prod.findings.open().filter(code="coverage-gap").count()) == (4, 0)

    revert = draft_revert(change)
    assert revert.preview.effects[0].rolled_off == ("gpu-0",)
    assert finished(queue(revert), kube).status == "succeeded"
    assert kube.pods(node="gpu-0") == []


@pytest.mark.parametrize(
    ("budget", "tolerations", "stalls"),
    [
        ({"maxUnavailable": 1}, [], True),
        ({"maxUnavailable": 2}, [], False),
        ({"maxUnavailable": 1}, [{"operator": "Exists"}], True),
        ({"maxUnavailable": 0, "maxSurge": 1}, [], False),
        ({"maxUnavailable": 0, "maxSurge": 1}, [{"operator": "Exists"}], False),
    ],
)
def test_the_preview_foresees_a_rollout_that_a_dead_node_stalls(prod, kube, budget, tolerations, stalls):
    kube.add_daemonset("agent", spec={"updateStrategy": {"rollingUpdate": budget}}, tolerations=tolerations)
    kube.settle()
    kube.kill_node("general-2")
    settled(prod, kube)
    agent = prod.daemonsets.get(name="agent")
    draft = drafts.draft_restart(agent)
    assert ("likely to stall: general-2 is down" in draft.preview.cautions[0]) == stalls
    assert (draft.preview.effects, draft.preview.notes) == ((), ("This leaves out 1 node that is down.",))

    change = written(queue(draft))

    def outcome():
        settled(prod, kube)
        agent.refresh_from_db()
        return agent.observed_generation == 2 and agent.health != "progressing"

    eventually(outcome)
    assert agent.health == ("stalled" if stalls else "healthy")
    assert step(change).status == ("verifying" if stalls else "succeeded")


def test_a_daemonset_that_was_edited_since_the_preview_is_not_written(prod, kube):
    change = queue(drafts.draft_restart(prod.daemonsets.get()))
    kube.set_image("logs", "registry.invalid/logs:2")
    assert written(change).status == "refused"
    assert "annotations" not in kube.daemonset("logs")["spec"]["template"]["metadata"]


def test_a_restart_that_a_dead_worker_has_sent_is_not_sent_again(prod, kube):
    before = {pod["metadata"]["uid"] for pod in kube.pods()}
    change = written(queue(drafts.draft_restart(prod.daemonsets.get())))
    Change.objects.update(status="applying", verifying_since=None)
    assert finished(change, kube).status == "succeeded"
    daemonset = kube.daemonset("logs")
    assert daemonset["metadata"]["generation"] == 2
    assert RESTARTED_AT in daemonset["spec"]["template"]["metadata"]["annotations"]
    assert not before & {pod["metadata"]["uid"] for pod in kube.pods()}


def test_a_rollback_restores_the_whole_template_and_stores_none_of_it(prod, kube):
    def set_password(value, image):
        container = {"name": "agent", "image": image, "env": [{"name": "PASSWORD", "value": value}]}
        patch = {"spec": {"template": {"spec": {"containers": [container]}}}}
        made = kube.plane.patch(daemonset_path("logs"), patch, STRATEGIC_PATCH)
        settled(prod, kube)
        return made["spec"]["template"]

    good = set_password("first-secret", "registry.invalid/logs:2")
    bad = set_password("second-secret", "registry.invalid/logs:3")
    change = written(queue(drafts.draft_rollback(prod.daemonsets.get())))
    # As if the worker had died before it could note its write.
    Change.objects.update(status="applying", verifying_since=None)
    change = finished(change, kube)
    assert change.status == "succeeded", change.result
    assert kube.daemonset("logs")["spec"]["template"] == good
    assert "-secret" not in serializers.serialize("json", [change, *change.events.all()])

    assert finished(queue(draft_revert(change)), kube).status == "succeeded"
    assert kube.daemonset("logs")["spec"]["template"] == bad


def test_a_rollout_that_goes_wrong_is_not_verified(prod, kube, monkeypatch):
    change = written(queue(drafts.draft_restart(prod.daemonsets.get())))
    kube.fail(node="general-1")
    settled(prod, kube)
    assert step(change).status == "verifying"
    Change.objects.update(verifying_since=timezone.now() - verifying.PATIENCE - timedelta(seconds=1))
    change = step(change)
    assert (change.status, "general-1" in change.result) == ("unverified", True), change.result


def test_a_runtime_class_takes_tolerations_and_widens_nothing(prod, kube):
    kube.plane.post(RUNTIME_CLASSES, {"metadata": {"name": "sandbox"}, "handler": "runsc"})
    kube.add_daemonset("scanner", runtimeClassName="sandbox")
    settled(prod, kube)
    draft = drafts.draft_runtime_class(prod, "sandbox", [Toleration("sku", "Exists")])
    assert "do not widen a DaemonSet's placement" in draft.preview.cautions[0]
    change = finished(queue(draft), kube)
    assert change.status == "succeeded", change.result
    scheduling = kube.plane.get(f"{RUNTIME_CLASSES}/sandbox")["scheduling"]
    assert (scheduling, kube.pods(node="gpu-0")) == (
        {"tolerations": [{"key": "sku", "operator": "Exists"}]},
        [],
    )
    assert finished(queue(draft_revert(change)), kube).status == "succeeded"
    assert not kube.plane.get(f"{RUNTIME_CLASSES}/sandbox").get("scheduling", {}).get("tolerations")


@pytest.mark.parametrize("is_made_again", [False, True])
def test_a_daemonset_that_was_deleted_since_the_preview_is_not_written(prod, kube, is_made_again):
    change = queue(drafts.draft_restart(prod.daemonsets.get()))
    kube.plane.delete(daemonset_path("logs"))
    if is_made_again:
        kube.add_daemonset("logs")
    change = written(change)
    assert (change.status, "was deleted" in change.result) == ("refused", True), change.result


def test_withdrawing_leave_to_write_stops_a_queued_change(prod, kube):
    change = queue(pool_draft(prod, "general", set_labels=["team=data"]))
    Cluster.objects.update(allow_changes=False)
    change = written(change)
    assert (change.status, "read-only" in change.result) == ("failed", True)
    assert "team" not in labels(kube, "general-0")
    with pytest.raises(InputError, match="Only an edit that was applied"):
        draft_revert(change)


def test_the_copied_commands_do_what_was_previewed(prod, kube):
    def run_copy(draft):
        [script] = [
            each["text"] for each in workflow.propose(draft, "first").exports if each["format"] == "kubectl"
        ]
        options = [f"--kubeconfig={kube.plane.kubeconfig_path}", f"--cache-dir={kube.plane.folder / 'cache'}"]
        alias = f'kubectl() {{ {shlex.join([program("kubectl"), *options])} "$@"; }}\n'
        subprocess.run(["sh", "-ec", alias + script], check=True, capture_output=True)
        settled(prod, kube)

    run_copy(pool_draft(prod, "gpu", remove_taints=["sku"], add_taints=["a:NoSchedule"], set_labels=["b="]))
    assert (taints(kube, "gpu-0"), labels(kube, "gpu-0")["b"]) == (["a=:NoSchedule"], "")
    run_copy(drafts.draft_gap_fix(prod.daemonsets.get(), [parse_taint("a:NoSchedule")]))
    assert len(kube.pods()) == 4
    run_copy(drafts.draft_rollback(prod.daemonsets.get()))
    assert len(kube.pods()) == 3
    run_copy(drafts.draft_restart(prod.daemonsets.get()))
    assert RESTARTED_AT in kube.daemonset("logs")["spec"]["template"]["metadata"]["annotations"]
