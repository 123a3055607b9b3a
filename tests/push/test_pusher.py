"""`everynode push` as a process, between a real API server and a real web server."""

import json
import os

import pytest

from clusters.errors import InputError
from clusters.push.sending import Sender
from tests.kube.relays import Proxy, serving
from tests.processes.server import Server
from tests.push.fixtures import create_token
from tests.tools import eventually

STATES = "select state from clusters_nodestate where state = 'failing'"


@pytest.fixture
def inside(tmp_path):
    """Where the pusher runs. It has no database, and a data folder that could not be made."""
    machine = Server(tmp_path / "inside", EVERYNODE_DATA_DIR=f"{os.devnull}/data")
    yield machine
    machine.close()
    print(machine.log)


def test_it_follows_a_cluster_and_outlasts_a_restart_of_the_server(kube, migrated_server, inside):
    server = migrated_server
    kube.add_nodes("general", 3)
    kube.add_nodes("gpu", 1, taints=["sku=gpu:NoSchedule"])
    kube.add_daemonset("agent")
    kube.settle()
    # With so long an interval, only the open watches can bring the news.
    server.env["EVERYNODE_POLL_SECONDS"] = "3600"
    web = server.start("web")
    inside.env["EVERYNODE_TOKEN"] = server.run("create_token", "--push", "private").stdout
    push = ["push", "--server", server.url, "--kubeconfig", str(kube.plane.kubeconfig_path)]
    assert inside.run(*push, "--once").stdout == "private: pushed 4 nodes, 1 DaemonSet\n"

    def fails_on(node, count):
        kube.fail(node=node, reason="ImagePullBackOff")
        kube.step()
        return lambda: len(server.sql(STATES)) == count

    pusher = inside.spawn(*push)
    eventually(fails_on("general-0", 1))
    eventually(fails_on("general-1", 2))
    web.terminate()
    web.wait()
    has_arrived = fails_on("general-2", 3)
    eventually(lambda: "Trying again" in inside.log)
    server.start("web")
    eventually(has_arrived)

    server.run("import_kubeconfig", kube.plane.kubeconfig_path)
    server.run("poll", "test")
    pushed, polled = (
        json.loads(server.run("explain", name, "--format=json", check=False).stdout)["daemonsets"][0]
        for name in ("private", "test")
    )
    assert (pushed["health"], pushed["nodes"]) == (polled["health"], polled["nodes"])

    server.run("create_token", "--push", "private", "--revoke-others")
    kube.heal()
    kube.step()
    assert pusher.wait(60) == 2
    assert "does not accept the token" in inside.log
    assert [path.name for path in inside.folder.iterdir()] == ["output.log"]


def test_it_goes_through_a_proxy(live_server, monkeypatch):
    monkeypatch.setenv("EVERYNODE_TOKEN", create_token("--push", "private"))
    with serving(Proxy(live_server.thread.port)) as proxy:
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        # Nothing listens on port 1, so only the proxy can have answered.
        monkeypatch.setenv("HTTP_PROXY", f"socks5://127.0.0.1:{proxy.port}")
        assert Sender("http://localhost:1").ask().cluster == "private"
        monkeypatch.setenv("HTTPS_PROXY", f"ann:secret@127.0.0.1:{proxy.port}")
        # The tunnel leads to a server that speaks no TLS.
        with pytest.raises(InputError):
            Sender("https://localhost:1").ask()
    assert b"Basic YW5uOnNlY3JldA==" in proxy.requests[-1]
