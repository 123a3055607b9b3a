"""A cluster whose nodes are real. It lives in a network namespace, and is reached through a relay."""

from contextlib import ExitStack, suppress
from itertools import count

from tests.controlplane.driver import NODES, Driver
from tests.controlplane.plane import ApiError, ControlPlane
from tests.realnodes.machine import BUSYBOX_PLACES, Machine, require_support
from tests.realnodes.network import GATEWAY, Network
from tests.realnodes.registry import HOST, IDLE, Registry
from tests.tools import eventually

# Where pods look for the API server. There is no kube-proxy, so no other Service has an address that works.
KUBERNETES_SERVICE = "10.96.0.1"
# How long a kubelet may be silent before its node counts as dead. Kubernetes' own default is 50 s.
GRACE_SECONDS = 15
TIMEOUT_SECONDS = 240


class IsolatedPlane(ControlPlane):
    """A control plane in `network`, with the controllers that real nodes need."""

    bind_address = "0.0.0.0"
    addresses = (*ControlPlane.addresses, GATEWAY, KUBERNETES_SERVICE)
    controller_names = (
        *ControlPlane.controller_names,
        *("nodelifecycle", "taint-eviction-controller", "podgc", "root-ca-cert-publisher"),
        *("deployment", "replicaset", "job"),
    )
    controller_flags = ("--node-monitor-period=1s", f"--node-monitor-grace-period={GRACE_SECONDS}s")

    def __init__(self, network):
        super().__init__()
        self.network = network
        self.server_for_nodes = f"https://{GATEWAY}:{self.port}"
        # The relays use the same ports, so each address is right both inside and outside.
        network.forward("127.0.0.1", self.port, self.port)
        network.forward("127.0.0.1", self.etcd_port, self.etcd_port)
        network.ip(f"address add {KUBERNETES_SERVICE}/32 dev lo")
        network.offer(self.port, KUBERNETES_SERVICE, 443)

    def api_server_flags(self):
        # Nodes' names do not resolve, and the API server calls the kubelets for logs.
        return ["--kubelet-preferred-address-types=InternalIP"]

    def _spawn(self, name, *arguments):
        self.network.inside(super()._spawn, name, *arguments)


class RealNodes(Driver):
    """Use as a context manager. Kubelets act on their own, so wait for what you expect with `wait`."""

    def __init__(self):
        require_support()
        self.machines = {}
        self._numbers = count(2)

    def __enter__(self):
        with ExitStack() as stack:
            self.network = stack.enter_context(Network())
            busybox = next(path for path in BUSYBOX_PLACES if path.exists())
            self.registry = self.network.serve(self.network.inside(Registry, busybox))
            self.plane = stack.enter_context(IsolatedPlane(self.network))
            stack.callback(self._remove_machines)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def add_node(self, name, pool="general", labels=None, pod_prefix_length=24, kubelet=None):
        """Boots a node, and does not wait for it. `kubelet` adds to its KubeletConfiguration."""
        machine = self.machines[name] = Machine(self.plane, name, next(self._numbers))
        machine.configure(pod_prefix_length, kubelet or {})
        machine.boot({"agentpool": pool} | (labels or {}))
        return machine

    def wait_for_nodes(self):
        """Until every node is Ready, and Kubernetes has lifted its own taints."""
        self.wait(lambda: all(map(self._takes_pods, self.machines)))

    def kill_node(self, name):
        """Kubernetes notices after GRACE_SECONDS."""
        self.machines[name].kill()

    def delete_node(self, name):
        self.machines.pop(name).remove()
        with suppress(ApiError):
            self.plane.delete(f"{NODES}/{name}")
        for pod in self.pods(node=name):
            self.remove_pod(pod)

    def add_agent(self, name, script=IDLE, tag="1", container=None, **options):
        """A DaemonSet that runs a busybox shell script, with its node's name in $NODE.

        `container` adds to its container, and `options` are those of `add_daemonset`.
        See registry.py for the tags that cannot be pulled.
        """
        node_name = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
        usual = {
            "name": "agent",
            "image": f"{HOST}/{name}:{tag}",
            "command": ["sh", "-c", script],
            "env": [node_name],
        }
        pod = {"containers": [usual | (container or {})], "terminationGracePeriodSeconds": 1}
        return self.add_daemonset(name, **pod | options)

    def wait(self, condition):
        def holds():
            for machine in self.machines.values():
                machine.assert_running()
            return condition()

        return eventually(holds, timeout=TIMEOUT_SECONDS, interval=0.5)

    def reset(self, keep):
        """Empties the cluster, but for the nodes named in `keep`."""
        for name in self.machines.keys() - keep:
            self.delete_node(name)
        self.delete_workloads()

    def _takes_pods(self, name):
        if not self.plane.exists(f"{NODES}/{name}"):
            return False
        node = self.plane.get(f"{NODES}/{name}")
        conditions = {each["type"]: each["status"] for each in node["status"].get("conditions", [])}
        taints = [each["key"] for each in node["spec"].get("taints", [])]
        return conditions.get("Ready") == "True" and not any("node.kubernetes.io/" in key for key in taints)

    def _remove_machines(self):
        for machine in self.machines.values():
            machine.remove()
