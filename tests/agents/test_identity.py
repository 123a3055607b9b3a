import json

import pytest

from clusters.analysis.assessment import assess
from clusters.analysis.fleet.identity import Signature, agent_key, agent_name, main_image
from clusters.analysis.fleet.images import is_newer, parse_image
from clusters.analysis.fleet.sameness import common_cause
from clusters.analysis.fleet.summary import summarise
from clusters.analysis.verdicts import Cause
from clusters.analysis.vocabulary import CauseCode
from clusters.kube.dump import read_dump
from tests.builders import NOW, daemonset

DIGEST = "sha256:" + "ab" * 32


def signature(name, image, app=""):
    return Signature(name, app, parse_image(image).repository)


@pytest.mark.parametrize(
    ("image", "repository", "version"),
    [
        ("ghcr.io/acme/sensor:2.1", "acme/sensor", "2.1"),
        ("localhost:5000/sensor", "sensor", "latest"),
        ("docker.io/library/busybox:1.36", "busybox", "1.36"),
        (f"mirror.example:443/acme/sensor:2.1@{DIGEST}", "acme/sensor", "2.1"),
        (f"acme/sensor@{DIGEST}", "acme/sensor", "sha256:abababababab"),
        (f"acme/sensor:latest@{DIGEST}", "acme/sensor", "latest@sha256:abababababab"),
    ],
)
def test_an_image_gives_its_repository_and_version(image, repository, version):
    assert (parse_image(image).repository, parse_image(image).version) == (repository, version)


@pytest.mark.parametrize(("new", "old"), [("2.10", "2.9"), ("v2.1.0", "2.1.0-rc.3"), ("1.2-r10", "1.2-r9")])
def test_versions_are_ordered_by_their_numbers(new, old):
    assert is_newer(new, old)
    assert not is_newer(old, new)


@pytest.mark.parametrize("other", ["v1.34.0", "v1.34.0-gke.1"])
def test_two_vendors_builds_of_one_release_have_no_order(other):
    assert not is_newer("v1.34.0-eksbuild.2", other)
    assert is_newer("v1.34.1-eksbuild.1", other)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (("sensor", "ghcr.io/acme/sensor"), ("acme-sensor", "mirror.example/ghcr/acme/sensor"), True),
        (("sensor", "ghcr.io/acme/sensor"), ("edr", "mirror.example/acme-sensor"), True),
        (
            ("logs", "fluent/fluent-bit", "fluent-bit"),
            ("fb", "ecr.aws/aws/aws-for-fluent-bit", "fluent-bit"),
            True,
        ),
        (("datadog", "gcr.io/datadoghq/agent"), ("datadog", "docker.io/datadog/agent"), True),
        (("dd", "gcr.io/datadoghq/agent"), ("monitor", "docker.io/datadog/agent"), True),
        (("dd", "gcr.io/datadoghq/agent"), ("datadog-node", "datadoghq.azurecr.io/agent"), True),
        (("log-shipper", "fluent/fluent-bit"), ("log-shipper", "timberio/vector"), False),
        (("datadog", "datadog/agent"), ("grafana-agent", "grafana/agent"), False),
        (("sensor", "acme/sensor", "sensor"), ("edr", "harbor.example/hub-mirror/sensor", "edr"), True),
        (("sensor", "acme/sensor", "sensor"), ("heat", "thermal/sensor", "heat"), False),
        (("datadog", "a.example/mirror/agent"), ("grafana", "a.example/mirror/agent"), False),
        (("sysctl", "busybox"), ("prepull", "busybox"), False),
        (("sysctl", "busybox"), ("sysctl", "alpine"), True),
    ],
)
def test_which_daemonsets_are_one_agent(one, other, is_same):
    for first, second in ((one, other), (other, one)):
        key = agent_key(signature(*first), {})
        assert (agent_key(signature(*second), {signature(*first): key}) == key) is is_same


def test_an_agent_is_named_by_its_label_before_its_helm_release():
    assert agent_name({signature("prod-falco", "falcosecurity/falco-no-driver", "falco"): 3}) == "falco"


@pytest.mark.parametrize(
    ("name", "image", "called"),
    [("proxy", "a.example/proxy", "proxy"), ("agent", "datadog/agent", "datadog-agent")],
)
def test_a_common_word_gets_its_vendor_and_is_never_doubled(name, image, called):
    assert agent_name({signature(name, image, name): 1}) == called


@pytest.mark.parametrize(
    ("fields", "version"),
    [
        (
            {"images": ("kube-rbac-proxy:0.18", "acme/sensor:2.1"), "container_names": ("proxy", "main")},
            "2.1",
        ),
        ({"images": ("a:1", "b:2"), "container_names": ("a", "b"), "default_container": "b"}, "2"),
        ({"images": ("acme/probe:3", "acme/sensor:9"), "container_names": ("probe",)}, "3"),
    ],
)
def test_the_version_is_the_main_containers(fields, version):
    assert main_image(daemonset("sensor", **fields)).version == version


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("It exits with “dial 10.0.0.1:443: refused”.", "It exits with “dial 10.9.8.7:443: refused”.", True),
        ("No image ghcr.io/acme/sensor:2.1.", "No image mirror.example:5000/ghcr/acme/sensor:2.1.", True),
        ("It exits with “no BTF”.", "It exits with “no licence”.", False),
        ("It exits with code 1.", "It exits with code 139.", False),
    ],
)
def test_which_causes_are_the_same(one, other, is_same):
    keys = {common_cause(Cause(CauseCode.CRASH, "", "", (), (), gist=gist)).key for gist in (one, other)}
    assert (len(keys) == 1) is is_same


def test_labels_containers_and_each_pods_image_are_read_from_a_dump(tmp_path):
    def spec(version):
        return {
            "containers": [
                {"name": "a", "image": "fluent-bit:3"},
                {"name": "b", "image": f"acme/edr:{version}"},
            ]
        }

    about = {"labels": {"k8s-app": "sensor"}, "annotations": {"kubectl.kubernetes.io/default-container": "b"}}
    owners = [{"kind": "DaemonSet", "uid": "ds", "controller": True}]
    items = [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": "n"},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        },
        {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"name": "x", "uid": "ds"},
            "spec": {"template": {"metadata": about, "spec": spec(2)}},
            "status": {"desiredNumberScheduled": 1, "numberReady": 0, "observedGeneration": 1},
        },
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "p", "ownerReferences": owners},
            "spec": {"nodeName": "n", **spec(1)},
            "status": {"phase": "Running"},
        },
    ]
    (tmp_path / "dump.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    seen = read_dump([tmp_path / "dump.json"], as_of=NOW)
    (summary,) = summarise(seen, assess(seen).daemonsets, {})
    assert summary.signature == Signature("x", "sensor", "acme/edr")
    assert (summary.wanted, [each.version for each in summary.versions]) == ("2", ["1"])
