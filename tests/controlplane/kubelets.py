"""Plays every kubelet's part: registers nodes and reports on their pods. tests/realnodes has real ones."""

import threading
import time
from contextlib import contextmanager, suppress

import urllib3

from tests.controlplane import manifests
from tests.controlplane.driver import (
    DAEMONSETS,
    NODES,
    PODS,
    RUNTIME_CLASSES,
    Driver,
    daemonset_path,
    pod_path,
    racing,
)
from tests.controlplane.plane import STRATEGIC_PATCH
from tests.tools import eventually

UNREACHABLE = "node.kubernetes.io/unreachable"
QUIET_SECONDS = 1.0

# Tests import the paths from here too.
__all__ = ["DAEMONSETS", "NODES", "PODS", "RUNTIME_CLASSES", "Kubelets", "daemonset_path", "pod_path"]


class Kubelets(Driver):
    """Nothing happens to pods until `step`, `settle` or `running`. `plane` gives raw access."""

    def __init__(self, plane):
        self.plane = plane
        self._dead = set()
        self._failures = {}
        self._reported = {}
        self._lock = threading.RLock()

    def add_node(self, name, **options):
        """Takes labels, taints (["key=value:Effect"]), info, capacity and pool."""
        return self.plane.post(NODES, manifests.node(name, **options))

    def add_nodes(self, pool, count, **options):
        return [self.add_node(f"{pool}-{number}", pool=pool, **options) for number in range(count)]

    def set_info(self, name, **info):
        self.plane.patch(f"{NODES}/{name}/status", {"status": {"nodeInfo": info}})

    def delete_node(self, name):
        with self._lock:
            self.plane.delete(f"{NODES}/{name}")
            self._dead.discard(name)
            for pod in self.pods(node=name):
                self.remove_pod(pod)

    def kill_node(self, name):
        """Does what the node lifecycle controller does once a kubelet falls silent."""
        with self._lock:
            self._dead.add(name)
            self._set_alive(name, False)
            not_ready = {"status": {"conditions": [manifests.condition("Ready", "False")]}}
            for pod in self.pods(node=name):
                self._reported.pop(pod["metadata"]["uid"], None)
                with racing():
                    self.plane.patch(f"{pod_path(pod)}/status", not_ready, STRATEGIC_PATCH)

    def revive_node(self, name):
        with self._lock:
            self._dead.discard(name)
            self._set_alive(name, True)

    def fail(self, image=None, node=None, reason="CrashLoopBackOff"):
        """Pods with this image, on this node, or both, fail from the next step on. See `pod_status`."""
        with self._lock:
            self._failures[image, node] = reason

    def heal(self):
        with self._lock:
            self._failures.clear()

    def step(self):
        """Reports on each pod of a live node and finishes its deletion. Returns every pod as it was."""
        with self._lock:
            pods = self.pods()
            for pod in pods:
                if pod["spec"].get("nodeName") not in (None, *self._dead):
                    self.remove_pod(pod) if "deletionTimestamp" in pod["metadata"] else self._report(pod)
            return pods

    def settle(self, until=lambda: True):
        """Steps until `until()` holds, the controllers have seen every DaemonSet, and nothing moves."""
        last, changed_at = None, time.monotonic()

        def settled():
            nonlocal last, changed_at
            pods, daemonsets = self.step(), self.plane.items(DAEMONSETS)
            versions = [each["metadata"]["resourceVersion"] for each in (*pods, *daemonsets)]
            if versions != last:
                last, changed_at = versions, time.monotonic()
            quiet = time.monotonic() - changed_at > QUIET_SECONDS
            return quiet and all(map(_observed, daemonsets)) and all(map(_considered, pods)) and until()

        eventually(settled, timeout=120, interval=0.1)

    @contextmanager
    def running(self, interval=0.3):
        """Steps in the background for the length of the block."""
        done = threading.Event()

        def run():
            while not done.wait(interval):
                # A test may stop the API server on purpose.
                with suppress(urllib3.exceptions.HTTPError):
                    self.step()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            done.set()
            thread.join()

    def reset(self):
        """Empties the cluster."""
        self._dead.clear()
        self._failures.clear()
        self.plane.delete(NODES)
        self.delete_workloads()

    def _set_alive(self, name, alive):
        conditions = manifests.node_conditions(alive)
        effects = () if alive else ("NoSchedule", "NoExecute")
        node = self.plane.patch(f"{NODES}/{name}/status", {"status": {"conditions": conditions}})
        taints = [each for each in node["spec"].get("taints", []) if each["key"] != UNREACHABLE]
        taints += [{"key": UNREACHABLE, "effect": effect, "timeAdded": manifests.now()} for effect in effects]
        self.plane.patch(f"{NODES}/{name}", {"spec": {"taints": taints}})

    def _report(self, pod):
        containers, node = pod["spec"]["containers"], pod["spec"]["nodeName"]
        keys = [(image, where) for image in (containers[0]["image"], None) for where in (node, None)]
        failure = next((self._failures[key] for key in keys if key in self._failures), None)
        if self._reported.get(pod["metadata"]["uid"], "never") != failure:
            status = manifests.pod_status(containers, failure, pod["metadata"])
            with racing():
                self.plane.patch(f"{pod_path(pod)}/status", {"status": status})
                self._reported[pod["metadata"]["uid"]] = failure


def _observed(daemonset):
    return daemonset["status"].get("observedGeneration") == daemonset["metadata"]["generation"]


def _considered(pod):
    """The scheduler has bound the pod, or has said why it cannot."""
    return "nodeName" in pod["spec"] or "conditions" in pod["status"]
