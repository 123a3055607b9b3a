"""Edits through the three Azure APIs, against the stand-in. Public bug reports are named where they apply."""

import multiprocessing
import threading
from datetime import timedelta

import pytest
from django.db import connections
from django.utils import timezone

from clusters.changes import drafts, linking, worker
from clusters.changes.inventory import find_pool, pool_summaries
from clusters.changes.reverting import draft_revert
from clusters.kube.errors import InputError
from clusters.models import AzureLink, Change, Cluster
from clusters.pools.spec import CloudProviderProfile, changed_fields
from clusters.pools.syntax import parse_mark_edit
from clusters.recording.recorder import record
from tests import builders as build
from tests.pools.arm import AKS, ARC, HYBRID, SPOT_KEY
from tests.pools.driving import accepted, finished, link, pool_draft, queue, refreshed, settled, step, written

every_api = pytest.mark.parametrize("arm", [AKS, ARC, HYBRID], indirect=True, ids=["aks", "arc", "hybrid"])
SPOT_TAINT = f"{SPOT_KEY}=spot:NoSchedule"
SPOT = {"scaleSetPriority": "Spot", "nodeLabels": {SPOT_KEY: "spot"}, "nodeTaints": [SPOT_TAINT]}
AUTOSCALED = {"enableAutoScaling": True, "minCount": 1, "maxCount": 5}


def observe(cluster, nodes, on=None):
    record(cluster, build.observe(nodes, [build.daemonset("logs")], at=timezone.now(), on=on))


def edit(cluster, fields=None, **marks):
    refreshed(cluster.azure_link)
    return written(queue(pool_draft(cluster, "general", fields, **marks)))


@every_api
def test_it_lists_every_page_and_pools_with_no_nodes(linked, arm):
    for name in ("empty", "more", "most", "last"):
        arm.add(name, count=0)
    assert refreshed(linked.azure_link).error == ""
    assert {pool.name: pool.nodes for pool in pool_summaries([linked])} == (
        dict.fromkeys(arm.pools, 0) | {"general": 2}
    )
    del arm.pools["empty"]
    assert "empty" not in refreshed(linked.azure_link).pools.values_list("name", flat=True)


@every_api
@pytest.mark.parametrize("keeps_omitted", [True, False])
def test_it_creates_edits_scales_autoscales_and_deletes(linked, arm, keeps_omitted):
    arm.behaviour.keeps_omitted = keeps_omitted
    Change.objects.all().delete()

    def apply(draft):
        accepted(draft)
        return find_pool(linked, "batch").spec if "batch" in arm.pools else None

    fields = {"name": "batch", "vm_size": "Standard_D8s_v5", "count": 2, "tags": {"cost centre": "47"}}
    fields |= {"location": "westeurope"} if arm.api is HYBRID else {}
    marks = parse_mark_edit(add_taints=["batch=true:NoSchedule"], set_labels=["team=data"])
    made = apply(drafts.draft_new_pool(linked, marks, fields))
    assert (made.count, made.tags, made.marks.lines()) == (
        2,
        fields["tags"],
        ["team=data", "batch=true:NoSchedule"],
    )

    assert apply(pool_draft(linked, "batch", set_labels=["tier=2"])).node_labels == {
        "team": "data",
        "tier": "2",
    }
    assert apply(pool_draft(linked, "batch", {"count": 4})).count == 4
    switch = {} if arm.api is HYBRID else {"autoscaling": True}
    scaled = apply(pool_draft(linked, "batch", switch | {"min_count": 1, "max_count": 6}))
    assert (scaled.min_count, scaled.max_count, scaled.node_taints) == (1, 6, made.node_taints)
    if switch:
        assert apply(pool_draft(linked, "batch", {"autoscaling": False})).max_count is None
        assert "minCount" not in arm.properties("batch")
    assert apply(drafts.draft_pool_deletion(linked, "batch")) is None
    assert [pool.name for pool in pool_summaries([linked])] == ["general"]


@every_api
def test_a_deletion_is_reverted_by_making_the_pool_again_and_that_by_deleting_it(linked, arm):
    top = {"location": "westeurope"} if arm.api is HYBRID else {}
    marks = SPOT if arm.api is AKS else {"nodeLabels": {"team": "data"}, "nodeTaints": ["a=b:NoSchedule"]}
    arm.add("batch", top, count=3, **marks)
    refreshed(linked.azure_link)
    was = find_pool(linked, "batch").spec

    remaking = draft_revert(accepted(drafts.draft_pool_deletion(linked, "batch")))
    assert "subnet" in remaking.preview.cautions[0]
    remade = accepted(remaking)
    assert changed_fields(was, find_pool(linked, "batch").spec) == []
    accepted(draft_revert(remade))
    assert "batch" not in arm.pools


def test_turning_the_autoscaler_off_is_reverted_without_setting_a_count(linked, arm):
    arm.add("general", **AUTOSCALED)
    refreshed(linked.azure_link)
    accepted(draft_revert(accepted(pool_draft(linked, "general", {"autoscaling": False, "count": 4}))))
    assert arm.properties("general").items() >= (AUTOSCALED | {"count": 4}).items()


@pytest.mark.parametrize("arm", [HYBRID], indirect=True, ids=["hybrid"])
def test_the_hybrid_api_keeps_all_18_fields(linked, arm):
    fields = {"name": "racks", "location": "westeurope", "count": 2, "min_count": 1, "max_count": 3}
    fields |= {"max_pods": 50, "mode": "LB", "os_type": "Windows", "vm_size": "Standard_A4_v2"}
    fields |= {"availability_zones": ("rack1",), "node_image_version": "1.2", "tags": {"a": "b"}}
    fields |= {"cloud_provider_profile": CloudProviderProfile(("subnet",), ("space",))}
    marks = parse_mark_edit(add_taints=["k=v:NoSchedule"], set_labels=["k=v"])
    draft = drafts.draft_new_pool(linked, marks, fields)
    assert "retired" in draft.preview.notes[0]
    written(queue(draft))
    spec = find_pool(linked, "racks").spec
    assert {name: getattr(spec, name) for name in fields} == fields
    assert (spec.cluster, spec.resource_group, spec.status.ready_replicas) == ("prod", "platform", 2)
    assert spec.marks.lines() == ["k=v", "k=v:NoSchedule"]


def test_a_label_edit_keeps_the_spot_marks_and_fields_that_we_do_not_know(linked, arm):
    """Azure/AKS#3152."""
    arm.add("general", **SPOT, upgradeSettings={"maxSurge": "33%"})
    assert edit(linked, set_labels=["team=data"]).status == "verifying"
    pool = arm.properties("general")
    assert pool["nodeLabels"] == {SPOT_KEY: "spot", "team": "data"}
    assert (pool["nodeTaints"], pool["upgradeSettings"]) == ([SPOT_TAINT], {"maxSurge": "33%"})
    with pytest.raises(InputError, match="belongs to the platform"):
        queue(pool_draft(linked, "general", remove_labels=[SPOT_KEY]))


def test_removing_the_last_taint_label_and_tag_clears_them(linked, arm):
    """Azure/azure-service-operator#3522."""
    arm.add("general", nodeTaints=["a=b:NoSchedule"], nodeLabels={"a": "b"}, tags={"a": "b"})
    assert edit(linked, {"tags": {}}, remove_taints=["a"], remove_labels=["a"]).status == "verifying"
    assert not {"nodeTaints", "nodeLabels", "tags"} & arm.properties("general").keys()


def test_a_success_that_changed_nothing_is_not_believed(linked, arm):
    arm.behaviour.on_success = lambda name: arm.add(name, nodeLabels={})
    change = edit(linked, set_labels=["team=data"])
    assert (change.status, "does not show the edit to its labels" in change.result) == ("unverified", True)


def test_an_autoscaled_spot_pool_is_edited_from_its_live_state(linked, arm):
    """terraform-provider-azurerm#4543 and pulumi-azure-native#959."""
    arm.add("general", **SPOT, **AUTOSCALED)
    refreshed(linked.azure_link)
    change = queue(pool_draft(linked, "general", {"max_count": 9}))
    arm.add("general", count=4)
    assert written(change).status == "verifying"
    assert (arm.properties("general")["count"], arm.properties("general")["maxCount"]) == (4, 9)
    assert "autoscaler sets the count" in pool_draft(linked, "general", {"count": 3}).problems[0].message


def test_new_bounds_show_the_scale_that_they_imply(linked, arm):
    """aws/containers-roadmap#1637."""
    arm.add("general", **AUTOSCALED)
    refreshed(linked.azure_link)
    assert (
        "imply scaling from 2 to 4 nodes" in pool_draft(linked, "general", {"min_count": 4}).preview.notes[0]
    )
    assert pool_draft(linked, "general", {"min_count": 6}).problems[0].field == "max_count"


def test_a_taint_that_the_nodes_lack_is_drift(linked, arm):
    """Azure/AKS#2870."""
    arm.add("general", nodeTaints=["a=b:NoSchedule"])
    refreshed(linked.azure_link)
    tainted, plain = build.node("general-0", taints=["a=b:NoSchedule"]), build.node("general-1")
    observe(linked, [tainted, plain], on=[plain])
    [drift] = find_pool(linked, "general").drift()
    assert (drift.nodes, "a=b:NoSchedule" in drift.text) == (("general-1",), True)
    assert linked.findings.open().get(code="pool-drift").nodes == ["general-1"]


def test_changes_to_one_cluster_take_turns(linked, arm):
    """Azure/AKS#1913."""
    arm.add("other")
    refreshed(linked.azure_link)
    first, second = (queue(pool_draft(linked, name, {"tags": {"a": "b"}})) for name in ("general", "other"))
    assert worker.due_changes() == [first.pk]
    assert (step(first).status, step(second).status, len(arm.writes)) == ("applying", "queued", 1)
    written(first)
    observe(linked, build.nodes(2))
    assert step(first).status == "succeeded"
    assert (written(second).status, len(arm.writes)) == ("verifying", 2)


@pytest.mark.parametrize("ending", ["Failed", "Canceled"])
def test_an_operation_that_does_not_succeed_fails_the_change(linked, arm, ending):
    arm.behaviour.ending = ending
    change = edit(linked, {"count": 9})
    assert (change.status, ending in change.result) == ("failed", True)
    assert ("too few vCPUs" in change.result) == (ending == "Failed")


def test_a_deletion_that_fails_keeps_the_pool(linked, arm):
    arm.behaviour.ending = "Failed"
    assert written(queue(drafts.draft_pool_deletion(linked, "general"))).status == "failed"
    assert find_pool(linked, "general").spec.status.provisioning_state == "Failed"


@pytest.mark.parametrize("wraps_errors", [True, False])
def test_a_refusal_is_quoted_in_either_shape_and_not_retried(linked, arm, wraps_errors):
    arm.behaviour.wraps_errors = wraps_errors
    arm.refuse_next("PUT", 400, "ErrCode_InsufficientVCPUQuota", "Not enough quota.")
    change = edit(linked, {"count": 9})
    assert (change.status, arm.writes) == ("failed", [])
    assert "ErrCode_InsufficientVCPUQuota: Not enough quota. Nothing was changed." in change.result


@every_api
def test_a_pool_that_moved_since_the_preview_is_not_written(linked, arm):
    change = queue(pool_draft(linked, "general", {"count": 3}))
    arm.add("general", nodeLabels={"someone": "else"})
    change = written(change)
    assert (change.status, "labels" in change.result, arm.writes) == ("refused", True, [])


@pytest.mark.parametrize("name", ["general", "fresh"])
def test_an_etag_catches_a_writer_between_our_read_and_our_write(linked, arm, name):
    new = {"name": "fresh", "vm_size": "Standard_D2s_v5"}
    draft = drafts.draft_new_pool(linked, parse_mark_edit(), new)
    change = queue(draft if name == "fresh" else pool_draft(linked, name, {"count": 3}))
    arm.behaviour.faults.append(lambda method: method == "PUT" and arm.add(name, count=7))
    assert (written(change).status, arm.properties(name)["count"]) == ("refused", 7)


def test_a_throttled_write_waits_as_long_as_it_is_asked_to(linked, arm):
    arm.refuse_next("PUT", 429, "Throttled", "Slow down.", {"Retry-After": "55"})
    change = step(queue(pool_draft(linked, "general", {"count": 3})))
    assert change.next_step_at - timezone.now() > timedelta(seconds=45)
    assert (worker.due_changes(), arm.writes) == ([], [])
    assert (written(change).status, len(arm.writes)) == ("verifying", 1)


def test_a_throttled_list_holds_its_whole_subscription_and_keeps_the_last_pools(linked, arm):
    other = Cluster.objects.create(name="other", source=Cluster.Source.DUMP)
    AzureLink.objects.create(cluster=other, resource_id=f"{AKS.cluster}2", method="azure_cli")
    AzureLink.objects.update(next_refresh_at=timezone.now())
    assert len(linking.due_links()) == 1
    arm.refuse_next("GET", 429, "Throttled", "Slow down.", {"Retry-After": "600"})
    throttled = refreshed(linked.azure_link)
    assert ("wait 600 s" in throttled.error, throttled.pools.count(), linking.due_links()) == (True, 1, [])


def test_the_token_is_not_sent_to_a_host_that_an_answer_names(linked, arm):
    for name in ("more", "most"):
        arm.add(name)
    arm.url = arm.url.replace("127.0.0.1", "localhost")
    reads = arm.reads
    assert ("another host" in refreshed(linked.azure_link).error, arm.reads - reads) == (True, 1)


@pytest.mark.django_db(transaction=True)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("deleting", [False, True])
def test_a_worker_killed_between_its_write_and_the_answer_does_not_write_again(linked, arm, deleting):
    change = queue(
        drafts.draft_pool_deletion(linked, "general")
        if deleting
        else pool_draft(linked, "general", {"count": 3})
    )
    arrived, killed = threading.Event(), threading.Event()
    arm.behaviour.after_write = lambda: (arrived.set(), killed.wait())
    connections.close_all()
    doomed = multiprocessing.get_context("fork").Process(target=worker.advance, args=(change.pk,))
    doomed.start()
    assert arrived.wait(60)
    doomed.kill()
    doomed.join()
    killed.set()
    assert worker.due_changes() == []

    Change.objects.update(lease_until=timezone.now())
    assert step(change).status == "applying"
    # Azure carries on with no one watching.
    [(key, operation)] = arm.operations.items()
    while operation.polls_left:
        arm._poll(key, "status")
    assert (written(change).status, len(arm.writes)) == ("verifying", 1)


def test_an_edit_is_verified_against_real_nodes_and_can_be_reverted(writable, kube, arm):
    kube.add_nodes("general", 2)
    kube.add_daemonset("logs")
    arm.add("general")

    def reach_the_nodes(name):
        present = {node["metadata"]["name"] for node in kube.plane.items("/api/v1/nodes")}
        wanted = {f"{name}-{number}" for number in range(arm.properties(name)["count"])}
        taints = arm.properties(name).get("nodeTaints", [])
        for node in wanted - present:
            kube.add_node(node, pool=name, taints=taints)
        for node in present:
            kube.set_taints(node, taints) if node in wanted else kube.delete_node(node)

    arm.behaviour.on_success = reach_the_nodes
    settled(writable, kube)
    link(writable, arm)
    change = finished(
        queue(pool_draft(writable, "general", {"count": 3}, add_taints=["a=b:NoSchedule"])), kube
    )
    assert change.status == "succeeded", change.result
    [move] = change.outcome.moves
    assert (move.kind, move.predicted, move.happened) == ("stranded", *[("general-0", "general-1")] * 2)

    writable.refresh_from_db()
    assert finished(queue(draft_revert(change)), kube).status == "succeeded"
    assert (arm.properties("general")["count"], arm.properties("general").get("nodeTaints")) == (2, None)


def test_a_pool_that_came_or_went_since_the_preview_is_not_written(linked, arm):
    fields = {"name": "batch", "vm_size": "Standard_D8s_v5"}
    making = queue(drafts.draft_new_pool(linked, parse_mark_edit(), fields))
    arm.add("batch")
    assert "Someone else made a pool of this name" in written(making).result

    scaling = queue(pool_draft(linked, "general", {"count": 3}))
    del arm.pools["general"]
    assert "The pool was deleted" in written(scaling).result
    assert arm.writes == []
