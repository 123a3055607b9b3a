"""Previews set beside a real API server and scheduler. `make bench` runs many more trials."""

import json
import random

from clusters.kube.pod_security import BASELINE, RESTRICTED
from tests.controlplane import manifests
from tests.controlplane.plane import ApiError
from tests.kube.clients import read, run
from tests.preview.checking import as_yaml, check, effects, manifest, warnings
from tests.preview.scheduler_trials import Trials

SAFE = {
    "allowPrivilegeEscalation": False,
    "runAsNonRoot": True,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
OF_CONTAINER = [
    *[{}] * 6,
    {"privileged": True, "allowPrivilegeEscalation": True},
    {"runAsUser": 0},
    {"runAsNonRoot": None},
    {"capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}},
    {"capabilities": {"add": ["CHOWN"]}},
    {"capabilities": {"drop": ["ALL"], "add": ["NET_ADMIN"]}},
    {"seccompProfile": {"type": "Unconfined"}},
    {"seccompProfile": None},
    {"seLinuxOptions": {"type": "spc_t"}},
]
OF_POD = [
    *[{}] * 4,
    {"hostPID": True},
    {"hostNetwork": True},
    {"volumes": [{"name": "a", "hostPath": {"path": "/var/log"}}]},
    {"volumes": [{"name": "a", "nfs": {"server": "a", "path": "/"}}]},
    {"volumes": [{"name": "a", "emptyDir": {}}]},
    {"securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}},
    {"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}},
]


def test_fit_agrees_with_the_scheduler(kube):
    trials = Trials(kube, seed=1, nodes=10)
    try:
        for number in range(3):
            trials.run(number)
    finally:
        trials.close()
    assert trials.wrong == []
    assert set(trials.outcomes) == {"fits", "preempts", "no_room"}


def test_pod_security_agrees_with_the_api_server(kube):
    kube.add_node("a")
    for level in (BASELINE, RESTRICTED):
        kube.add_namespace(level, labels={"pod-security.kubernetes.io/enforce": level})
    observation, _ = read(kube.plane.kubeconfig())
    choose, seen = random.Random(1).choice, set()
    for _ in range(80):
        level = choose([BASELINE, RESTRICTED])
        container = {"name": "a", "image": "a", "securityContext": SAFE | choose(OF_CONTAINER)}
        wanted = manifests.daemonset("agent", level, containers=[container], **choose(OF_POD))
        pod = {"metadata": {"name": "a"}, "spec": wanted["spec"]["template"]["spec"]}
        try:
            is_refused = not kube.plane.post(f"/api/v1/namespaces/{level}/pods?dryRun=All", pod)
        except ApiError as error:
            is_refused = "violates PodSecurity" in str(error)
        assert bool(effects(check(observation, wanted))["agent"]["refused"]) == is_refused, pod
        seen.add((level, is_refused))
    assert len(seen) == 4


def test_the_api_servers_defaults_are_no_change(kube, tmp_path):
    kube.add_node("a")
    kube.add_namespace("agents")
    applied = manifest(hostNetwork=True)
    applied["spec"]["template"]["spec"]["containers"][0] |= {
        "resources": {"limits": {"cpu": 0.5, "memory": "0.5Gi"}},
        "ports": [{"containerPort": 9100}],
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "livenessProbe": {"httpGet": {"port": 9100}},
    }
    kube.plane.post("/apis/apps/v1/namespaces/agents/daemonsets", applied)
    kube.settle(lambda: kube.pods("logs"))
    (tmp_path / "logs.yaml").write_bytes(as_yaml(applied))
    document = json.loads(
        run("preview", tmp_path, "--kubeconfig", kube.plane.kubeconfig_path, "--format=json")
    )
    assert (effects(document), warnings(document), document["clusters"][0]["notes"]) == ({}, "", [])
