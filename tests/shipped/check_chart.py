"""Runs the image and the chart on real nodes. `make test-image` runs this, and CI does not.

PostgreSQL and Redis run outside the cluster, as a managed service would.
"""

import gzip
import json
import os
import secrets
import subprocess
import time
from pathlib import Path

import pytest
import requests

from dashboard.environment import new_encryption_key
from tests.processes.server import ROOT
from tests.processes.services import Postgres, Redis
from tests.realnodes.cluster import RealNodes
from tests.realnodes.network import GATEWAY
from tests.realnodes.registry import HOST
from tests.tools import program

LAST_WORDS = "failed to find valid kernel BTF"
SENSOR = (
    f'echo "INFO starting"; [ $NODE = node-1 ] && echo "FATAL {LAST_WORDS}" && exit 1; '
    'echo "INFO probes attached"; sleep 9999999'
)
IMAGE = {"repository": f"{HOST}/everynode", "tag": "1"}
# Unpacking the image takes a node a while, so only one does it.
ON_ONE_NODE = {"kubernetes.io/hostname": "node-0"}


def read_image(folder):
    """The plain layers and the settings of the image in an OCI folder."""

    def blob(reference):
        return (folder / "blobs" / reference["digest"].replace(":", "/")).read_bytes()

    manifest = json.loads(blob(json.loads((folder / "index.json").read_text())["manifests"][0]))
    layers = [gzip.decompress(blob(layer)) for layer in manifest["layers"]]
    return layers, json.loads(blob(manifest["config"]))["config"]


class Installation:
    def __init__(self, nodes, folder):
        self.nodes, self.folder = nodes, folder
        self.url = self.token = ""

    def install(self, release, values):
        """In a namespace of the release's name."""
        file = self.folder / f"{release}.json"
        file.write_text(json.dumps(values | {"image": IMAGE, "nodeSelector": ON_ONE_NODE}))
        homes = {f"HELM_{kind}_HOME": str(self.folder) for kind in ("CACHE", "CONFIG", "DATA")}
        command = [program("helm"), "install", release, ROOT / "deploy/chart", f"--values={file}"]
        command += [f"--namespace={release}", f"--kubeconfig={self.nodes.plane.kubeconfig_path}"]
        done = subprocess.run([*command, "--wait", "--timeout=20m"], env=os.environ | homes)
        assert done.returncode == 0, self.nodes.plane.kubectl("describe", "pods", "--namespace", release)

    def add_namespace(self, name):
        self.nodes.add_namespace(name, labels={"pod-security.kubernetes.io/enforce": "restricted"})

    def pods(self, component):
        return self.nodes.plane.items(f"/api/v1/pods?labelSelector=app.kubernetes.io/component={component}")

    def everynode(self, *arguments):
        where = ["--namespace=everynode", "deploy/everynode-web"]
        return self.nodes.plane.kubectl("exec", *where, "--", "everynode", *arguments).decode().strip()

    def api(self, path, **query):
        headers = {"Authorization": f"Bearer {self.token}"}
        answer = requests.get(f"{self.url}/api/v1/{path}", query, headers=headers, timeout=60)
        assert answer.ok, answer.text
        return answer.json()["items"]

    def sensor(self, cluster):
        return next(iter(self.api("daemonsets", cluster=cluster, name="sensor")), {})

    def wait_for_the_cause(self, cluster):
        self.nodes.wait(lambda: LAST_WORDS in self.sensor(cluster).get("summary", ""))


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    with RealNodes() as nodes, Postgres() as postgres, Redis() as redis:
        nodes.registry.add_image("everynode", *read_image(Path(os.environ["IMAGE_FOLDER"])))
        for name in ("node-0", "node-1"):
            # These nodes copy the whole image for each container, which can outlast the usual 2 minutes.
            nodes.add_node(name, kubelet={"runtimeRequestTimeout": "15m"})
        nodes.wait_for_nodes()
        nodes.add_agent("sensor", SENSOR)
        keys = {
            "DATABASE_URL": f"postgresql://everynode@{GATEWAY}:{nodes.network.offer(postgres.port)}/postgres",
            "REDIS_URL": f"redis://{GATEWAY}:{nodes.network.offer(redis.port)}/0",
            "EVERYNODE_SECRET_KEY": secrets.token_urlsafe(50),
            "EVERYNODE_ENCRYPTION_KEYS": new_encryption_key(),
        }
        shipped = Installation(nodes, tmp_path_factory.mktemp("helm"))
        shipped.add_namespace("everynode")
        secret = {"metadata": {"name": "keys"}, "stringData": keys}
        nodes.plane.post("/api/v1/namespaces/everynode/secrets", secret)
        values = {
            "baseUrl": "http://everynode.test",
            "secret": {"name": "keys"},
            "config": {"clusters": [{"name": "pushed", "push": True, "labels": {"env": "prod"}}]},
        }
        shipped.install("everynode", values)
        port = nodes.network.forward(shipped.pods("web")[0]["status"]["podIP"], 8000)
        shipped.url = f"http://127.0.0.1:{port}"
        shipped.everynode("createsuperuser", "--no-input", "--username=first", "--email=")
        shipped.token = shipped.everynode("create_token", "--user", "first")
        yield shipped


def test_the_config_value_is_applied(shipped):
    assert {each["name"]: each["labels"] for each in shipped.api("clusters")}["pushed"] == {"env": "prod"}


def test_it_watches_its_own_cluster(shipped):
    shipped.everynode("import_kubeconfig", "--in-cluster", "--name", "own")
    shipped.wait_for_the_cause("own")


def test_a_pusher_alone_sends_the_same(shipped):
    server = f"http://{shipped.pods('web')[0]['status']['podIP']}:8000"
    shipped.add_namespace("edge")
    token = shipped.everynode("create_token", "--push", "pushed")
    shipped.install("edge", {"push": {"server": server, "token": token}})
    shipped.wait_for_the_cause("pushed")
    assert len(shipped.nodes.plane.items("/api/v1/namespaces/edge/pods")) == 1


def test_no_container_restarts_once_its_probes_have_run(shipped):
    time.sleep(130)
    for component in ("web", "polls", "tasks", "beat", "pusher"):
        containers = [pod["status"]["containerStatuses"][0] for pod in shipped.pods(component)]
        assert {(each["ready"], each["restartCount"]) for each in containers} == {(True, 0)}, containers
    events = shipped.nodes.plane.items("/api/v1/events?fieldSelector=reason=Unhealthy")
    assert [each["message"] for each in events if "Liveness" in each["message"]] == []
