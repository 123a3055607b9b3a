"""Whatever the API server does to a poll, nothing is lost, doubled or falsely green."""

import base64
import json
import shutil
import time
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace

from clusters.kube import api
from clusters.kube.errors import ClusterError
from clusters.kube.reader import LIST_ATTEMPTS
from clusters.polling import poll
from clusters.recording import store
from tests.kube.clients import connected, read, run, timeless
from tests.kube.relays import Exchange
from tests.tools import eventually


class Trial:
    """A cluster that was healthy when last polled, and whose agent has since crashed on one node."""

    def __init__(self, kube, kubeconfig):
        self.kube = kube
        kube.add_nodes("node", 3)
        kube.add_daemonset("agent")
        eventually(lambda: kube.step() and kube.daemonset("agent")["status"].get("numberAvailable") == 3)
        self.cluster = connected(kubeconfig)
        poll(self.cluster)
        assert self.report()["daemonsets"][0]["health"] == "healthy"
        self.node_ids = set(self.cluster.nodes.values_list("pk", "removed_at"))
        kube.fail(node="node-2")
        kube.step()
        eventually(lambda: kube.daemonset("agent")["status"].get("numberAvailable") == 2)

    def report(self):
        return json.loads(run("report", "--format", "json"))["clusters"][0]

    def assert_poll_fails(self, kind, words):
        with pytest.raises(ClusterError) as caught:
            poll(self.cluster)
        report = self.report()
        assert caught.value.kind == kind
        assert words in report["error"]
        assert [(each["health"], each["last_known_health"]) for each in report["daemonsets"]] == [
            ("unknown", "healthy")
        ]
        assert len(report["nodes"]) == 3
        assert [finding["code"] for finding in report["findings"]] == ["cluster-unreachable"]

    def assert_poll_tells_the_truth(self):
        poll(self.cluster)
        report = self.report()
        assert [each["health"] for each in report["daemonsets"]] == ["degraded"]
        assert [(each["code"], each["nodes"]) for each in report["findings"]] == [
            ("daemonset-degraded", ["node-2"])
        ]
        assert set(self.cluster.nodes.values_list("pk", "removed_at")) == self.node_ids
        listed, _ = read(self.kube.plane.kubeconfig())
        # A poll also reads logs, which a list does not.
        stored = replace(store.load_observation(self.cluster), logs=None)
        assert timeless(stored) == timeless(listed)


@pytest.fixture
def trial(db, kube, front, monkeypatch):
    monkeypatch.setattr(api, "BACK_OFF_SECONDS", 0.01)
    return Trial(kube, front.kubeconfig())


@pytest.fixture
def listing(trial, monkeypatch):
    """From here on, each poll lists everything, two objects to a page."""
    monkeypatch.setattr("clusters.kube.reader.RECONCILE_AFTER", timedelta(0))
    monkeypatch.setattr(api, "PAGE_SIZE", 2)


def drip(exchange, data):
    for byte in data:
        exchange.wfile.write(bytes([byte]))
        time.sleep(0.05)


def drip_headers(exchange):
    drip(exchange, b"HTTP/1.1 200 OK\r\nX-Slow: " + b"x" * 60_000)


def drip_body(exchange):
    exchange.begin(200, {"Content-Length": 60_000})
    drip(exchange, b" " * 60_000)


def hang_up_half_way(exchange):
    data = exchange.upstream().data
    exchange.begin(200, {"Content-Length": len(data)})
    exchange.wfile.write(data[: len(data) // 2])
    exchange.close_connection = True


def pass_half_for_the_whole(exchange):
    data = exchange.upstream().data
    exchange.answer(200, data[: len(data) // 2])


def answer_with_other_json(exchange):
    exchange.answer(200, {"kind": "Status", "metadata": {}})


def throttle(seconds):
    return lambda exchange: exchange.answer(429, b"Too many requests", {"Retry-After": seconds})


@pytest.mark.parametrize("fault", [drip_headers, drip_body])
def test_a_server_that_drips_bytes(trial, front, monkeypatch, fault):
    front.spoil("pods", fault, ["watch"], times=1)
    with monkeypatch.context() as patch:
        patch.setattr(api, "REQUEST_SECONDS", 2)
        trial.assert_poll_fails("timeout", "too slowly")
    trial.assert_poll_tells_the_truth()


def test_a_page_that_is_cut_short(trial, front, listing):
    for fault in (hang_up_half_way, pass_half_for_the_whole, answer_with_other_json):
        front.spoil("nodes", fault, ["next page"], times=api.ATTEMPTS)
        trial.assert_poll_fails("broken", "answer was")
    front.spoil("pods", hang_up_half_way, ["next page"], times=api.ATTEMPTS - 1)
    trial.assert_poll_tells_the_truth()


@pytest.mark.usefixtures("watch_every_kind")
def test_a_watch_that_is_cut_short(trial, front):
    front.spoil("pods", pass_half_for_the_whole, ["watch"])
    front.spoil("daemonsets", hang_up_half_way, ["watch"])
    trial.assert_poll_tells_the_truth()


def test_a_server_that_asks_us_to_wait(trial, front):
    front.spoil("pods", throttle(0), ["head"], times=api.ATTEMPTS)
    trial.assert_poll_fails("throttled", "overloaded")
    front.spoil("pods", throttle(3600), ["head"], times=1)
    trial.assert_poll_fails("busy", "a wait of 3600 s")

    asked_at = []
    for answer in (throttle(1), Exchange.relay):
        front.spoil(
            "pods", lambda it, answer=answer: (asked_at.append(time.monotonic()), answer(it)), ["head"], 1
        )
    trial.assert_poll_tells_the_truth()
    assert asked_at[1] - asked_at[0] >= 1


def test_a_continue_token_that_expires(trial, front, listing):
    def age_the_token(exchange):
        token = json.loads(base64.urlsafe_b64decode(exchange.query["continue"] + "==")) | {"rv": 1}
        aged = base64.urlsafe_b64encode(json.dumps(token).encode()).rstrip(b"=")
        exchange.relay(f"/api/v1/pods?{urlencode(exchange.query | {'continue': aged})}")

    trial.kube.plane.compact(2)
    front.spoil("pods", age_the_token, ["next page"], times=LIST_ATTEMPTS + 1)
    trial.assert_poll_fails("gone", "no longer has the version")
    trial.assert_poll_tells_the_truth()


def test_one_permission_is_lost(db, kube, reader):
    trial = Trial(kube, reader.kubeconfig())
    reader.go_without("list nodes")
    trial.assert_poll_fails("forbidden", 'cannot list resource "nodes"')

    reader.go_without("list events", "watch pods")
    poll(trial.cluster)
    assert trial.cluster.missing == ["events"]
    assert trial.report()["daemonsets"][0]["health"] == "degraded"

    reader.go_without()
    trial.assert_poll_tells_the_truth()


def test_credentials_that_have_expired(trial, front):
    trial.cluster = connected(front.kubeconfig(user={"token": "no-longer-valid"}))
    trial.assert_poll_fails("credentials", "expired or revoked")
    trial.cluster = connected(front.kubeconfig())
    trial.assert_poll_tells_the_truth()


def test_a_server_that_is_down_and_then_restored_from_an_older_etcd(db, kube, tmp_path):
    plane = kube.plane
    trial = Trial(kube, plane.kubeconfig())
    plane.stop()
    try:
        shutil.copytree(plane.etcd_dir, tmp_path / "backup")
        trial.assert_poll_fails("refused", "connection refused")
    finally:
        plane.start()
    trial.assert_poll_tells_the_truth()

    # History that the restore will undo: the agent recovers, and the resourceVersion runs far ahead.
    kube.heal()
    for number in range(100):
        kube.set_labels("node-0", {"step": str(number)})
    kube.settle()
    with pytest.MonkeyPatch.context() as patch:
        # Every version is then past the backup's, so no watch would answer 410.
        patch.setattr("clusters.kube.reader.RECONCILE_AFTER", timedelta(0))
        poll(trial.cluster)
    assert trial.report()["daemonsets"][0]["health"] == "healthy"
    ahead = store.load(trial.cluster).cursor.resource_versions

    plane.stop()
    shutil.rmtree(plane.etcd_dir)
    shutil.copytree(tmp_path / "backup", plane.etcd_dir)
    plane.start()
    trial.assert_poll_tells_the_truth()
    assert int(store.load(trial.cluster).cursor.resource_versions["pods"]) < min(map(int, ahead.values()))
