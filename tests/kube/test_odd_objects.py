"""Whatever a real API server accepts harms only itself: in a list, in a watch, in a dump and on the pages."""

import json
import random
import sys
from contextlib import suppress

import pytest
from django.apps import apps
from django.db.models import CharField, JSONField, TextField

from clusters.connecting import import_dump
from clusters.kube import wire
from clusters.kube.api import decode
from tests.controlplane import manifests
from tests.controlplane.plane import ApiError
from tests.kube.clients import run, upload
from tests.selection import seeds

NODE = "/api/v1/nodes/odd-0"
DAEMONSETS = "/apis/apps/v1/namespaces/default/daemonsets"
PODS = "/api/v1/namespaces/default/pods"
TEXTS = (
    "x" * 100_000,
    "two\nlines",
    "\ud800 half",
    "nul \0",
    "--all",
    "`a` <b>{}%s",
    "a/../b?c#d",
    "é" * 4000,
)
TIMES = ("9999-12-31T23:59:59-01:00", "9999-12-31T23:59:59Z", "0000-06-01T00:00:00Z", "0001-01-01T00:00:01Z")
INT32 = (-1, -(2**31), 2**31 - 1)
INT64 = (-1, -(2**63), 2**63 - 1, 2**62, 2**40)
LONGEST_STORED = 30_000


def odd_conditions(pick, kind="Ready"):
    words = {"reason": pick(TEXTS), "message": pick(TEXTS), "lastTransitionTime": pick(TIMES)}
    return [
        {"type": kind, "status": pick(("True", "False"))} | words,
        {"type": pick(TEXTS), "status": "True"},
    ]


def odd_container(pick):
    ended = {
        "exitCode": pick(INT32),
        "reason": pick(TEXTS),
        "message": pick(TEXTS),
        "finishedAt": pick(TIMES),
    }
    waiting = {"reason": pick(("CrashLoopBackOff", *TEXTS)), "message": pick(TEXTS)}
    state = pick(({"waiting": waiting}, {"running": {"startedAt": pick(TIMES)}}))
    facts = {
        "name": pick(("agent", *TEXTS)),
        "image": pick(TEXTS),
        "imageID": "",
        "ready": False,
        "restartCount": pick(INT32),
    }
    return facts | {"state": state, "lastState": {"terminated": ended}}


def odd_patches(pick, pod):
    """Paths with merge patches. The API server turns some of them down, which is its right."""
    odd, budget = f"{DAEMONSETS}/odd", {"maxUnavailable": pick((-1, "-5%", "lots", 2**31 - 1))}
    toleration = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": pick(INT64)}
    info = dict.fromkeys(("kernelVersion", "osImage", "kubeletVersion", "machineID", "bootID"), pick(TEXTS))
    return [
        (f"{NODE}/status", {"status": {"nodeInfo": info}}),
        (f"{NODE}/status", {"status": {"conditions": odd_conditions(pick)}}),
        (
            f"{NODE}/status",
            {"status": {"allocatable": {"cpu": "9e18", "pods": pick(("1e30", "0", "1500m"))}}},
        ),
        (NODE, {"metadata": {"annotations": {"cluster.x-k8s.io/owner-name": pick(TEXTS)}}}),
        (f"{pod}/status", {"status": {"conditions": odd_conditions(pick), "message": pick(TEXTS)}}),
        (f"{pod}/status", {"status": {"containerStatuses": [odd_container(pick)], "reason": pick(TEXTS)}}),
        (odd, {"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": budget}}}),
        (odd, {"spec": {"minReadySeconds": 2**31 - 1}}),
        (odd, {"spec": {"template": {"spec": {"terminationGracePeriodSeconds": pick(INT64)}}}}),
        (odd, {"spec": {"template": {"spec": {"tolerations": [toleration]}}}}),
        (odd, {"spec": {"template": {"spec": {"containers": [{"name": "agent", "image": pick(TEXTS)}]}}}}),
        (odd, {"metadata": {"annotations": {"meta.helm.sh/release-name": pick(TEXTS)}}}),
        (
            f"{odd}/status",
            {"status": {"conditions": odd_conditions(pick, "Odd"), "collisionCount": 2**31 - 1}},
        ),
        (f"{odd}/status", {"status": {"numberReady": pick(INT32), "observedGeneration": 2**62}}),
    ]


def longest_stored():
    return max(
        (len(str(value)), f"{model.__name__}.{field.name}")
        for model in apps.get_app_config("clusters").get_models()
        for field in model._meta.fields
        if isinstance(field, CharField | TextField | JSONField)
        for value in model._base_manager.values_list(field.name, flat=True)
    )


@pytest.mark.on_postgres
@pytest.mark.parametrize("seed", seeds(12))
def test_odd_objects_harm_only_themselves(kube, live_cluster, admin_client, seed):
    pick = random.Random(seed).choice
    kube.add_nodes("plain", 2)
    kube.add_node("odd-0")
    kube.add_daemonset("ordinary", nodeSelector={"kubernetes.azure.com/agentpool": "plain"})
    kube.add_daemonset("odd")
    kube.settle()
    run("poll")
    [pod] = kube.pods(node="odd-0")

    accepted = 0
    for path, patch in odd_patches(pick, f"{PODS}/{pod['metadata']['name']}"):
        with suppress(ApiError):
            kube.plane.patch(path, patch)
            accepted += 1
    assert accepted >= 10
    run("poll")
    run("import_kubeconfig", kube.plane.kubeconfig_path, "--name=listed")
    run("poll", "listed")
    lists = [kube.plane.get(path) for path in ("/api/v1/nodes", DAEMONSETS, PODS)]
    import_dump("dumped", [upload(each) for each in lists])

    for cluster in type(live_cluster).objects.all():
        assert cluster.daemonsets.get(name="ordinary").health == "healthy", cluster
        assert "Everynode failed" not in cluster.daemonsets.get(name="odd").summary
    length, column = longest_stored()
    assert length < LONGEST_STORED, column
    node, agent = live_cluster.nodes.get(name="odd-0"), live_cluster.daemonsets.get(name="odd")
    for url in (
        *("/", "/nodes/", "/pools/", "/inventory/", "/findings/", "/search/?q=odd"),
        *(f"/nodes/{node.pk}/", f"/daemonsets/{agent.pk}/", f"/daemonsets/{agent.pk}/history/"),
        *(f"/coverage/?cluster={live_cluster.pk}", f"/clusters/{live_cluster.pk}/"),
        *(f"/findings/{finding.pk}/" for finding in live_cluster.findings.all()),
    ):
        assert admin_client.get(url).status_code == 200, url
    assert "ordinary" in run("report")


def page_of(*items):
    return json.dumps({"metadata": {}, "items": items}).encode()


def with_uid(manifest, uid):
    return manifest | {"metadata": manifest["metadata"] | {"uid": uid}}


def test_an_object_that_cannot_be_decoded_keeps_its_name_and_says_why():
    plain = with_uid(manifests.node("plain"), "1")
    odd = with_uid(manifests.node("odd", pool="gpu"), "2") | {"status": {"conditions": 7}}
    first, second = decode(page_of(plain, odd), wire.Page[wire.Node]).items
    assert (first.metadata.unreadable, len(first.status.conditions)) == ("", 4)
    assert "gpu" in second.metadata.labels.values()
    assert "status.conditions" in second.metadata.unreadable


def test_a_revision_that_is_nested_as_deep_as_an_api_server_allows_spoils_no_list():
    depth = max(9_000, sys.getrecursionlimit())
    revision = {"metadata": {"name": "deep", "uid": "1"}, "revision": 3, "data": "NESTED"}
    body = page_of(revision).replace(b'"NESTED"', b'{"]":' * depth + b"1" + b"}" * depth)
    assert decode(body, wire.Page[wire.ControllerRevision]).items[0].revision == 3
