"""Stopping a change, noticing one that was made by hand, and what a change is judged against."""

import pytest
import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.changes import drafts, progress, workflow
from clusters.changes.documents import change_document
from clusters.changes.reverting import draft_revert
from clusters.errors import InputError
from clusters.kube.observation import Toleration
from clusters.models import Change
from tests.controlplane.kubelets import NODES, RUNTIME_CLASSES, daemonset_path
from tests.pools.driving import (
    exported,
    finished,
    kubectl_of,
    noticed,
    pool_draft,
    queue,
    run_script,
    settled,
    step,
    written,
)

JSON_PATCH = "application/json-patch+json"
GPU = "sku=gpu:NoSchedule"


@pytest.fixture
def prod(writable, kube):
    """`logs` runs on the three nodes of `general`, and is kept off the one of `gpu`."""
    kube.add_nodes("general", 3)
    kube.add_nodes("gpu", 1, taints=[GPU])
    kube.add_daemonset("logs", spec={"updateStrategy": {"rollingUpdate": {"maxUnavailable": 3}}})
    settled(writable, kube)
    return writable


def taint_keys(kube):
    return [[taint["key"] for taint in node["spec"].get("taints", ())] for node in kube.plane.items(NODES)]


def set_tolerations(kube, *tolerations):
    kube.plane.patch(daemonset_path("logs"), {"spec": {"template": {"spec": {"tolerations": tolerations}}}})


@pytest.mark.on_postgres
def test_a_running_change_is_stopped_between_nodes_and_reverted(prod, kube, monkeypatch, operator_client):
    change, note_node, seen = (
        queue(pool_draft(prod, "general", add_taints=["a:NoExecute"])),
        progress.note_node,
        [],
    )

    def stop_after_the_first(running, name, failure=""):
        note_node(running, name, failure)
        if not failure:
            seen.extend(change_document(Change.objects.get())["changed_nodes"])
            operator_client.post(f"/changes/{change.pk}/stop/")

    with monkeypatch.context() as patch:
        patch.setattr(progress, "note_node", stop_after_the_first)
        change = finished(change, kube)
    assert (change.status, change.changed_nodes, seen) == ("stopped", ["general-0"], ["general-0"])
    assert change.result == "Stopped by operator. Changed 1 of 3 nodes: general-0."
    assert taint_keys(kube) == [["a"], [], [], ["sku"]]
    with pytest.raises(InputError, match="already ended"):
        workflow.stop(finished(queue(draft_revert(change)), kube), "first")
    assert (taint_keys(kube), len(kube.pods())) == ([[], [], [], ["sku"]], 3)


def test_progress_does_not_rewrite_the_change_for_each_node(prod):
    def updates(pool):
        Change.objects.all().delete()
        change = queue(pool_draft(prod, pool, set_labels=["a=1"]))
        with CaptureQueriesContext(connection) as queries:
            assert written(change).status == "verifying"
        return sum(query["sql"].startswith('UPDATE "clusters_change"') for query in queries)

    assert updates("general") == updates("gpu")


def test_a_change_is_judged_against_a_failure_that_was_there_before(prod, kube):
    kube.fail(node="general-1")
    settled(prod, kube)
    assert prod.daemonsets.get().health == "degraded"
    change = finished(
        queue(drafts.draft_tolerations(prod.daemonsets.get(), [Toleration("sku", "Exists")])), kube
    )
    assert (change.status, "as it was before" in change.result) == ("succeeded", True), change.result

    change = written(queue(drafts.draft_restart(prod.daemonsets.get())))
    kube.fail(node="general-2")
    settled(prod, kube)
    assert step(change).status == "verifying"


def test_each_kind_of_proposal_is_noticed_when_its_command_is_run(prod, kube):
    def by_hand(draft):
        change = workflow.propose(draft, "first")
        assert noticed(change).status == "proposed"
        assert run_script(exported(draft)["kubectl"], kubectl=kubectl_of(kube.plane)).stderr == ""
        settled(prod, kube)
        change = finished(noticed(change), kube)
        assert (change.status, change.by_hand, change.applied_by) == ("succeeded", True, ""), change.result
        return change

    assert by_hand(pool_draft(prod, "gpu", set_labels=["a=1"])).changed_nodes == ["gpu-0"]
    by_hand(drafts.draft_tolerations(prod.daemonsets.get(), [Toleration("sku", "Exists")]))
    rollback = drafts.draft_rollback(prod.daemonsets.get())
    assert rollback.preview.effects[0].rolled_off == ("gpu-0",)
    by_hand(rollback)
    by_hand(drafts.draft_restart(prod.daemonsets.get()))


def test_what_another_change_did_is_not_put_down_to_a_hand(prod, kube):
    draft = pool_draft(prod, "gpu", set_labels=["a=1"])
    theirs, ours = workflow.propose(draft, "second"), finished(queue(draft), kube)
    assert noticed(theirs).result == f"Change {ours.pk} has already made this edit."


def test_exports_that_are_run_late_drop_nothing(prod, kube):
    kube.plane.post(RUNTIME_CLASSES, {"metadata": {"name": "sandbox"}, "handler": "runsc"})
    settled(prod, kube)
    wanted, theirs = [Toleration("sku", "Exists")], {"key": "theirs", "operator": "Exists"}
    commands = [
        exported(draft)["kubectl"]
        for draft in (
            drafts.draft_tolerations(prod.daemonsets.get(), wanted),
            drafts.draft_runtime_class(prod, "sandbox", wanted),
        )
    ]
    patch = exported(pool_draft(prod, "gpu", add_taints=["a:NoSchedule"], remove_taints=["sku"]))["yaml"]

    set_tolerations(kube, theirs)
    kube.set_taints("gpu-0", [GPU, "theirs:NoSchedule"])
    statuses = [
        run_script(command, kubectl=kubectl_of(kube.plane)).returncode for command in (*commands, commands[1])
    ]
    assert statuses == [1, 0, 1]
    assert kube.daemonset("logs")["spec"]["template"]["spec"]["tolerations"] == [theirs]
    kube.plane.patch(f"{NODES}/gpu-0", yaml.safe_load(patch), JSON_PATCH)
    assert taint_keys(kube)[-1] == ["theirs", "a"]
