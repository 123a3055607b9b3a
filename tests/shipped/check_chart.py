"""Runs the image and the chart on real nodes. `make test-image` runs this, and CI does not.

PostgreSQL, Redis and the TLS proxy run outside the cluster, as managed services would.
"""

import gzip
import html
import json
import os
import re
import secrets
import shlex
import subprocess
import time
from pathlib import Path

import pytest
import requests

from dashboard.environment import new_encryption_key
from tests.deploy.test_tls_proxy import Nginx
from tests.processes.server import PASSWORD, ROOT, submit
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
CLUSTERS = [{"name": "own", "in_cluster": True, "labels": {"env": "prod"}}]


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
        self.values = {}
        self.proxy = Nginx(other_name=GATEWAY)
        self.browser = requests.Session()
        self.browser.trust_env = False

    def helm(self, arguments, values):
        file = self.folder / "values.json"
        file.write_text(json.dumps(values | {"nodeSelector": ON_ONE_NODE}))
        homes = {f"HELM_{kind}_HOME": str(self.folder) for kind in ("CACHE", "CONFIG", "DATA")}
        command = [program("helm"), *arguments, f"--values={file}", "--wait", "--timeout=20m"]
        command.append(f"--kubeconfig={self.nodes.plane.kubeconfig_path}")
        done = subprocess.run(command, env=os.environ | homes, cwd=ROOT)
        assert done.returncode == 0, self.kubectl("describe", "pods")

    def install(self, **values):
        self.values |= values
        self.helm(["upgrade", "--install", "everynode", "deploy/chart", "--namespace=everynode"], self.values)

    def add(self, kind, name, **content):
        self.nodes.plane.post(f"/api/v1/namespaces/everynode/{kind}", {"metadata": {"name": name}, **content})

    def pods(self, component):
        return self.nodes.plane.items(f"/api/v1/pods?labelSelector=app.kubernetes.io/component={component}")

    def kubectl(self, *arguments):
        return self.nodes.plane.kubectl("--namespace=everynode", *arguments).decode().strip()

    def run(self, *command):
        return self.kubectl("exec", "deploy/everynode-web", "--", *command)

    def log_in(self):
        create = ("everynode", "createsuperuser", "--no-input", "--username=first", "--email=")
        self.run("env", f"DJANGO_SUPERUSER_PASSWORD={PASSWORD}", *create)
        token = self.run("everynode", "create_token", "--user", "first")
        self.browser.verify = str(self.proxy.ca_file)
        self.browser.headers.update({"Origin": self.proxy.url, "Authorization": f"Bearer {token}"})
        assert self.submit("/login/", username="first", password=PASSWORD).status_code == 302

    def submit(self, path, **fields):
        return submit(self.browser, self.proxy.url + path, **fields)

    def get(self, path, **query):
        answer = self.browser.get(self.proxy.url + path, params=query, timeout=60, allow_redirects=False)
        assert answer.status_code == 200, answer.text
        return answer

    def api(self, path, **query):
        return self.get(f"/api/v1/{path}", **query).json()["items"]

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
        nodes.add_namespace("everynode", labels={"pod-security.kubernetes.io/enforce": "restricted"})
        offer = nodes.network.offer
        keys = {
            "DATABASE_URL": f"postgresql://everynode@{GATEWAY}:{offer(postgres.port)}/postgres",
            "REDIS_URL": f"redis://{GATEWAY}:{offer(redis.port)}/0",
            "EVERYNODE_SECRET_KEY": secrets.token_urlsafe(50),
            "EVERYNODE_ENCRYPTION_KEYS": new_encryption_key(),
        }
        shipped = Installation(nodes, tmp_path_factory.mktemp("helm"))
        shipped.add("secrets", "keys", stringData=keys)
        shipped.install(
            image=IMAGE,
            baseUrl=f"https://{GATEWAY}:{offer(shipped.proxy.port)}",
            secret={"name": "keys"},
            rbac={"logs": True},
            config={"clusters": CLUSTERS},
        )
        port = nodes.network.forward(shipped.pods("web")[0]["status"]["podIP"], 8000)
        shipped.proxy.upstream = f"127.0.0.1:{port}"
        with shipped.proxy:
            shipped.log_in()
            yield shipped


def test_it_watches_the_cluster_that_its_config_value_names(shipped):
    assert [(each["name"], each["labels"]) for each in shipped.api("clusters")] == [("own", {"env": "prod"})]
    shipped.wait_for_the_cause("own")


def test_the_image_holds_the_pages_and_their_files(shipped):
    page = shipped.get("/").text
    assert "default/sensor" in page
    files = re.findall(r'"(/static/[^"#]+)', page)
    assert files and all(shipped.get(path).content for path in files)


def test_it_listens_on_ipv6_too(shipped):
    probe = "import urllib.request as r; print(r.urlopen('http://[::1]:8000/healthz').status)"
    assert shipped.run("python", "-c", probe) == "200"


def test_prometheus_can_scrape_it_from_inside_the_proxy(shipped):
    headers = {"Host": "everynode.everynode.svc", "Authorization": shipped.browser.headers["Authorization"]}
    address = f"http://{shipped.proxy.upstream}/metrics"
    scrape = requests.get(address, headers=headers, timeout=60, allow_redirects=False)
    assert 'everynode_cluster_nodes{cluster="own"} 2' in scrape.text


def test_the_connect_pages_command_starts_a_pusher_that_sends_the_same(shipped):
    page = shipped.submit("/connect/push/", name="pushed").text
    command = html.unescape(re.search(r'id="helm-command">(.*?)</pre>', page, re.DOTALL)[1])
    shipped.add("configmaps", "authority", data={"ca.pem": shipped.proxy.ca_file.read_text()})
    shipped.helm(shlex.split(command.replace("\\\n", ""))[1:], {"push": {"caConfigMap": "authority"}})
    shipped.wait_for_the_cause("pushed")

    def verdict(cluster):
        return [shipped.sensor(cluster)[key] for key in ("health", "summary")]

    # The pod is in a crash loop, so two readings can differ for a moment.
    shipped.nodes.wait(lambda: verdict("pushed") == verdict("own"))
    of_the_release = "/api/v1/pods?labelSelector=app.kubernetes.io/instance=everynode-push"
    assert len(shipped.nodes.plane.items(of_the_release)) == 1


def test_an_upgrade_applies_the_new_config(shipped):
    requirement = {"name": "Logs", "daemonsets": ["default/log-shipper"], "clusters": "env=prod"}
    shipped.install(config={"clusters": CLUSTERS, "requirements": [requirement]})
    assert "Applied: 1 created." in shipped.kubectl("logs", "job/everynode-apply")
    assert len(shipped.api("findings", requirement="Logs")) == 1


def test_no_container_restarts_once_its_probes_have_run(shipped):
    time.sleep(130)
    for component in ("web", "polls", "tasks", "beat", "pusher"):
        containers = [pod["status"]["containerStatuses"][0] for pod in shipped.pods(component)]
        assert {(each["ready"], each["restartCount"]) for each in containers} == {(True, 0)}, containers
    events = shipped.nodes.plane.items("/api/v1/events?fieldSelector=reason=Unhealthy")
    assert [each["message"] for each in events if "Liveness" in each["message"]] == []
