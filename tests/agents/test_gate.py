"""What `gate` says of a version, over the history of a small fleet."""

import pytest
from msgspec.structs import replace

from clusters.models import Cluster
from clusters.recording.recorder import record, record_failure
from tests import builders
from tests.agents.fleets import (
    CRASHING,
    NEW_KERNEL,
    Host,
    bad_rollout,
    hosts,
    observation,
    report,
    run,
)

pytestmark = pytest.mark.usefixtures("db", "stopwatch")


def test_the_gate_passes_blocks_or_waits(stopwatch, api):
    report("old", hosts(40), {"ring": "2"})
    report("canary", hosts(3, "2.1"), {"ring": "0"})
    assert run("gate", "sensor", "2.1")[1] == 3
    assert run("gate", "sensor", "9.9") == (
        "Too little evidence on sensor 9.9: no node is known to run it. Running now: 2.1 and 2.0.\n",
        3,
    )

    early = report("early", hosts(20, "2.1"), {"ring": "1"})
    for spelling in ("2.1", "v2.1", "mirror.example/sensor:2.1"):
        assert run("gate", "sensor", spelling, "--selector", "ring in (0,1)")[1] == 0
    assert run("gate", "sensor", "2.1", "--selector", "ring=0")[1] == 3

    record_failure(early, stopwatch.now, "timeout", "No answer.")
    said, status = run("gate", "sensor", "2.1")
    assert (status, "1 cluster (early) is unknown" in said) == (3, True)

    report("early", [*hosts(14, "2.1"), *hosts(6, "2.1", fails="CrashLoopBackOff")])
    said, status = run("gate", "sensor", "2.1")
    assert (status, "fails on 6 of 23 nodes in 2 clusters, against 0 of 40" in said) == (1, True)
    assert api.get("/gate", agent="sensor", version="2.1")["sentence"] == said.strip()


def test_the_gate_blocks_a_version_that_is_ready_but_keeps_restarting(stopwatch):
    report("old", hosts(20))
    seen = observation(hosts(12, "2.1"))
    dying = {"containers": (builders.Container("main", running=True, restarts=30),)}
    born = stopwatch.now - builders.timedelta(days=1)
    pods = tuple(replace(pod, created_at=born, **dying) for pod in seen.pods)
    record(Cluster.objects.create(name="new", source="dump"), replace(seen, pods=pods))
    said, status = run("gate", "sensor", "2.1")
    assert (status, "restarts 16 times a day or more on 12 of 12 working nodes" in said) == (1, True), said


def test_a_cluster_that_fails_throughout_counts_only_once_another_version_has_worked_there(stopwatch):
    report("old", hosts(30))
    report("fine", hosts(12, "2.1"))
    broken = hosts(8, "2.1", fails="CrashLoopBackOff")
    report("broken", broken)
    said, status = run("gate", "sensor", "2.1")
    assert (status, "one cluster accounts for that" in said) == (3, True)

    report("broken", hosts(8))
    report("broken", broken)
    assert run("gate", "sensor", "2.1")[1] == 1


def test_a_cluster_with_a_kubelet_of_its_own_is_still_one_cluster():
    report("old", hosts(30))
    report("fine", hosts(12, "2.1"))
    seen = observation(hosts(8, "2.1", fails="CrashLoopBackOff"))
    nodes = tuple(replace(node, info=replace(node.info, kubelet_version="v1.31.9")) for node in seen.nodes)
    record(Cluster.objects.create(name="broken", source="dump"), replace(seen, nodes=nodes))
    assert run("gate", "sensor", "2.1")[1] == 3


def test_a_kernel_that_only_one_cluster_has_blocks_the_version():
    report("old", hosts(30))
    report("fine", hosts(12, "2.1"))
    report("new-kernel", [CRASHING] * 8)
    assert run("gate", "sensor", "2.1")[1] == 1


def test_a_pass_tells_of_the_pair_that_its_ring_could_not_show():
    bad_rollout(5)
    report("old", hosts(30))
    report("same", hosts(12, "2.1"), {"ring": "1"})
    report("mended", hosts(12, "2.2"))
    said, status = run("gate", "sensor", "2.1", "--selector", "ring=1")
    assert (status, "sensor 2.1 fails on kernel 6.12.55: 5 of 5 nodes" in said) == (0, True)
    assert "It has not been tried on kernel 6.12.55, where 2.1 has failed." in run("gate", "sensor", "2.2")[0]
    report("mended", [Host("2.2", NEW_KERNEL), *hosts(11, "2.2")])
    assert "not been tried" not in run("gate", "sensor", "2.2")[0]


def test_a_bad_version_of_the_past_excuses_no_later_one():
    report("good", hosts(40))
    for name in "ab":
        report(f"bad-{name}", hosts(20, "2.1", fails="CrashLoopBackOff"))
        report(f"new-{name}", [*hosts(3, "2.2", fails="CrashLoopBackOff"), *hosts(9, "2.2")])
    said, status = run("gate", "sensor", "2.2")
    assert (status, "on 6 of 24 against 0 of 40" in said) == (1, True), said


def test_a_version_that_was_rolled_back_is_no_standard_for_the_next(stopwatch):
    crashing = {"fails": "CrashLoopBackOff"}
    third = [*hosts(3, "2.2", **crashing), *hosts(5, "2.2")]
    for members in (hosts(8), hosts(8, "2.1", **crashing), hosts(8), third):
        stopwatch.advance(seconds=30)
        for name in "abcd":
            report(name, members)
    said, status = run("gate", "sensor", "2.2")
    assert (status, "against 0 of 32" in said, "not compared with 2.1" in said) == (1, True, True), said


def test_two_clusters_that_fail_throughout_are_not_one():
    report("old", hosts(8))
    for name in "ab":
        report(f"fine-{name}", hosts(8, "2.1"))
        report(f"broken-{name}", hosts(8, "2.1", fails="CrashLoopBackOff"))
    assert run("gate", "sensor", "2.1")[1] == 1


def test_a_second_try_clears_a_version_only_once_it_reaches_as_many_nodes(stopwatch):
    def gate_after(members):
        stopwatch.advance(seconds=30)
        for name in "ab":
            report(name, members)
        return run("gate", "sensor", "2.1")[1]

    gate_after(hosts(12))
    assert gate_after([*hosts(6, "2.1", fails="CrashLoopBackOff"), *hosts(6, "2.1")]) == 1
    assert gate_after(hosts(12)) == 1
    assert gate_after([*hosts(6), *hosts(6, "2.1")]) == 1
    assert gate_after(hosts(12, "2.1")) == 0


def test_two_bad_versions_do_not_vouch_for_each_other(stopwatch):
    report("b", hosts(36))
    report("a", hosts(12))
    for version in ("2.1", "2.2", "2.3"):
        stopwatch.advance(seconds=30)
        report("a", [*hosts(6, version, fails="CrashLoopBackOff"), *hosts(6, version)])
    said, status = run("gate", "sensor", "2.3")
    assert (status, "not compared with 2.1 and 2.2" in said) == (1, True), said
