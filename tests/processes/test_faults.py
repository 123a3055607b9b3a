"""Processes die and services fail under a running installation. Nothing is lost, doubled or falsely green."""

import json
import resource
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from tests.processes.server import child, descendants
from tests.processes.usage import issue_token
from tests.tools import eventually

FAST = {"EVERYNODE_POLL_SECONDS": "3", "EVERYNODE_LEASE_SECONDS": "6"}
NODES = 6


class Site:
    """`serve`, polling one healthy DaemonSet through a front that can hold requests."""

    def __init__(self, server, kube, front):
        self.server, self.kube, self.front = server, kube, front
        kube.add_nodes("general", NODES)
        kube.add_daemonset("agent")
        kube.settle()
        server.env |= FAST
        self.serve = server.start()
        self.connect("test", front.url)
        server.add_user("admin")
        self.token = issue_token(server, "admin")
        self.await_health("healthy")

    def connect(self, name, url, copies=None):
        config = self.kube.plane.kubeconfig(name, server=url)
        names = [name] if copies is None else [f"{name}-{number}" for number in range(copies)]
        config["contexts"] = [config["contexts"][0] | {"name": each} for each in names]
        path = self.server.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        self.server.run("import_kubeconfig", path, *(f"--context={each}" for each in names))

    def api(self, path, method="GET", **options):
        return self.server.api(self.token, path, method, **options)

    def health(self):
        return [each["health"] for each in self.api("/daemonsets?cluster=test")["items"]]

    def await_health(self, health):
        eventually(lambda: self.health() == [health])

    def has_no_database(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = requests.get(f"{self.server.url}/api/v1/daemonsets", headers=headers, timeout=60)
        return reply.status_code == 503 and "cannot use its database" in reply.json()["detail"]

    def hold(self, resource, kinds, after_passing_it_on=False):
        """Leaves the next such request unanswered. Gives events for when it has come, and to let it go."""
        arrived, released = threading.Event(), threading.Event()

        def held(exchange):
            if after_passing_it_on:
                exchange.upstream().read()
            arrived.set()
            released.wait(120)
            if not after_passing_it_on:
                exchange.relay()

        self.front.spoil(resource, held, kinds, times=1)
        return arrived, released

    def break_a_pod(self):
        self.kube.fail(node="general-0")
        self.kube.settle()

    def assert_the_break_is_recorded_once(self):
        self.await_health("degraded")
        sql = self.server.sql
        states = Counter(state for (state,) in sql("select state from clusters_nodestate"))
        assert states == {"ready": NODES - 1, "failing": 1}
        assert sql("select count(*) from clusters_node") == [(NODES,)]
        assert sql("select count(*) from clusters_finding where code = 'daemonset-degraded'") == [(1,)]


@pytest.fixture
def site(server, kube, front):
    return Site(server, kube, front)


def test_a_worker_is_killed_in_the_middle_of_a_poll(site):
    arrived, released = site.hold("pods", ("watch", "list"))
    assert arrived.wait(60)
    site.break_a_pod()
    child(site.serve, "worker polls").kill()
    released.set()
    site.assert_the_break_is_recorded_once()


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


def test_redis_restarts_empty_and_then_postgres_restarts(
    postgres_server, postgres, redis_server, kube, front
):
    site = Site(postgres_server, kube, front)
    redis_server.stop()
    try:
        site.await_health("unknown")
    finally:
        redis_server.start()
    site.await_health("healthy")

    arrived, released = site.hold("pods", ("watch", "list"))
    assert arrived.wait(60)
    postgres.stop()
    try:
        site.break_a_pod()
        released.set()
        assert not site.server.is_ready()
        eventually(site.has_no_database)
    finally:
        postgres.start()
    eventually(site.server.is_ready)
    site.assert_the_break_is_recorded_once()


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="Limiting another process needs Linux")
def test_the_disk_fills_up(embedded_server, kube, front):
    """A file size limit of zero fails every write as a full disk does, and needs no mount."""
    site = Site(embedded_server, kube, front)

    def limit_files_to(size):
        for process in descendants(site.serve):
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files_to(0)
    site.break_a_pod()
    eventually(lambda: site.has_no_database() or site.health() == ["unknown"])
    limit_files_to(resource.RLIM_INFINITY)
    site.assert_the_break_is_recorded_once()
    assert embedded_server.sql("pragma integrity_check") == [("ok",)]


def test_a_cluster_is_deleted_during_its_poll(site):
    arrived, released = site.hold("pods", ("watch", "list"))
    assert arrived.wait(60)
    site.server.python("Cluster.objects.get().delete()")
    released.set()
    site.connect("other", site.front.url)
    eventually(lambda: site.server.sql("select id from clusters_daemonset"))
    assert site.server.sql("select distinct cluster_id from clusters_node") == [(2,)]
    assert "Traceback" not in site.server.log


def test_several_workers_never_poll_one_cluster_at_once(site):
    for name in ("second", "third"):
        site.server.spawn("worker", "polls", "--name", name)
    site.server.spawn("beat")
    eventually(
        lambda: len(site.server.sql("select 1 from clusters_heartbeat where name like 'worker:%'")) == 4
    )
    arrived, released = site.hold("pods", ("watch", "list"))
    assert arrived.wait(60)

    # The held poll outlives its first lease twice over, while the cluster is overdue.
    def lease():
        return site.server.sql("select lease_token, lease_until from clusters_cluster")[0]

    leases = {lease()}
    asked = site.front.requests.count(("pods", "watch"))
    eventually(lambda: leases.add(lease()) or len(leases) > 5)
    assert len({token for token, _ in leases}) == 1
    released.set()
    # The held watch may time out and be tried once more, by the same poll.
    assert site.front.requests.count(("pods", "watch")) <= asked + 2
    site.break_a_pod()
    site.assert_the_break_is_recorded_once()


def test_clusters_that_hang_do_not_hold_up_the_others(site):
    with socket.create_server(("127.0.0.1", 0), backlog=512) as silent:
        site.connect("hanging", f"https://127.0.0.1:{silent.getsockname()[1]}", copies=40)
        site.break_a_pod()
        site.assert_the_break_is_recorded_once()
        eventually(lambda: len(site.server.sql("select id from clusters_cluster where failures > 0")) == 40)
    assert site.server.sql("select count(*) from clusters_observedspan where cluster_id = 1") == [(1,)]


def test_twenty_people_browse_and_write_while_sqlite_records_polls(embedded_server, kube, front):
    site = Site(embedded_server, kube, front)
    kube.add_nodes("large", 60)
    site.server.add_user("person")

    def browse(_):
        session = site.server.login("person")
        statuses = set()
        for path in ["/", "/nodes/", "/daemonsets/1/", "/findings/"] * 3:
            statuses.add(session.get(site.server.url + path, timeout=120).status_code)
            poll = {"csrfmiddlewaretoken": session.cookies["csrftoken"]}
            statuses.add(session.post(f"{site.server.url}/clusters/1/poll/", poll, timeout=120).status_code)
        return statuses

    with kube.running(), ThreadPoolExecutor(20) as people:
        assert set().union(*people.map(browse, range(20))) == {200}
    assert "locked" not in site.server.log
