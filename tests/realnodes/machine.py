"""One node: a real kubelet, containerd and runc, in a user namespace, so that it cannot change this machine.

The price is that there are no cgroups: limits are not enforced, and nothing is killed for lack of memory.
"""

import json
import os
import platform
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psutil

from tests.processes.server import have_ended
from tests.realnodes import registry
from tests.realnodes.network import BRIDGE, GATEWAY
from tests.tools import TOOLS_DIR, eventually, program, unavailable

# Debian's packages, unpacked by `make tools`.
NODE_TOOLS = (TOOLS_DIR / "nodes").resolve()
BUSYBOX_PLACES = (NODE_TOOLS / "bin/busybox", NODE_TOOLS / "usr/bin/busybox")
# A node's root is this user, who owns nothing else.
NODE_UID = 200_000
_PATH = f"{NODE_TOOLS}/usr/bin:{NODE_TOOLS}/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
# Even a test run that is killed leaves no node behind.
_END_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"]

_CONTAINERD = """\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{registry}/pause:1"
disable_apparmor = true
disable_cgroup = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
containerd.snapshotter = "native"
cni.bin_dir = "{tools}/usr/lib/cni"
cni.conf_dir = "{folder}/cni"
registry.config_path = "{folder}/registries"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    # What a user namespace has no right to do.
    "featureGates": {"KubeletInUserNamespace": True},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "makeIPTablesUtilChains": False,
    "volumePluginDir": "/var/lib/volume-plugins",
    # This machine's swap, disk and resolver must not decide a test.
    "failSwapOn": False,
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
    "localStorageCapacityIsolation": False,
    "resolvConf": "",
    # Nothing answers there, but without it every pod gets a warning.
    "clusterDNS": ["10.96.0.10"],
    # A heartbeat each second, so that a death can be noticed soon.
    "nodeLeaseDurationSeconds": 4,
}


def require_support():
    """Skips the test where real nodes cannot run."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64") or os.geteuid() != 0:
        unavailable("Real nodes need root, on Linux for x86-64")
    if not (NODE_TOOLS / "usr/bin/containerd").exists():
        unavailable("containerd is not installed: run `make tools`, on Debian")
    for name in ("unshare", "nsenter", "setpriv"):
        program(name, "install util-linux")
    if subprocess.run(["unshare", "--net", "unshare", "--user", "true"], capture_output=True).returncode:
        unavailable("Real nodes need network and user namespaces, which this machine does not allow")
    if subprocess.run(["test", "-x", _kubelet()], user=NODE_UID).returncode:
        unavailable("A node's user cannot run the kubelet: set EVERYNODE_TOOLS_DIR to a public folder")


def _kubelet():
    return Path(program("kubelet")).resolve()


class Machine:
    """Its pods see `files` as the host's /mnt. The logs of its kubelet and containerd are in `folder`."""

    def __init__(self, plane, name, number):
        self.name = name
        self.address = f"198.18.0.{number}"
        self.folder = Path(tempfile.mkdtemp(prefix="everynode-node-"))
        self.files = self.folder / "mnt"
        self._plane = plane
        self._number = number
        self._pod_network = f"198.19.{number}.0"
        self._processes = []

    def configure(self, pod_prefix_length, kubelet):
        addresses = {"type": "host-local", "subnet": f"{self._pod_network}/{pod_prefix_length}"}
        bridge = {"type": "bridge", "bridge": "pods", "isDefaultGateway": True, "ipam": addresses}
        mirror = f"http://{GATEWAY}:{registry.PORT}"
        contents = {
            "boot.sh": Path(__file__).with_name("boot.sh").read_text(),
            "cni/pods.conflist": json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}),
            "containerd.toml": _CONTAINERD.format(
                registry=registry.HOST, tools=NODE_TOOLS, folder=self.folder
            ),
            f"registries/{registry.HOST}/hosts.toml": f'server = "{mirror}"\n[host."{mirror}"]\n',
            "kubelet.json": json.dumps(_KUBELET | kubelet),
            "kubeconfig": json.dumps(self._plane.kubeconfig(server=self._plane.server_for_nodes)),
            "machine-id": f"{uuid.uuid4().hex}\n",
            "resolv.conf": "nameserver 127.0.0.1\n",
        }
        self.files.mkdir(parents=True)
        for name, text in contents.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        for path in (self.folder, *self.folder.rglob("*")):
            shutil.chown(path, NODE_UID, NODE_UID)

    def boot(self, labels):
        holder = self._hold_namespaces()
        network = self._plane.network
        network.ip(f"link add node{self._number} master {BRIDGE} up type veth peer eth0 netns {holder}")
        network.ip(f"route add {self._pod_network}/24 via {self.address}")
        environment = {
            "PATH": _PATH,
            "KUBELET": str(_kubelet()),
            "GATEWAY": GATEWAY,
            "NODE_NAME": self.name,
            "NODE_ADDRESS": self.address,
            "NODE_LABELS": ",".join(f"{key}={value}" for key, value in labels.items()),
        }
        enter = ["nsenter", "--target", str(holder), "--user", "--net", "--"]
        isolate = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
        self._start([*enter, *_END_WITH_PARENT, *isolate, "sh", "boot.sh"], env=environment)

    def kill(self):
        """As a power cut: every process ends at once, and nobody is told."""
        while self._processes:
            process = self._processes.pop()
            others = psutil.Process(process.pid).children(recursive=True)
            process.kill()
            process.wait()
            eventually(lambda others=others: have_ended(others), interval=0.05)

    def remove(self):
        self.kill()
        shutil.rmtree(self.folder)

    def assert_running(self):
        """Unless it was killed on purpose."""
        if any(process.poll() is not None for process in self._processes):
            logs = [log.read_text()[-2000:] for log in self.folder.glob("*.log")]
            raise AssertionError(f"{self.name} has stopped: {logs}")

    def _hold_namespaces(self):
        """The ID of an idle process in new namespaces. Only from outside can their users be mapped."""
        holder = self._start(["unshare", "--user", "--net", *_END_WITH_PARENT, "sleep", "infinity"])
        eventually(lambda: psutil.Process(holder.pid).name() == "sleep", interval=0.02)
        for table in ("uid_map", "gid_map"):
            Path(f"/proc/{holder.pid}/{table}").write_text(f"0 {NODE_UID} 65536")
        return holder.pid

    def _start(self, command, **options):
        process = self._plane.network.inside(subprocess.Popen, command, cwd=self.folder, **options)
        self._processes.append(process)
        return process
