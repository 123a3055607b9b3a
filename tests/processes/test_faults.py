"""Processes die or hang under a running installation. Nothing is lost, doubled or falsely green."""

import socket
from collections import Counter
from contextlib import closing

import pytest

from tests.processes.server import child
from tests.processes.site import NODES, Installation, Site
from tests.tools import eventually


@pytest.fixture(scope="module")
def installation(module_server):
    return Installation(module_server)


@pytest.fixture
def site(installation, kube, front):
    with closing(Site(installation, kube, front)) as opened:
        yield opened
        # pytest shows this when the test has failed.
        print(opened.log)


@pytest.mark.on_postgres
def test_a_worker_is_killed_in_the_middle_of_a_poll(site):
    arrived, released = site.hold_a_poll()
    assert arrived.wait(60)
    site.break_a_pod()
    child(site.serve, "worker polls").kill()
    released.set()
    site.assert_the_break_is_recorded_once()


@pytest.mark.on_postgres
def test_a_worker_is_killed_in_the_middle_of_a_change(site):
    site.server.sql("update clusters_cluster set allow_changes = true returning id")
    arrived, released = site.hold("general-3", ("write",), after_passing_it_on=True)
    edit = {"kind": "edit_pool", "cluster": "test", "pool": "general", "set_labels": ["team=web"]}
    change = site.api("/changes", "POST", json={"edit": edit})
    site.api(f"/changes/{change['id']}/apply", "POST")
    assert arrived.wait(60)
    child(site.serve, "worker tasks").kill()
    released.set()

    eventually(lambda: site.api(f"/changes/{change['id']}")["status"] == "succeeded")
    writes = Counter(name for name, kind in site.front.requests if kind == "write")
    assert writes == {f"general-{number}": 1 for number in range(NODES)}


def test_beat_hangs_and_is_then_killed(site):
    beat = child(site.serve, "beat")
    beat.suspend()
    try:
        site.await_health("unknown")
        site.break_a_pod()
    finally:
        beat.kill()
    site.assert_the_break_is_recorded_once()


@pytest.mark.on_postgres
def test_a_cluster_is_deleted_during_its_poll(site):
    arrived, released = site.hold_a_poll()
    assert arrived.wait(60)
    site.server.python("Cluster.objects.get().delete()")
    released.set()
    site.connect("other", site.front.url)
    eventually(lambda: site.server.sql("select id from clusters_daemonset"))
    assert site.server.sql("select distinct cluster_id from clusters_node") == [(site.cluster_id + 1,)]
    assert "Traceback" not in site.log


@pytest.mark.on_postgres
def test_several_workers_never_poll_one_cluster_at_once(site):
    for name in ("second", "third"):
        site.server.spawn("worker", "polls", "--name", name)
    site.server.spawn("beat")
    eventually(
        lambda: len(site.server.sql("select 1 from clusters_heartbeat where name like 'worker:%'")) == 4
    )
    arrived, released = site.hold_a_poll()
    assert arrived.wait(60)

    # The held poll outlives its first lease, while the cluster is overdue.
    def lease():
        return site.server.sql("select lease_token, lease_until from clusters_cluster")[0]

    leases = {lease()}
    asked = site.front.requests.count(("version", "list"))
    eventually(lambda: leases.add(lease()) or len(leases) > 4)
    assert len({token for token, _ in leases}) == 1
    assert site.front.requests.count(("version", "list")) == asked
    released.set()
    site.break_a_pod()
    site.assert_the_break_is_recorded_once()


def test_clusters_that_hang_do_not_hold_up_the_others(site):
    with socket.create_server(("127.0.0.1", 0), backlog=512) as silent:
        site.connect("hanging", f"https://127.0.0.1:{silent.getsockname()[1]}", copies=40)
        site.break_a_pod()
        site.assert_the_break_is_recorded_once()
        eventually(lambda: len(site.server.sql("select id from clusters_cluster where failures > 0")) == 40)
    spans = site.server.sql(f"select id from clusters_observedspan where cluster_id = {site.cluster_id}")
    assert len(spans) == 1
