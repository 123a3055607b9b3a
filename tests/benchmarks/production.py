"""Fills a real control plane with nodes and daemon pods as large as production's."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.controlplane import manifests
from tests.controlplane.kubelets import NODES, Kubelets, daemonset_path
from tests.controlplane.plane import ControlPlane

AGENTS = [f"agent-{number}" for number in range(10)]
PODS = "/api/v1/namespaces/agents/pods"
REVISION = "7c9d6b5f48"
POOL_SIZE = 250


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def node(index):
    labels = {
        "topology.kubernetes.io/region": "westeurope",
        "topology.kubernetes.io/zone": f"westeurope-{index % 3 + 1}",
        "node.kubernetes.io/instance-type": "Standard_D8ds_v5",
        **{f"platform.example.com/setting-{number}": f"value-{number}" for number in range(14)},
    }
    body = manifests.node(f"node-{index}", labels, pool=f"pool{index // POOL_SIZE}")
    body["status"]["conditions"].append(manifests.condition("NetworkUnavailable", "False", "RouteCreated"))
    body["status"]["images"] = [
        {
            "names": [f"registry.invalid/{name}@sha256:{digest(name)}", f"registry.invalid/{name}:1"],
            "sizeBytes": 10**8,
        }
        for name in (f"image-{number}" for number in range(25))
    ]
    return body


def pod_spec(agent):
    probe = {"httpGet": {"path": "/healthz", "port": 8080}}
    folders = ("log", "lib", "run")
    container = {
        "name": "agent",
        "image": f"registry.invalid/{agent}:1",
        "args": ["--config=/etc/agent/config.yaml", "--log-level=info"],
        "env": [{"name": f"SETTING_{number}", "value": f"value-{number}"} for number in range(5)],
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
        "readinessProbe": probe,
        "volumeMounts": [{"name": name, "mountPath": f"/host/{name}"} for name in folders],
    }
    return {
        "containers": [container],
        "volumes": [{"name": name, "hostPath": {"path": f"/var/{name}"}} for name in folders],
        "tolerations": [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists"}
            for key in ("not-ready", "unreachable", "disk-pressure", "memory-pressure", "unschedulable")
        ],
    }


def owned_by(owner, name):
    reference = {"apiVersion": "apps/v1", "kind": "DaemonSet", "controller": True}
    labels = {"app": owner["name"], "controller-revision-hash": REVISION, "pod-template-generation": "1"}
    return {
        "name": name,
        "labels": labels,
        "ownerReferences": [reference | {"name": owner["name"], "uid": owner["uid"]}],
    }


def report(plane, agent, index, failure=None):
    status = manifests.pod_status(pod_spec(agent)["containers"], failure)
    status["containerStatuses"][0] |= {
        "containerID": f"containerd://{digest(f'{agent}-{index}')}",
        "imageID": f"registry.invalid/{agent}@sha256:{digest(agent)}",
    }
    plane.patch(f"{PODS}/{agent}-{index}/status", {"status": status})


def add_agent(plane, agent, size):
    created = Kubelets(plane).add_daemonset(agent, "agents", **pod_spec(agent))
    counters = ("currentNumberScheduled", "desiredNumberScheduled", "numberReady", "numberAvailable")
    status = dict.fromkeys((*counters, "updatedNumberScheduled"), size) | {"observedGeneration": 1}
    plane.patch(f"{daemonset_path(agent, 'agents')}/status", {"status": status})
    revision = {
        "metadata": owned_by(created["metadata"], f"{agent}-{REVISION}"),
        "data": {"spec": {"template": created["spec"]["template"]}},
        "revision": 1,
    }
    plane.post("/apis/apps/v1/namespaces/agents/controllerrevisions", revision)
    return created["metadata"]


def fill(plane, size):
    Kubelets(plane).add_namespace("agents")
    owners = [add_agent(plane, agent, size) for agent in AGENTS]

    def add_node(index):
        plane.post(NODES, node(index))
        for owner in owners:
            spec = pod_spec(owner["name"]) | {"nodeName": f"node-{index}"}
            plane.post(PODS, {"metadata": owned_by(owner, f"{owner['name']}-{index}"), "spec": spec})
            report(plane, owner["name"], index)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_node, range(size)))


@contextmanager
def filled_plane(folder, size):
    """Its etcd is kept in the folder, since filling it takes minutes."""
    etcd_dir = folder / f"etcd-{size}"
    done = etcd_dir.with_suffix(".filled")
    if not done.exists():
        shutil.rmtree(etcd_dir, ignore_errors=True)
        print(f"Filling a control plane with {size:,} nodes...", flush=True)
        with ControlPlane(etcd_dir, controllers=False) as plane:
            fill(plane, size)
        done.touch()
    with ControlPlane(etcd_dir, controllers=False) as plane:
        yield plane
