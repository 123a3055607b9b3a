"""What Azure's own contract allows it to do, and Everynode must bear."""

import shlex

import jmespath
import pytest

from clusters.changes import drafts, workflow
from clusters.pools.marks import MarkEdit
from tests.pools.arm import AKS, ARC
from tests.pools.driving import accepted, exported, pool_draft, queue, refreshed, step, written


def scaling(cluster):
    return queue(pool_draft(cluster, "general", {"count": 3}))


def test_the_pool_is_watched_where_its_operation_may_not_be_read(linked, arm):
    arm.behaviour.hides_operations = True
    assert written(scaling(linked)).status == "verifying"


def test_a_running_operation_outlasts_many_failed_polls(linked, arm):
    change = step(scaling(linked))
    for _ in range(12):
        arm.refuse_next("GET", 503, "Unavailable", "Try later.")
        assert "cannot be read just now" in step(change).result
    assert (written(change).status, len(arm.writes)) == ("verifying", 1)


def test_a_new_pool_gets_its_siblings_subnets(linked, arm):
    subnets = {"vnetSubnetID": "/subnets/nodes", "podSubnetID": "/subnets/pods"}
    arm.add("system", mode="System", **subnets)
    refreshed(linked.azure_link)
    draft = drafts.draft_new_pool(linked, MarkEdit(), {"name": "batch", "vm_size": "Standard_D4s_v5"})
    assert "--vnet-subnet-id /subnets/nodes --pod-subnet-id /subnets/pods" in exported(draft)["az"]
    accepted(draft)
    assert arm.properties("batch").items() >= subnets.items()


@pytest.mark.parametrize(
    ("code", "reason", "status"),
    [
        ("OperationNotAllowed", "There's an in progress scale node pool operation.", "applying"),
        ("OperationNotAllowed", "The managed cluster is stopped.", "failed"),
        ("EtagMismatch", "Another operation is in progress.", "refused"),
    ],
)
def test_a_409_is_told_in_azures_words(linked, arm, code, reason, status):
    arm.refuse_next("PUT", 409, code, reason)
    change = step(scaling(linked))
    assert (change.status, reason in change.result) == (status, True)
    assert ("moved since the preview" in change.result) == (status == "refused")


def test_a_change_waits_for_a_busy_pool_and_can_be_stopped_meanwhile(linked, arm):
    arm.properties("general")["provisioningState"] = "Upgrading"
    change = step(scaling(linked))
    assert change.result == "Waiting for another operation to end. The pool is Upgrading."
    assert step(workflow.stop(change, "first")).result == "Stopped. Nothing was written."

    change = step(scaling(linked))
    arm.add("general")
    assert (written(change).status, len(arm.writes)) == ("verifying", 1)


@pytest.mark.parametrize("arm", [AKS, ARC], indirect=True, ids=["aks", "arc"])
def test_an_exported_command_asks_first_whether_the_taints_are_as_they_were(linked, arm):
    arm.add("general", nodeTaints=["a=b:NoSchedule"])
    refreshed(linked.azure_link)
    condition = exported(pool_draft(linked, "general", add_taints=["c=d:NoSchedule"]))["az"].splitlines()[0]
    words = shlex.split(condition.partition("$(")[2].rpartition(')"')[0])
    query = words[words.index("--query") + 1]
    assert jmespath.search(query, arm.pools["general"]) is True
    arm.add("general", nodeTaints=["a=b:NoSchedule", "theirs=1:NoSchedule"])
    assert jmespath.search(query, arm.pools["general"]) is False
