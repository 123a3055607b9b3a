import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from clusters.fleet.directory import Directory
from clusters.fleet.overview import overviews_named
from clusters.models import BadPair, Cluster, Finding
from clusters.recording import store
from clusters.recording.recorder import record, record_failure
from clusters.recording.rejudging import rejudge_requested
from dashboard.displays.rollout import picture_of
from tests import builders
from tests.agents.fleets import (
    CRASHING,
    NEW_KERNEL,
    Host,
    bad_rollout,
    hosts,
    limited_client,
    observation,
    report,
    run,
)
from tests.api.fixtures import Caller
from tests.recording.oracle import as_worker

pytestmark = pytest.mark.usefixtures("db", "stopwatch")
DIGEST = "sha256:" + "ab" * 32


def agents(*arguments):
    return json.loads(run("agents", *arguments, "--format=json")[0])["agents"]


def warned():
    return sorted(
        Finding.objects.open().filter(code="bad-pair-ahead").values_list("cluster__name", flat=True)
    )


def test_one_agent_is_found_under_other_names_mirrors_and_digests(stopwatch):
    report("a", hosts(2, f"2.1@{DIGEST}"))
    report(
        "b", hosts(3, "2.0"), name="acme-sensor", namespace="security", repository="mirror.example/x/sensor"
    )
    pinned = observation(hosts(1, "2.1"), images=(f"acme/sensor@{DIGEST}",))
    pinned = replace(
        pinned, pods=tuple(replace(pod, images=pinned.daemonsets[0].images) for pod in pinned.pods)
    )
    record(Cluster.objects.create(name="c", source="dump"), pinned)
    report("d", hosts(1), name="logs", repository="fluent/fluent-bit")
    record_failure(report("e", hosts(9)), stopwatch.now, "timeout", "No answer.")

    (sensor,) = agents("sensor")
    assert [(each["version"], each["clusters"], each["nodes"]) for each in sensor["versions"]] == [
        ("2.1", ["a", "c"], 3),
        ("2.0", ["b"], 3),
    ]
    assert (sensor["lagging"], sensor["lacking"], sensor["unknown"]) == (["b"], ["d"], ["e"])
    assert agents("security/acme-sensor") == [sensor]


def test_restarts_are_counted_per_node_day(stopwatch):
    seen = observation(hosts(2))
    restarted = builders.Container("main", running=True, restarts=6)
    born = stopwatch.now - builders.timedelta(days=2)
    pods = [replace(pod, created_at=born) for pod in seen.pods]
    pods[0] = replace(pods[0], containers=(restarted,))
    record(Cluster.objects.create(name="a", source="dump"), replace(seen, pods=tuple(pods)))
    assert agents()[0]["versions"][0]["restarts_per_node_day"] == 1.5


def test_a_pair_on_which_most_nodes_work_says_so():
    for number in range(12):
        report(f"prod-{number}", [CRASHING, *hosts(3, "2.1", NEW_KERNEL), *hosts(8, "2.1")])
    assert agents()[0]["summary"].startswith(
        "sensor 2.1 fails more often on kernel 6.12.55: 12 of 48 nodes in 12 clusters, against 0 of 96."
    )


@pytest.mark.on_postgres
def test_a_pair_is_learnt_warned_of_remembered_and_contradicted(stopwatch, api, viewer_client):
    report("exposed", hosts(3, "2.0", NEW_KERNEL))
    report("rolling", [Host("2.1"), *hosts(2, "2.0", NEW_KERNEL)])
    report("safe", hosts(3, "2.0"))
    bad_rollout()

    (sensor,) = agents()
    assert sensor["summary"].startswith(
        "sensor 2.1 fails on kernel 6.12.55: 8 of 8 nodes in 8 clusters, against 0 of 41."
    )
    at_risk = {each["cluster"]: each["moving"] for each in sensor["at_risk"]}
    assert (at_risk["rolling"], at_risk["exposed"], "safe" in at_risk) == (True, False, False)
    assert "rolling" in warned()
    assert "2.1 fails far more often on kernel 6.12.55" in viewer_client.get("/").text.split("</li>")[0]
    assert "exposed" not in warned()
    assert api.items("/agents") == json.loads(run("report", "--format=json")[0])["agents"] == [sensor]
    for text in (viewer_client.get("/agents/sensor/").text, viewer_client.get("/agents/").text):
        assert "8 of 8 nodes in 8 clusters" in text

    stopwatch.advance(seconds=30)
    for number in range(8):
        report(f"prod-{number}", [Host("2.0", NEW_KERNEL), *hosts(5)])
    assert [pair["failing_with"] for pair in agents()[0]["bad_pairs"]] == [8]
    assert warned() == ["rolling"]
    assert run("gate", "sensor", "2.1")[1] == 1

    report("exposed", hosts(6, "2.1", NEW_KERNEL))
    assert (agents()[0]["bad_pairs"], warned()) == ([], [])


def test_a_pool_that_moves_to_the_kernel_is_warned_until_the_pair_is_dismissed(operator_client):
    bad_rollout()
    report("upgrading", [Host("2.1", NEW_KERNEL, "ContainerCreating"), *hosts(4, "2.1")])
    finding = Finding.objects.get(code="bad-pair-ahead", cluster__name="upgrading")
    assert "pool general is moving to kernel 6.12.55, with 4 nodes to go" in finding.message

    pair = BadPair.objects.get()
    operator_client.post(f"/pairs/{pair.pk}/dismiss/", {"reason": "A bad node image."})
    rejudge_requested()
    report("another", [CRASHING, *hosts(2, "2.1")])
    assert (agents()[0]["bad_pairs"], warned()) == ([], [])
    assert "A bad node image." in operator_client.get("/agents/sensor/").text

    operator_client.post(f"/pairs/{pair.pk}/restore/")
    rejudge_requested()
    assert "upgrading" in warned()


def test_one_broken_cluster_does_not_condemn_its_kernel():
    report("broken", [CRASHING] * 30)
    for number in range(4):
        report(f"fine-{number}", hosts(10, "2.1"))
    assert agents()[0]["bad_pairs"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gate", "sensr", "2.0"], "Known agents: sensor."),
        (["gate", "sensor", ""], "must not be empty"),
        (["gate", "sensor", "2.0", "--selector", "env=prdo"], "No cluster's labels match"),
        (["agents", "--selector", "env in ("], "env in ("),
    ],
)
def test_bad_input_is_named(arguments, cause):
    report("a", hosts(1))
    said, status = run(*arguments)
    assert (status, cause in said) == (2, True), said


def test_an_operator_merges_and_splits_agents(operator_client):
    report("a", hosts(1))
    report("b", hosts(1), name="edr", repository="mirror.example/guard")
    assert [each["name"] for each in agents()] == ["edr", "sensor"]

    kind = "agents/edr (guard)"
    operator_client.post("/agents/edr/identity/", {"daemonsets": [kind], "name": "sensor"})
    report("c", hosts(1), name="edr", repository="mirror.example/guard")
    assert [(each["name"], each["versions"][0]["clusters"]) for each in agents()] == [
        ("sensor", ["a", "b", "c"])
    ]

    operator_client.post("/agents/sensor/identity/", {"daemonsets": [kind], "name": "guard"})
    assert [(each["name"], each["lacking"]) for each in agents()] == [
        ("guard", ["a"]),
        ("sensor", ["b", "c"]),
    ]


def test_a_limited_user_learns_nothing_of_other_clusters():
    bad_rollout()
    report("mine", hosts(3, "2.0", NEW_KERNEL), {"team": "a"})
    report("theirs", hosts(1), name="secret-agent", repository="acme/secret-agent")
    client = limited_client("team=a")

    (sensor,) = Caller(client.user).items("/agents")
    assert ([each["version"] for each in sensor["versions"]], sensor["bad_pairs"]) == (["2.0"], [])
    assert [each["cluster"] for each in sensor["at_risk"]] == ["mine"]
    assert Caller(client.user).get("/gate", agent="sensor", version="2.1")["total_with"] == 0
    assert client.get("/agents/secret-agent/").status_code == 404
    for page in ("/agents/", "/agents/sensor/", "/agents/sensor/version/?version=2.1"):
        text = client.get(page).text
        assert not any(word in text for word in ("prod-", "theirs", "secret-agent", "8 clusters")), page


def test_a_poll_in_which_nothing_changed_leaves_the_summaries_alone_on_any_worker(stopwatch):
    cluster = report("a", [CRASHING, *hosts(3)])
    with as_worker({}), CaptureQueriesContext(connection) as queries:
        assert record(cluster, store.load_observation(cluster))
    assert [query["sql"] for query in queries if "clusters_agentversion" in query["sql"]] == []
    assert [query["sql"] for query in queries if query["sql"].startswith('UPDATE "clusters_agent')] == []


def test_clusters_from_before_the_summaries_are_caught_up():
    cluster = report("a", hosts(2))
    cluster.installs.all().delete()
    Cluster.objects.update(summary_checksum="")
    assert agents()[0]["versions"][0]["nodes"] == 2


def test_an_agent_that_fails_nowhere_but_misses_nodes_is_not_green(viewer_client):
    nodes = [*builders.nodes(2), builders.node("gpu-0", "gpu", taints=["gpu:NoSchedule"])]
    seen = builders.observe(nodes, [builders.daemonset("sensor")], on=nodes[:2])
    record(Cluster.objects.create(name="a", source="dump"), seen)
    assert "1 open finding" in viewer_client.get("/agents/").text
    assert "Needs attention:" in viewer_client.get("/agents/sensor/").text


def test_a_preview_warns_of_a_pair(tmp_path):
    bad_rollout(5)
    report("next", hosts(3, "2.0", NEW_KERNEL))
    labels = {"app": "sensor"}
    template = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "sensor", "image": "acme/sensor:2.1"}]},
    }
    manifest = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": "sensor", "namespace": "agents"},
    }
    manifest["spec"] = {"selector": {"matchLabels": labels}, "template": template}
    (tmp_path / "sensor.json").write_text(json.dumps(manifest))
    said, _ = run("preview", str(tmp_path / "sensor.json"), "--cluster", "next", "--format=json")
    assert "2.1 fails far more often on kernel 6.12.55" in " ".join(
        json.loads(said)["clusters"][0]["warnings"]
    )


def test_the_picture_shows_each_rings_rollout(stopwatch):
    for early, late in (("2.0", "2.0"), ("2.1", "2.0"), ("2.1", "2.0")):
        stopwatch.advance(minutes=1)
        report("early", hosts(2, early), {"ring": "0"})
        report("late", hosts(3, late), {"ring": "1"})
    first, second = picture_of(overviews_named(Directory.of(None))[0]).bands
    assert (first.name, first.now, second.name, second.now) == (
        "ring=0",
        [("2.1", 2)],
        "ring=1",
        [("2.0", 3)],
    )
    # Nothing for the first half, and then the whole height.
    assert first.layers[0].points.startswith("0,100 60,100 60,0 120,0")


@pytest.mark.parametrize(("wanted", "advice"), [("2.1", "Pause the pool's"), ("2.0", "Finish the pool's")])
def test_an_upgrade_towards_a_pair_is_to_be_paused_before_any_pod_fails(wanted, advice):
    bad_rollout(5)
    report("next", [Host("2.0", NEW_KERNEL), *hosts(3, wanted)])
    rejudge_requested()
    assert Finding.objects.get(code="pool-drift", cluster__name="next").fix.startswith(advice)


def test_figures_from_an_old_dump_say_so(stopwatch):
    record(Cluster.objects.create(name="a", source="dump"), observation(hosts(2)))
    assert "day old" not in agents()[0]["summary"]
    stopwatch.advance(days=2)
    for said in (agents()[0]["summary"], run("gate", "sensor", "2.0")[0]):
        assert "1 cluster is known only from a dump over a day old." in said


def test_a_version_is_one_with_or_without_its_v():
    report("old", hosts(30))
    report("a", hosts(12, "2.1"))
    report("b", [*hosts(6, "v2.1", fails="CrashLoopBackOff"), *hosts(6, "v2.1")])
    assert [(each["version"], each["nodes"]) for each in agents()[0]["versions"]] == [
        ("2.1", 24),
        ("2.0", 30),
    ]
    assert [run("gate", "sensor", spelling)[1] for spelling in ("2.1", "v2.1")] == [1, 1]


def test_a_pair_that_was_learnt_by_digest_stays_one_pair_when_its_tag_is_seen():
    images = (f"acme/sensor@{DIGEST}",)
    for number in range(5):
        seen = observation([CRASHING, *hosts(5, "2.1")], images=images)
        seen = replace(seen, pods=tuple(replace(pod, images=images) for pod in seen.pods))
        record(Cluster.objects.create(name=f"pinned-{number}", source="dump"), seen)
    learnt = BadPair.objects.get()
    report("tagged", hosts(2, f"2.1@{DIGEST}"))
    assert [(each["id"], each["version"]) for each in agents()[0]["bad_pairs"]] == [(learnt.pk, "2.1")]
