"""Plays every kubelet's part, since none can run here: registers nodes and reports on their pods."""

import threading
import time
from contextlib import contextmanager, suppress

import urllib3

from tests.controlplane import manifests
from tests.controlplane.plane import STRATEGIC_PATCH, ApiError
from tests.tools import eventually

NODES = "/api/v1/nodes"
PODS = "/api/v1/pods"
DAEMONSETS = "/apis/apps/v1/daemonsets"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
UNREACHABLE = "node.kubernetes.io/unreachable"
QUIET_SECONDS = 1.0


def daemonset_path(name, namespace="default"):
    return f"/apis/apps/v1/namespaces/{namespace}/daemonsets/{name}"


def pod_path(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


@contextmanager
def _racing():
    """The controllers may delete or change an object between our read and our write."""
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409):
            raise


class Kubelets:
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

    def set_taints(self, name, taints):
        self.plane.patch(f"{NODES}/{name}", {"spec": {"taints": [manifests.taint(each) for each in taints]}})

    def set_labels(self, name, labels):
        """A value of None removes the label."""
        self.plane.patch(f"{NODES}/{name}", {"metadata": {"labels": labels}})

    def set_info(self, name, **info):
        self.plane.patch(f"{NODES}/{name}/status", {"status": {"nodeInfo": info}})

    def delete_node(self, name):
        with self._lock:
            self.plane.delete(f"{NODES}/{name}")
            self._dead.discard(name)
            for pod in self.pods(node=name):
                self._remove(pod)

    def kill_node(self, name):
        """Does what the node lifecycle controller does once a kubelet falls silent."""
        with self._lock:
            self._dead.add(name)
            self._set_ready(name, "Unknown", "NodeStatusUnknown", ["NoSchedule", "NoExecute"])
            not_ready = {"status": {"conditions": [manifests.condition("Ready", "False")]}}
            for pod in self.pods(node=name):
                self._reported.pop(pod["metadata"]["uid"], None)
                with _racing():
                    self.plane.patch(f"{pod_path(pod)}/status", not_ready, STRATEGIC_PATCH)

    def revive_node(self, name):
        with self._lock:
            self._dead.discard(name)
            self._set_ready(name, "True", "KubeletReady", [])

    def add_namespace(self, name, **metadata):
        """Namespaces outlive `reset`, but lose their labels and annotations."""
        with _racing():
            self.plane.post("/api/v1/namespaces", {"metadata": {"name": name}})
        self.plane.patch(f"/api/v1/namespaces/{name}", {"metadata": metadata})
        if self.plane.controllers:
            self.plane.wait_for_service_account(name)

    def add_daemonset(self, name, namespace="default", **options):
        """Takes image, spec (the DaemonSet's) and any field of a pod's spec, such as tolerations."""
        body = manifests.daemonset(name, namespace, **options)
        return self.plane.post(f"/apis/apps/v1/namespaces/{namespace}/daemonsets", body)

    def daemonset(self, name, namespace="default"):
        return self.plane.get(daemonset_path(name, namespace))

    def set_image(self, name, image, namespace="default"):
        template = {"spec": {"containers": [{"name": "agent", "image": image}]}}
        self.plane.patch(daemonset_path(name, namespace), {"spec": {"template": template}}, STRATEGIC_PATCH)

    def delete_daemonset(self, name, namespace="default"):
        self.plane.delete(daemonset_path(name, namespace))

    def pods(self, app=None, node=None):
        field = f"spec.nodeName={node}" if node else ""
        return self.plane.items(f"{PODS}?labelSelector={f'app={app}' if app else ''}&fieldSelector={field}")

    def fail(self, image=None, node=None, reason="CrashLoopBackOff"):
        """Pods with this image, on this node, or both, fail from the next step on."""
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
                    self._remove(pod) if "deletionTimestamp" in pod["metadata"] else self._report(pod)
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
        namespaces = [each["metadata"] for each in self.plane.items("/api/v1/namespaces")]
        for namespace in namespaces:
            self.plane.delete(f"/apis/apps/v1/namespaces/{namespace['name']}/daemonsets")
        self.plane.delete(NODES)
        self.plane.delete(RUNTIME_CLASSES)
        eventually(self._sweep, interval=0.1)
        for namespace in namespaces:
            path = f"/api/v1/namespaces/{namespace['name']}"
            self.plane.delete(f"{path}/events")
            self.plane.delete(f"{path}/resourcequotas")
            self.plane.patch(path, {"metadata": {"labels": None, "annotations": None}})

    def _sweep(self):
        pods, revisions = self.pods(), self.plane.items("/apis/apps/v1/controllerrevisions")
        for namespace in {each["metadata"]["namespace"] for each in (*pods, *revisions)}:
            with _racing():
                self.plane.delete(f"/api/v1/namespaces/{namespace}/pods", gracePeriodSeconds=0)
                self.plane.delete(f"/apis/apps/v1/namespaces/{namespace}/controllerrevisions")
        return not pods and not revisions

    def _set_ready(self, name, status, reason, effects):
        conditions = [manifests.condition("Ready", status, reason)]
        node = self.plane.patch(f"{NODES}/{name}/status", {"status": {"conditions": conditions}})
        taints = [each for each in node["spec"].get("taints", []) if each["key"] != UNREACHABLE]
        taints += [{"key": UNREACHABLE, "effect": effect} for effect in effects]
        self.plane.patch(f"{NODES}/{name}", {"spec": {"taints": taints}})

    def _report(self, pod):
        containers, node = pod["spec"]["containers"], pod["spec"]["nodeName"]
        keys = [(image, where) for image in (containers[0]["image"], None) for where in (node, None)]
        failure = next((self._failures[key] for key in keys if key in self._failures), None)
        if self._reported.get(pod["metadata"]["uid"], "never") != failure:
            with _racing():
                self.plane.patch(
                    f"{pod_path(pod)}/status", {"status": manifests.pod_status(containers, failure)}
                )
                self._reported[pod["metadata"]["uid"]] = failure

    def _remove(self, pod):
        with _racing():
            self.plane.delete(pod_path(pod), gracePeriodSeconds=0)


def _observed(daemonset):
    return daemonset["status"].get("observedGeneration") == daemonset["metadata"]["generation"]


def _considered(pod):
    """The scheduler has bound the pod, or has said why it cannot."""
    return "nodeName" in pod["spec"] or "conditions" in pod["status"]
