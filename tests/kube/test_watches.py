"""A read that resumes watches must give what a full list gives."""

import random
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from msgspec.structs import replace

from clusters.kube import api
from clusters.kube.reader import RECONCILE_AFTER
from tests.controlplane.kubelets import NODES, RUNTIME_CLASSES, pod_path
from tests.controlplane.manifests import now
from tests.kube.clients import read, timeless


class Changes:
    """Each public method makes one random change. Names are few, so objects come back under old ones."""

    def __init__(self, kube, seed):
        self._kube, self._plane, self._rng = kube, kube.plane, random.Random(seed)

    def __call__(self):
        getattr(self, self._rng.choice([name for name in dir(self) if name[0] != "_"]))()

    def _name(self):
        return self._rng.choice("abcde")

    def node(self):
        name = self._name()
        if not self._plane.exists(f"{NODES}/{name}"):
            self._kube.add_node(name)
        else:
            self._rng.choice(
                [
                    lambda: self._kube.set_labels(name, {"zone": self._name()}),
                    lambda: self._kube.set_taints(name, [f"{self._name()}:NoExecute"]),
                    lambda: self._kube.kill_node(name),
                    lambda: self._kube.delete_node(name),
                ]
            )()

    another_node = node

    def daemonset(self):
        name = self._name()
        if not self._plane.exists(f"/apis/apps/v1/namespaces/default/daemonsets/{name}"):
            self._kube.add_daemonset(name)
        elif self._rng.random() < 0.3:
            self._kube.delete_daemonset(name)
        else:
            self._kube.fail(image="image:a")
            self._kube.set_image(name, f"image:{self._name()}")

    def runtime_class(self):
        name = self._name()
        if self._plane.exists(f"{RUNTIME_CLASSES}/{name}"):
            self._plane.delete(f"{RUNTIME_CLASSES}/{name}")
        else:
            self._plane.post(RUNTIME_CLASSES, {"metadata": {"name": name}, "handler": name})

    def namespace(self):
        selector = {"scheduler.alpha.kubernetes.io/node-selector": f"zone={self._name()}"}
        self._kube.add_namespace("other", annotations=selector)

    def event(self):
        for pod in self._kube.pods()[:1]:
            about = {"kind": "Pod", "namespace": "default", "uid": pod["metadata"]["uid"]}
            event = {"metadata": {"generateName": "e-"}, "involvedObject": about, "lastTimestamp": now()}
            kind = self._rng.choice(["Warning", "Warning", "Normal"])
            self._plane.post(
                "/api/v1/namespaces/default/events", event | {"type": kind, "reason": "FailedMount"}
            )


# Every kind is watched, or kinds go from being fetched whole to being watched as they grow.
@pytest.mark.parametrize(("seed", "few"), [(1, -1), (2, 2)])
def test_after_random_changes_the_watches_equal_a_full_list(kube, front, seed, few, monkeypatch):
    monkeypatch.setattr("clusters.kube.reader.FEW", few)
    change, state = Changes(kube, seed), read(kube.plane.kubeconfig())
    for _ in range(3):
        for _ in range(12):
            change()
            kube.step()
        # In the thick of the controllers' work, and then once it is over.
        state = read(front.kubeconfig(), *state)
        kube.settle()
        state = read(front.kubeconfig(), *state)
        assert timeless(state[0]) == timeless(read(kube.plane.kubeconfig())[0])
    assert state[0].pods
    assert not front.asked_for("list") & {"pods", "nodes"}
    assert ("daemonsets" in front.asked_for("list")) == (few > 0)


@pytest.fixture
def earlier(kube):
    """A read of two nodes, after which a third joined."""
    kube.add_nodes("old", 2)
    state = read(kube.plane.kubeconfig())
    kube.add_node("new")
    return state


def names(state):
    return [node.name for node in state[0].nodes]


def test_kinds_with_few_objects_are_fetched_whole_and_not_watched(kube, front, earlier):
    kube.add_daemonset("agent")
    observation, _ = read(front.kubeconfig(), *earlier)
    assert [each.name for each in observation.daemonsets] == ["agent"]
    assert {"nodes"} <= front.asked_for("watch") <= {"nodes", "pods", "events"}


def test_unchanged_objects_are_reused_by_watches_and_by_lists(kube, earlier):
    for cursor in (earlier[1], None):
        observation, _ = read(kube.plane.kubeconfig(), earlier[0], cursor)
        assert observation.nodes[1] is earlier[0].nodes[0]


def test_a_pod_that_loses_its_owner_leaves_the_observation(kube):
    kube.add_node("a")
    kube.add_daemonset("agent")
    kube.settle()
    state, [pod] = read(kube.plane.kubeconfig()), kube.pods()
    kube.plane.patch(pod_path(pod), {"metadata": {"labels": {"app": None}, "ownerReferences": None}})
    assert pod["metadata"]["uid"] not in [each.uid for each in read(kube.plane.kubeconfig(), *state)[0].pods]


def test_it_lists_again_now_and_then_and_in_pages(front, earlier, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    state = read(
        front.kubeconfig(), earlier[0], replace(earlier[1], listed_at=datetime.now(UTC) - RECONCILE_AFTER)
    )
    assert names(state) == ["new", "old-0", "old-1"]
    assert "nodes" in front.asked_for("next page")
    assert not front.asked_for("watch")
    assert state[1].listed_at == state[0].observed_at


@pytest.mark.usefixtures("watch_every_kind")
def test_it_lists_again_when_the_server_no_longer_has_the_version(front, earlier):
    too_old = replace(earlier[1], resource_versions=earlier[1].resource_versions | {"runtimeclasses": "1"})
    assert "new" in names(read(front.kubeconfig(), earlier[0], too_old))
    assert {"nodes", "runtimeclasses"} <= front.asked_for("list")


def test_a_watch_that_times_out_on_a_backlog_is_not_current(kube, front, earlier):
    def one_change_just_before_the_time_out(exchange):
        exchange.stream(exchange.upstream().data.splitlines(keepends=True)[:1])

    kube.add_node("newer")
    kube.add_node("newest")
    front.spoil("nodes", one_change_just_before_the_time_out, ["watch"], times=2)
    assert names(read(front.kubeconfig(), *earlier))[:3] == ["new", "newer", "newest"]
    assert "nodes" not in front.asked_for("list")


def test_a_watch_that_ends_early_is_not_current(front, earlier):
    front.spoil("nodes", lambda exchange: exchange.stream([]), ["watch"])
    assert "new" in names(read(front.kubeconfig(), *earlier))


def test_a_watch_that_is_never_idle_is_current_once_it_passes_its_start(kube, front, earlier):
    def keep_changing(exchange):
        def lines():
            kube.add_node("too-late")
            *backlog, latest = exchange.upstream().data.splitlines(keepends=True)
            yield from backlog
            while True:
                yield latest
                time.sleep(0.05)

        exchange.stream(lines())

    kube.add_namespace("other", labels={"moves": "the-version-on"})
    front.spoil("nodes", keep_changing, ["watch"], times=1)
    state = read(front.kubeconfig(), *earlier)
    assert names(state) == ["new", "old-0", "old-1"]
    assert "too-late" in names(read(front.kubeconfig(), *state))
    assert "nodes" not in front.asked_for("list")


def test_runtime_classes_fall_back_to_their_beta_version(kube, front):
    kube.plane.post(RUNTIME_CLASSES, {"metadata": {"name": "kata"}, "handler": "kata"})

    def serve_only_beta(exchange):
        return exchange.relay(RUNTIME_CLASSES) if "v1beta1" in exchange.path else exchange.answer(404, {})

    front.spoil("runtimeclasses", serve_only_beta)
    [kata] = read(front.kubeconfig())[0].runtime_classes
    assert (kata.name, kata.api_version) == ("kata", "node.k8s.io/v1beta1")


def test_the_clusters_own_clock_is_noted(kube, front):
    def ten_minutes_fast(exchange):
        date = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
        exchange.answer(200, exchange.upstream().data, {"Date": date})

    front.spoil("version", ten_minutes_fast)
    observation, _ = read(front.kubeconfig())
    assert round((observation.cluster_time - observation.observed_at) / timedelta(minutes=1)) == 10


def test_what_a_kubelet_says_is_cut_to_size_and_holds_no_nul(kube):
    kube.add_node("a", info={"osImage": "Linux\0"})
    long = {"type": "Ready", "status": "False", "message": "x" * 9000}
    kube.plane.patch(f"{NODES}/a/status", {"status": {"conditions": [long]}})
    [node] = read(kube.plane.kubeconfig())[0].nodes
    assert (node.info.os_image, len(node.conditions[0].message)) == ("Linux\ufffd", 500)
