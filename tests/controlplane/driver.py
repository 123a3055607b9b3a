"""What a test does to a cluster through its API, whether the kubelets are real or stand-ins."""

from contextlib import contextmanager

from tests.controlplane import manifests
from tests.controlplane.plane import STRATEGIC_PATCH, ApiError, ControlPlane
from tests.tools import eventually

NODES = "/api/v1/nodes"
PODS = "/api/v1/pods"
DAEMONSETS = "/apis/apps/v1/daemonsets"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"


def daemonset_path(name, namespace="default"):
    return f"/apis/apps/v1/namespaces/{namespace}/daemonsets/{name}"


def pod_path(pod):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


@contextmanager
def racing():
    """The controllers may delete or change an object between our read and our write."""
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409):
            raise


class Driver:
    plane: ControlPlane

    def set_taints(self, name, taints):
        self.plane.patch(f"{NODES}/{name}", {"spec": {"taints": [manifests.taint(each) for each in taints]}})

    def set_labels(self, name, labels):
        """A value of None removes the label."""
        self.plane.patch(f"{NODES}/{name}", {"metadata": {"labels": labels}})

    def add_namespace(self, name, **metadata):
        """Namespaces outlive `reset`, but lose their labels and annotations."""
        with racing():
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

    def remove_pod(self, pod):
        with racing():
            self.plane.delete(pod_path(pod), gracePeriodSeconds=0)

    def delete_workloads(self):
        namespaces = [each["metadata"] for each in self.plane.items("/api/v1/namespaces")]
        for namespace in namespaces:
            self.plane.delete(f"/apis/apps/v1/namespaces/{namespace['name']}/daemonsets")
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
            with racing():
                self.plane.delete(f"/api/v1/namespaces/{namespace}/pods", gracePeriodSeconds=0)
                self.plane.delete(f"/apis/apps/v1/namespaces/{namespace}/controllerrevisions")
        return not pods and not revisions
