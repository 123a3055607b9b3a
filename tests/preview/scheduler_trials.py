"""Sets previews beside what the real scheduler does, on seeded random clusters."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.controlplane import manifests
from tests.controlplane.driver import RUNTIME_CLASSES, daemonset_path, racing
from tests.kube.clients import read
from tests.preview.checking import check, effects

PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"
CLASSES = {"trial-low": -10, "trial-middle": 100, "trial-high": 1000, "trial-polite": 2000}
DEVICE = "example.com/device"
# Each trial either installs the agent, or changes it under one of these.
ROLLOUTS = ({"maxUnavailable": "100%"}, {"maxUnavailable": 0, "maxSurge": "100%"})


class Trials:
    def __init__(self, kube, seed, nodes):
        self.kube, self.random = kube, random.Random(seed)
        self.names = [f"node-{number}" for number in range(nodes)]
        self.outcomes, self.wrong = Counter(), []
        self._made = 0
        for name, value in CLASSES.items():
            policy = {"preemptionPolicy": "Never"} if name == "trial-polite" else {}
            with racing():
                kube.plane.post(PRIORITY_CLASSES, {"metadata": {"name": name}, "value": value} | policy)
        overhead = {"podFixed": {"cpu": "250m", "memory": "256Mi"}}
        kube.plane.post(
            RUNTIME_CLASSES, {"metadata": {"name": "heavy"}, "handler": "a", "overhead": overhead}
        )
        for name in self.names:
            sizes = {
                "cpu": ["2", "3", "3900m"],
                "memory": ["3Gi", "4G", "6Gi"],
                "pods": "456",
                DEVICE: "0122",
            }
            kube.add_node(name, capacity={key: self.random.choice(each) for key, each in sizes.items()})

    def close(self):
        for name in CLASSES:
            self.kube.plane.delete(f"{PRIORITY_CLASSES}/{name}")

    def run(self, number):
        self._move_others_in()
        wanted = manifests.daemonset("agent", **self._pod_spec(larger=True))
        if rollout := (None, *ROLLOUTS)[number % 3]:
            wanted["spec"]["updateStrategy"] = {"rollingUpdate": rollout}
            wanted["spec"]["template"]["metadata"]["labels"]["version"] = "new"
            self.kube.add_daemonset(
                "agent", containers=[self._container("agent")], priorityClassName="trial-low"
            )
            self._settle()
        others = self._others()
        document = check(read(self.kube.plane.kubeconfig())[0], wanted)
        assert not document["skipped"], document["skipped"]
        foreseen = effects(document).get("agent", {"no_room": [], "preempts": []})
        if rollout:
            self.kube.plane.request("PUT", daemonset_path("agent"), wanted)
        else:
            self.kube.plane.post("/apis/apps/v1/namespaces/default/daemonsets", wanted)
        bound = self._settle("new" if rollout else None)
        lost = {name for name, _ in others - self._others()} | self._preempted_on()
        for name in self.names:
            said = next((key for key in ("no_room", "preempts") if name in foreseen[key]), "fits")
            happened = "no_room" if name not in bound else "preempts" if name in lost else "fits"
            self.outcomes[happened] += 1
            if said != happened:
                self.wrong.append(f"trial {number}, {name}: said {said}, but {happened}: {wanted}")
        self.kube.delete_daemonset("agent")
        self.kube.settle(lambda: not self.kube.pods("agent"))

    def _settle(self, version=None):
        """The nodes where a pod of that version is bound, once the scheduler has nothing left to try."""

        def pods():
            return [p for p in self.kube.pods("agent") if p["metadata"]["labels"].get("version") == version]

        def is_decided():
            found = pods()
            waiting = [
                p for p in found if "nodeName" not in p["spec"] and p["status"].get("nominatedNodeName")
            ]
            return len(found) == len(self.names) and not waiting

        self.kube.settle(is_decided)
        return {pod["spec"].get("nodeName") for pod in pods()}

    def _preempted_on(self):
        """Under surge the victim may be the agent's old pod, whose going shows nothing by itself."""
        events = self.kube.plane.items("/api/v1/events?fieldSelector=reason=Preempted")
        said = " ".join(event["message"] for event in events)
        return {
            pod["spec"].get("nodeName") for pod in self.kube.pods("agent") if pod["metadata"]["uid"] in said
        }

    def _others(self):
        return {(pod["spec"]["nodeName"], pod["metadata"]["name"]) for pod in self.kube.pods("other")}

    def _move_others_in(self):
        """Bound by hand, so that some nodes are overcommitted, as they are after allocatable shrinks."""
        present = self.kube.pods("other")
        for pod in self.random.sample(present, len(present) // 4):
            self.kube.remove_pod(pod)
        counts = Counter(name for name, _ in self._others())
        # A kubelet would refuse a second holder of a port, and the scheduler's books cannot hold one.
        with_port = {
            pod["spec"]["nodeName"] for pod in self.kube.pods("other") if "hostPort" in str(pod["spec"])
        }
        bodies = []
        for name in self.names:
            for _ in range(self.random.randint(1, 4) - counts[name]):
                self._made += 1
                metadata = {"name": f"other-{self._made}", "labels": {"app": "other"}}
                spec = self._pod_spec(may_hold_port=name not in with_port) | {"nodeName": name}
                with_port |= {name} if "hostPort" in str(spec) else set()
                bodies.append({"metadata": metadata, "spec": spec})
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda body: self.kube.plane.post("/api/v1/namespaces/default/pods", body), bodies))
        self.kube.step()

    def _pod_spec(self, larger=False, may_hold_port=True):
        choose, chance = self.random.choice, self.random.random
        inits = [
            self._container(f"init-{number}", larger) | choose([{}, {"restartPolicy": "Always"}])
            for number in range(choose([0, 0, 1, 2]))
        ]
        containers = [self._container(f"main-{number}", larger) for number in range(choose([1, 1, 2]))]
        if chance() < 0.35 and may_hold_port:
            address = {"hostIP": choose(["0.0.0.0", "10.0.0.1", "10.0.0.2"])} if chance() < 0.5 else {}
            port = {"containerPort": 80, "hostPort": 9100, "protocol": choose(["TCP", "TCP", "UDP"])}
            choose([*containers, *inits])["ports"] = [port | address]
        if chance() < 0.2:
            containers[0]["resources"].setdefault("limits", {})[DEVICE] = "1"
        return {
            "containers": containers,
            "initContainers": inits,
            **({"priorityClassName": choose(list(CLASSES))} if chance() < 0.8 else {}),
            **({"runtimeClassName": "heavy"} if chance() < 0.2 else {}),
        }

    def _container(self, name, larger=False):
        cpu = ["100m", "250m", "0.5", *(["1"] * larger)]
        memory = ["128Mi", "500M", "0.5Gi", "768Mi", *(["1536Mi"] * larger)]
        sizes = {"cpu": cpu, "memory": memory}
        amounts = {key: self.random.choice(each) for key, each in sizes.items() if self.random.random() < 0.8}
        kind = self.random.choice(["requests", "requests", "limits"])
        return {"name": name, "image": "registry.invalid/agent:1", "resources": {kind: amounts}}
