"""Previews and the steps before a write, on recorded data."""

import json
import shlex

import pytest
from django.utils import timezone

from clusters.analysis.preview import Effect
from clusters.changes import drafts, workflow
from clusters.kube.errors import InputError
from clusters.models import Change, Requirement
from clusters.pools.consequences import Preview
from clusters.recording.recorder import record
from dashboard.displays.changes import headline
from tests import builders as build
from tests.kube.clients import refusal, run
from tests.pools.driving import link, pool_draft

TAINT = "team=web:NoSchedule"


@pytest.fixture
def prod(cluster):
    master = build.node("master", "masters", labels={"node-role.kubernetes.io/control-plane": ""})
    nodes = [*build.nodes(2, max_pods=110), *build.nodes(1, "tiny", max_pods=2), master]
    agents = [build.daemonset("logs", managed_by="Helm"), build.daemonset("sensor")]
    record(cluster, build.observe(nodes, agents, at=timezone.now()))
    cluster.allow_changes = True
    cluster.save()
    return cluster


def propose(cluster, pool="general", taint=TAINT):
    return workflow.propose(pool_draft(cluster, pool, add_taints=[taint]), "first")


def preview(*flags):
    document = json.loads(run("preview_pool", "incidents", "batch", *flags, "--format=json"))
    return document["warnings"], {each["name"]: each for each in document["daemonsets"]}


def test_preview_pool_tells_stranding_from_stopping(incidents):
    batch = list(incidents.nodes.filter(pool="batch").order_by("name").values_list("name", flat=True))

    warnings, affected = preview("--add-taint", TAINT)
    logs = affected["log-shipper"]
    assert (logs["stranded"], logs["stops"], logs["starts"], warnings) == (batch, [], [], [])
    assert logs["new_nodes"] == {"before": True, "after": False}

    warnings, affected = preview("--add-taint", "team=web:NoExecute")
    assert (affected["log-shipper"]["stops"], affected["log-shipper"]["stranded"]) == (batch, [])
    assert "other workloads too" in warnings[0]
    assert preview("--add-taint", "team=web:PreferNoSchedule") == ([], {})
    text = run("preview_pool", "incidents", "batch", "--add-taint", TAINT)
    assert "Once the pool's definition is edited too: New nodes no longer get it" in text
    assert not Change.objects.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent", "batch"], "absent"),
        (["incidents", "absent"], "no pool"),
        (["incidents", "batch", "--add-taint=a=b"], "The effect is missing"),
        (["incidents", "batch", "--set-label=a"], "write key=value"),
    ],
)
def test_preview_pool_names_what_is_wrong(incidents, arguments, cause):
    assert cause in refusal("preview_pool", *arguments)


def test_a_full_pool_and_a_manager_are_warned_of(prod):
    assert "no room beyond 2 daemon pods" in pool_draft(prod, "tiny", set_labels=["a=b"]).preview.warnings[0]
    assert pool_draft(prod, "general", set_labels=["a=b"]).preview.warnings == []
    restart = drafts.draft_restart(prod.daemonsets.get(name="logs"))
    assert "Helm manages this object and will undo the edit" in restart.preview.warnings[-1]


@pytest.mark.parametrize(
    ("pool", "taint", "required", "risk"),
    [
        ("general", "a=b:NoExecute", False, "evicts at once"),
        ("masters", TAINT, False, "1 control-plane node"),
        ("general", TAINT, True, "The required agent Sensor loses coverage of 2 nodes"),
    ],
)
def test_a_risky_edit_needs_the_pools_name_typed(prod, pool, taint, required, risk):
    if required:
        Requirement.objects.create(name="Sensor", daemonsets=["agents/sensor"])
    change = propose(prod, pool, taint)
    assert risk in change.preview.risks[0].text
    for typed in ("", "yes"):
        with pytest.raises(InputError, match=f"Type {pool} to confirm"):
            workflow.apply(change, "first", typed)
    assert workflow.apply(change, "first", pool).status == "queued"


def test_double_clicks_propose_once_and_queue_once(prod):
    first, second = propose(prod), propose(prod)
    workflow.apply(first, "first")
    workflow.apply(second, "first")
    assert [event.text for event in Change.objects.get().events.all()] == ["Proposed.", "Queued."]


def test_a_second_person_must_approve(prod):
    prod.require_approval = True
    prod.save()
    change = propose(prod)
    with pytest.raises(InputError, match="second person"):
        workflow.apply(change, "first")
    with pytest.raises(InputError, match="you proposed it"):
        workflow.approve(change, "first")
    assert workflow.apply(workflow.approve(change, "second"), "first").status == "queued"


def test_a_cancelled_change_is_not_applied(prod):
    change = workflow.cancel(propose(prod), "first")
    with pytest.raises(InputError, match="was cancelled"):
        workflow.apply(change, "first")


def test_read_only_clusters_and_dumps_give_commands_instead(prod, incidents):
    prod.allow_changes = False
    prod.save()
    for cluster in (prod, incidents):
        change = propose(cluster)
        with pytest.raises(InputError, match=r"read-only|dump"):
            workflow.apply(change, "first")
        assert [export["format"] for export in change.exports] == ["kubectl", "yaml"]


def test_the_audit_log_outlives_its_cluster(prod):
    propose(prod)
    prod.delete()
    assert Change.objects.values_list("cluster_name", "proposed_by").get() == ("prod", "first")


def test_a_tag_stays_one_word_of_an_az_command(prod, arm):
    link(prod, arm)
    hostile = "x'; $(touch pwned) `id` \"y"
    fields = {"name": "fresh", "vm_size": "Standard_D4s_v5", "tags": {"note": hostile}}
    draft = drafts.draft_new_pool(prod, drafts.MarkEdit(), fields)
    [command] = workflow.propose(draft, "first").exports[0]["text"].splitlines()
    assert shlex.split(command)[:4] == ["az", "aks", "nodepool", "add"]
    assert any(word.endswith(f"note={hostile}") for word in shlex.split(command))


def test_a_headline_names_an_agent_once():
    moved = Effect("agents", "logs", stops=("a",), starts=("b", "c"))
    assert headline(Preview((moved,))).text == "logs stops on 1 node and starts on 2 nodes."
    other = Effect("agents", "gpu", stranded=("a",))
    assert headline(Preview((moved, other))).text == (
        "logs stops on 1 node, gpu is stranded on 1 node and logs starts on 2 nodes."
    )
