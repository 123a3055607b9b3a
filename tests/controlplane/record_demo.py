"""Records the demo's history from a real control plane, in real time.

Run it with `python -m tests.controlplane.record_demo`. It takes 25 minutes.
"""

import io
import tarfile
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from tests.controlplane.kubelets import Kubelets
from tests.controlplane.plane import ControlPlane

ARCHIVE = Path(__file__).parents[2] / "clusters/recordings/staging.tar.xz"
KINDS = "nodes,namespaces,daemonsets,controllerrevisions,pods,runtimeclasses,events"
SECONDS_APART = 25
MOMENTS = 60
UNOBSERVED = range(27, 34)
EVERYWHERE = [{"operator": "Exists"}]


def image(name, tag):
    return f"registry.invalid/{name}:{tag}"


def set_up(kube):
    kube.add_nodes("system", 3, taints=["CriticalAddonsOnly=true:NoSchedule"])
    kube.add_nodes("general", 9)
    kube.add_nodes("batch", 6)
    kube.add_namespace("agents")
    for name, tag, budget, tolerations in (
        ("log-shipper", "3.1.9", 3, []),
        ("net-proxy", "1.16.4", 2, EVERYWHERE),
        ("node-metrics", "1.8.2", 1, EVERYWHERE),
        ("runtime-security", "0.39.2", 1, EVERYWHERE),
    ):
        spec = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": budget}}}
        kube.add_daemonset(name, "agents", image=image(name, tag), spec=spec, tolerations=tolerations)
    kube.fail(image=image("node-metrics", "1.9.O"), reason="ImagePullBackOff")
    kube.settle()


def act(kube, moment):
    def roll_out(name, tag):
        kube.set_image(name, image(name, tag), "agents")

    match moment:
        case 3:
            roll_out("log-shipper", "3.2.0")
        case 15:
            kube.add_node("batch-6", pool="batch")
            kube.add_node("batch-7", pool="batch")
        case 18:
            roll_out("node-metrics", "1.9.O")
        case 23:
            roll_out("node-metrics", "1.8.2")
        case 36:
            kube.kill_node("general-4")
        case 39:
            kube.set_info("general-4", bootID=str(uuid.uuid4()))
            kube.revive_node("general-4")
        case 41:
            kube.delete_node("batch-7")
        case 43 | 44 | 45 | 46 | 47:
            upgraded = {"kernelVersion": "6.8.0-1034-azure", "bootID": str(uuid.uuid4())}
            kube.set_info(f"batch-{moment - 43}", **upgraded)
            kube.fail(image=image("runtime-security", "0.39.2"), node=f"batch-{moment - 43}")
        case 49:
            kube.set_taints("general-8", ["maintenance=true:NoSchedule"])
        case 51:
            roll_out("net-proxy", "1.17.0")


def add(archive, name, data):
    member = tarfile.TarInfo(name)
    member.size = len(data)
    archive.addfile(member, io.BytesIO(data))


def main():
    with ControlPlane() as plane, tarfile.open(ARCHIVE, "w:xz") as archive:
        kube = Kubelets(plane)
        set_up(kube)
        for moment in range(MOMENTS):
            act(kube, moment)
            time.sleep(SECONDS_APART - 2)
            kube.step()
            time.sleep(2)
            if moment not in UNOBSERVED:
                folder = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
                add(archive, f"{folder}/cluster.json", plane.kubectl("get", KINDS, "-A", "-o", "json"))
                add(archive, f"{folder}/version.json", plane.kubectl("get", "--raw", "/version"))


if __name__ == "__main__":
    main()
