"""The database, the broker or the disk fails or is crowded. Nothing is lost, doubled or falsely green."""

import resource
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from tests.processes.server import descendants
from tests.processes.site import Installation, Site
from tests.tools import eventually


def test_redis_restarts_empty_and_then_postgres_restarts(
    migrated_postgres_server, postgres, redis_server, kube, front
):
    site = Site(Installation(migrated_postgres_server), kube, front)
    redis_server.stop()
    try:
        site.await_health("unknown")
    finally:
        redis_server.start()
    site.await_health("healthy")

    arrived, released = site.hold_a_poll()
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
def test_the_disk_fills_up(migrated_server, kube, front):
    """A file size limit of zero fails every write as a full disk does, and needs no mount."""
    site = Site(Installation(migrated_server), kube, front)

    def limit_files_to(size):
        for process in descendants(site.serve):
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files_to(0)
    site.break_a_pod()
    eventually(lambda: site.has_no_database() or site.health() == ["unknown"])
    limit_files_to(resource.RLIM_INFINITY)
    site.assert_the_break_is_recorded_once()
    assert migrated_server.sql("pragma integrity_check") == [("ok",)]


@pytest.mark.parametrize("rounds", [1, pytest.param(5, marks=pytest.mark.long)])
def test_twenty_people_browse_and_write_while_sqlite_records_polls(migrated_server, kube, front, rounds):
    site = Site(Installation(migrated_server), kube, front)
    kube.add_nodes("large", 60)
    # One login serves them all, as checking a password takes longer than all that each then does.
    cookies = site.server.login("admin").cookies

    def browse(_):
        session = requests.Session()
        session.cookies.update(cookies)
        statuses = set()
        for path in ["/", "/nodes/", "/daemonsets/1/", "/findings/"] * rounds:
            statuses.add(session.get(site.server.url + path, timeout=120).status_code)
            poll = {"csrfmiddlewaretoken": session.cookies["csrftoken"]}
            statuses.add(session.post(f"{site.server.url}/clusters/1/poll/", poll, timeout=120).status_code)
        return statuses

    with kube.running(), ThreadPoolExecutor(20) as people:
        assert set().union(*people.map(browse, range(20))) == {200}
    assert "locked" not in site.server.log
