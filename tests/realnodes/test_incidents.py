"""Real kubelets run containers, and a real poll says what happened. The stand-ins must write the same."""

import uuid

import pytest

from clusters.polling import poll
from tests.controlplane.driver import NODES, pod_path
from tests.controlplane.manifests import BETWEEN_CRASHES, JUST_CRASHED
from tests.realnodes.likeness import assert_node_is_like_stand_in, assert_pod_is_like_stand_in
from tests.realnodes.registry import HOST

# Each line that a test adds to its node's /mnt/crashes ends the container once.
CRASHES_ON_DEMAND = """
    trap exit TERM
    until [ -s /mnt/crashes ]; do sleep 0.2; done
    sed -i 1d /mnt/crashes
    exit 1
"""
HOST_FOLDER = {
    "container": {"volumeMounts": [{"name": "files", "mountPath": "/mnt"}]},
    "volumes": [{"name": "files", "hostPath": {"path": "/mnt"}}],
}


class Watcher:
    """Follows the DaemonSet `agent`, both as Kubernetes has it and as a poll records it."""

    def __init__(self, nodes, cluster):
        self.nodes, self.cluster = nodes, cluster

    def poll(self):
        """Its health, and the state of each node."""
        poll(self.cluster)
        self.cluster.refresh_from_db()
        self.row = self.cluster.daemonsets.get(name="agent")
        return self.row.health, dict(self.row.node_states.values_list("node__name", "state"))

    def reason(self, node):
        return self.row.node_states.get(node__name=node).reason

    def findings(self):
        return sorted(self.cluster.findings.filter(resolved_at=None).values_list("code", flat=True))

    def await_ready(self, count):
        def is_ready():
            daemonset = self.nodes.daemonset("agent")
            status = daemonset["status"]
            counts = {status.get(key) for key in ("numberAvailable", "updatedNumberScheduled")}
            return status.get("observedGeneration") == daemonset["metadata"]["generation"] and counts == {
                count
            }

        self.nodes.wait(is_ready)

    def await_pod(self, state, reason=None, restarts=0, node=None, prod=False):
        """The pod whose container is in this state. `prod` makes the kubelet look at it again and again."""

        def find():
            for pod in self.nodes.pods("agent", node):
                for container in pod["status"].get("containerStatuses", []):
                    found = container["state"].get(state)
                    if found and found.get("reason") == reason and container["restartCount"] >= restarts:
                        return pod
                if prod:
                    self.nodes.plane.patch(
                        pod_path(pod), {"metadata": {"labels": {"prod": uuid.uuid4().hex}}}
                    )
            return None

        return self.nodes.wait(find)


@pytest.fixture
def watcher(real_nodes, real_cluster):
    return Watcher(real_nodes, real_cluster)


def test_a_crash_loop_is_degraded_in_each_of_its_faces(real_nodes, watcher):
    real_nodes.add_agent("agent", CRASHES_ON_DEMAND, **HOST_FOLDER)
    watcher.await_ready(2)
    assert watcher.poll() == ("healthy", {"node-0": "ready", "node-1": "ready"})
    assert_pod_is_like_stand_in(watcher.await_pod("running"))

    # The first restart comes at once, the second after 10 s, and the third after 20 s more.
    (real_nodes.machines["node-1"].files / "crashes").write_text("crash\n" * 3)
    degraded = ("degraded", {"node-0": "ready", "node-1": "failing"})
    pod = watcher.await_pod("terminated", "Error", restarts=1, node="node-1")
    assert_pod_is_like_stand_in(pod, JUST_CRASHED)
    assert watcher.poll() == degraded

    pod = watcher.await_pod("waiting", "CrashLoopBackOff", node="node-1", prod=True)
    assert_pod_is_like_stand_in(pod, "CrashLoopBackOff")
    assert watcher.poll() == degraded
    assert "code 1" in watcher.row.node_states.get(node__name="node-1").detail

    assert_pod_is_like_stand_in(watcher.await_pod("running", restarts=3, node="node-1"), BETWEEN_CRASHES)
    assert watcher.poll() == degraded
    assert "daemonset-degraded" in watcher.findings()


def test_a_failed_pull_stalls_a_rollout_and_a_good_image_ends_it(real_nodes, watcher):
    real_nodes.add_agent("agent")
    watcher.await_ready(2)
    assert watcher.poll()[0] == "healthy"

    real_nodes.set_image("agent", f"{HOST}/agent:typo")
    for reason in ("ErrImagePull", "ImagePullBackOff"):
        pod = watcher.await_pod("waiting", reason, prod=reason == "ImagePullBackOff")
        assert_pod_is_like_stand_in(pod, reason)
        health, states = watcher.poll()
        assert (health, states.pop(pod["spec"]["nodeName"]), *states.values()) == (
            "stalled",
            "failing",
            "outdated",
        )
    assert watcher.reason(pod["spec"]["nodeName"]) in ("ErrImagePull", "ImagePullBackOff")
    assert "agent:typo" in watcher.row.summary
    assert "rollout-stalled" in watcher.findings()

    real_nodes.set_image("agent", f"{HOST}/agent:2")
    watcher.await_ready(2)
    assert watcher.poll() == ("healthy", {"node-0": "ready", "node-1": "ready"})
    assert watcher.row.images == [f"{HOST}/agent:2"]


def test_a_rollout_is_progressing_at_every_poll_until_it_is_done(real_nodes, watcher):
    real_nodes.add_agent("agent", spec={"minReadySeconds": 1})
    watcher.await_ready(2)
    assert watcher.poll()[0] == "healthy"

    real_nodes.set_image("agent", f"{HOST}/agent:2")
    seen = []
    real_nodes.wait(lambda: seen.append(watcher.poll()[0]) or seen[-1] == "healthy")
    assert set(seen[:-1]) == {"progressing"}
    assert [pod["spec"]["containers"][0]["image"] for pod in real_nodes.pods()] == [f"{HOST}/agent:2"] * 2
    assert not watcher.cluster.findings.filter(code__in=["daemonset-degraded", "rollout-stalled"]).exists()


def test_a_node_joins_without_alarm_and_is_then_killed(real_nodes, watcher):
    real_nodes.add_agent("agent")
    watcher.await_ready(2)
    assert watcher.poll()[0] == "healthy"
    before = watcher.findings()

    real_nodes.add_node("new")
    seen = []
    real_nodes.wait(lambda: seen.append(watcher.poll()[1].get("new")) or seen[-1] == "ready")
    assert set(seen) <= {None, "starting", "ready"}
    assert sorted(watcher.cluster.findings.values_list("code", flat=True)) == before
    assert watcher.cluster.events.get(kind="node-joined").node.name == "new"
    assert_node_is_like_stand_in(real_nodes.plane.get(f"{NODES}/new"))

    real_nodes.kill_node("new")
    real_nodes.wait(lambda: real_nodes.plane.get(f"{NODES}/new")["spec"].get("taints"))
    assert watcher.poll() == ("healthy", {"node-0": "ready", "node-1": "ready", "new": "node_down"})
    assert (watcher.reason("new"), watcher.findings()) == ("NodeUnreachable", sorted([*before, "node-down"]))
    assert_node_is_like_stand_in(real_nodes.plane.get(f"{NODES}/new"), alive=False)
