"""The Helm chart, against the real API server. No kubelet runs, so its containers run here as processes."""

import json
import os
import subprocess

import pytest
import requests
import yaml

from dashboard import __version__
from dashboard.environment import new_encryption_key
from tests.controlplane.plane import ApiError
from tests.processes.server import PASSWORD, ROOT
from tests.tools import eventually, program

CHART = ROOT / "deploy/chart"
REQUIRED = {
    "image": {"repository": "everynode"},
    "baseUrl": "https://everynode.test",
    "secret": {"name": "keys"},
}
EVERY_OPTION = {
    "image": {"repository": "everynode", "tag": "7", "pullSecrets": [{"name": "pull"}]},
    "baseUrl": "https://everynode.test:8443",
    "secret": {"name": "keys", "extraKeys": ["EVERYNODE_EMAIL_URL"]},
    "settings": {"EVERYNODE_POLL_SECONDS": 60, "EVERYNODE_OIDC_VIEWER_GROUPS": "*"},
    "rbac": {"write": True},
    "serviceAccount": {"annotations": {"azure.workload.identity/client-id": "1"}},
    "ingress": {"enabled": True, "className": "nginx", "tlsSecret": "tls", "annotations": {"a": "true"}},
    "polls": {"replicas": 3},
    "podLabels": {"azure.workload.identity/use": "true"},
    "podAnnotations": {"a": "b"},
    "nodeSelector": {"kubernetes.io/os": "linux"},
    "tolerations": [{"key": "tools", "operator": "Exists"}],
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/ca"}],
}


@pytest.fixture
def helm(tmp_path):
    def run(*arguments, values=REQUIRED, check=True):
        (tmp_path / "values.json").write_text(json.dumps(values))
        homes = {f"HELM_{kind}_HOME": str(tmp_path) for kind in ("CACHE", "CONFIG", "DATA")}
        command = [program("helm"), *arguments, CHART, "--values", tmp_path / "values.json"]
        done = subprocess.run(command, env=os.environ | homes, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    return run


def pod_templates(rendered):
    objects = [each for each in yaml.safe_load_all(rendered) if each["kind"] in ("Deployment", "Job")]
    return {each["metadata"]["name"].rpartition("-")[2]: each["spec"]["template"] for each in objects}


@pytest.mark.parametrize(
    ("values", "may_write"), [(REQUIRED, False), (EVERY_OPTION, True)], ids=["least", "all"]
)
def test_it_installs_in_a_restricted_namespace(helm, control_plane, values, may_write):
    namespace = f"chart-{may_write}".lower()
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    control_plane.post("/api/v1/namespaces", {"metadata": {"name": namespace, "labels": restricted}})
    control_plane.wait_for_service_account(namespace)
    helm("lint", "--strict", values=values)
    rendered = helm("template", "prod", "--namespace", namespace, values=values).stdout
    strictly = ["apply", "--namespace", namespace, "--dry-run=server", "--validate=strict", "-f-"]
    control_plane.kubectl(*strictly, stdin=rendered.encode())
    # The migration hook would wait for a kubelet.
    where = ["--namespace", namespace, "--kubeconfig", control_plane.kubeconfig_path, "--no-hooks"]
    assert "createsuperuser" in helm("install", "prod", *where, values=values).stdout

    pods = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
    templates = pod_templates(rendered)
    assert set(templates) == {"web", "polls", "tasks", "beat", "migrate"}
    for name, template in templates.items():
        control_plane.post(
            pods, {"metadata": template["metadata"] | {"name": name}, "spec": template["spec"]}
        )
    with pytest.raises(ApiError, match="violates PodSecurity"):
        as_root = templates["web"]["spec"] | {"securityContext": {}}
        control_plane.post(pods, {"metadata": {"name": "root"}, "spec": as_root})

    def may(verb, resource):
        user = f"system:serviceaccount:{namespace}:{templates['polls']['spec']['serviceAccountName']}"
        review = {"spec": {"user": user, "resourceAttributes": {"verb": verb, "resource": resource}}}
        return control_plane.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"][
            "allowed"
        ]

    eventually(lambda: may("list", "nodes") and may("patch", "nodes") == may_write)
    assert not may("list", "secrets")


@pytest.mark.parametrize("access", ["read", "logs", "write", "pools"])
def test_its_permissions_are_those_of_the_plain_manifests(access):
    manifest = yaml.safe_load_all((ROOT / f"deploy/rbac-{access}.yaml").read_text())
    (role,) = [each for each in manifest if each["kind"] == "ClusterRole"]
    assert yaml.safe_load((CHART / "rules.yaml").read_text())[access] == role["rules"]


def test_with_a_push_server_it_is_one_pod_and_needs_no_database(helm):
    push = {"server": "https://everynode.test", "token": "enp_secret", "caConfigMap": "authority"}
    rendered = helm("template", values={"image": REQUIRED["image"], "push": push}).stdout
    [(name, template)] = pod_templates(rendered).items()
    [container] = template["spec"]["containers"]
    assert (name, container["args"][0]) == ("pusher", "push")
    mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
    assert set(mounts) == {each["name"] for each in template["spec"]["volumes"]}
    assert {"name": "SSL_CERT_FILE", "value": f"{mounts['authority']}/ca.pem"} in container["env"]
    assert "enp_secret" not in json.dumps(template)


def test_its_version_is_the_packages():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__


@pytest.mark.parametrize("absent", REQUIRED)
def test_a_missing_value_is_named(helm, absent):
    values = {name: value for name, value in REQUIRED.items() if name != absent}
    assert f"Set {absent}" in helm("template", values=values, check=False).stderr


def test_its_commands_settings_and_probes_work(helm, postgres_server):
    server = postgres_server
    secrets = {name: server.env.pop(name) for name in ("DATABASE_URL", "REDIS_URL")}
    secrets |= {
        "EVERYNODE_SECRET_KEY": new_encryption_key(),
        "EVERYNODE_ENCRYPTION_KEYS": new_encryption_key(),
    }
    (server.folder / "secrets").mkdir()
    for name, value in secrets.items():
        (server.folder / "secrets" / name).write_text(value)
    templates = pod_templates(helm("template", "everynode").stdout)
    containers = {name: template["spec"]["containers"][0] for name, template in templates.items()}

    def enter(name):
        """Takes on the container's environment, with its volumes under the scratch folder."""
        for variable in containers[name]["env"]:
            value = variable.get("value", "").replace("$(POD_IP)", "127.0.0.9")
            value = value.replace("/secrets/", "secrets/").replace("/data", f"{server.folder}/{name}")
            server.env[variable["name"]] = value
        return [argument.replace("0.0.0.0:8000", server.bind) for argument in containers[name]["args"]]

    def is_alive(name):
        enter(name)
        probe = containers[name]["livenessProbe"]["exec"]["command"]
        return subprocess.run(probe, env=server.env, capture_output=True).returncode == 0

    server.run(*enter("migrate"))
    server.env["DJANGO_SUPERUSER_PASSWORD"] = PASSWORD
    server.run("createsuperuser", "--no-input", "--username=first", "--email=")
    background = ("polls", "tasks", "beat")
    assert not any(map(is_alive, background))
    for name in ("web", *background):
        server.spawn(*enter(name))
    eventually(lambda: server.is_up() and all(map(is_alive, background)))

    assert requests.get(server.url + containers["web"]["readinessProbe"]["httpGet"]["path"]).text == "ok\n"
    for host in ("127.0.0.9:8000", "everynode.default.svc"):
        scrape = requests.get(f"{server.url}/metrics", headers={"Host": host}, allow_redirects=False)
        assert scrape.status_code == 401
    assert not list(server.folder.glob("*/*.key")), "Each pod would have its own key"
