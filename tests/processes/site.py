"""A running installation that polls a real control plane, for the tests of faults."""

import json
import threading
from collections import Counter

import requests

from tests.tools import eventually

FAST = {"EVERYNODE_POLL_SECONDS": "3", "EVERYNODE_LEASE_SECONDS": "6"}
NODES = 6


class Installation:
    """`serve`, with an admin and short intervals. It is slow to start, so tests share one if they can."""

    def __init__(self, server):
        self.server = server
        server.env |= FAST
        self.token = server.add_user("admin")
        self.serve = server.start()


class Site:
    """An installation, polling one healthy DaemonSet through a front that can hold requests."""

    def __init__(self, installation, kube, front):
        self.server, self.serve, self.token = installation.server, installation.serve, installation.token
        self.kube, self.front = kube, front
        self._earlier_log = len(self.server.log)
        kube.add_nodes("general", NODES)
        kube.add_daemonset("agent")
        kube.settle()
        self.connect("test", front.url)
        [(self.cluster_id,)] = self.server.sql("select id from clusters_cluster")
        self.await_health("healthy")

    @property
    def log(self):
        return self.server.log[self._earlier_log :]

    def close(self):
        """Leaves the installation as it was found."""
        for process in self.server.processes:
            if process is not self.serve:
                process.terminate()
                process.wait()
        self.server.python("Cluster.objects.all().delete()")

    def connect(self, name, url, copies=None):
        config = self.kube.plane.kubeconfig(name, server=url)
        names = [name] if copies is None else [f"{name}-{number}" for number in range(copies)]
        config["contexts"] = [config["contexts"][0] | {"name": each} for each in names]
        path = self.server.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        self.server.run("import_kubeconfig", path, *(f"--context={each}" for each in names))

    def api(self, path, method="GET", **options):
        return self.server.api(self.token, path, method, **options)

    def health(self):
        return [each["health"] for each in self.api("/daemonsets?cluster=test")["items"]]

    def await_health(self, health):
        eventually(lambda: self.health() == [health])

    def has_no_database(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = requests.get(f"{self.server.url}/api/v1/daemonsets", headers=headers, timeout=60)
        return reply.status_code == 503 and "cannot use its database" in reply.json()["detail"]

    def hold(self, resource, kinds, after_passing_it_on=False):
        """Leaves the next such request unanswered. Gives events for when it has come, and to let it go."""
        arrived, released = threading.Event(), threading.Event()

        def held(exchange):
            if after_passing_it_on:
                exchange.upstream().read()
            arrived.set()
            released.wait(120)
            if not after_passing_it_on:
                exchange.relay()

        self.front.spoil(resource, held, kinds, times=1)
        return arrived, released

    def hold_a_poll(self):
        """Each poll begins by asking for the server's version. The open watches never ask for it."""
        return self.hold("version", ("list",))

    def break_a_pod(self):
        self.kube.fail(node="general-0")
        self.kube.settle()

    def assert_the_break_is_recorded_once(self):
        self.await_health("degraded")
        sql = self.server.sql
        states = Counter(state for (state,) in sql("select state from clusters_nodestate"))
        assert states == {"ready": NODES - 1, "failing": 1}
        assert sql("select count(*) from clusters_node") == [(NODES,)]
        assert sql("select count(*) from clusters_finding where code = 'daemonset-degraded'") == [(1,)]
