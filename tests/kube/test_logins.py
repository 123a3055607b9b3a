"""Each way that a kubeconfig can log in, through `import_kubeconfig` and `poll`, on a real API server."""

import json
import os
import re
import socket
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest
import trustme

from clusters.kube import api
from clusters.models import Cluster
from tests.controlplane.plane import encoded
from tests.kube.clients import offline_kubeconfig, refusal, run
from tests.kube.relays import Proxy, serving
from tests.processes.server import have_ended
from tests.tools import TOOLS_DIR, eventually, free_port

pytestmark = pytest.mark.django_db
ROOT = Path(__file__).parents[2]


@pytest.fixture
def plane(kube):
    kube.add_node("only")
    return kube.plane


@pytest.fixture
def imported(tmp_path):
    def save_and_import(kubeconfig):
        (tmp_path / "config").write_text(json.dumps(kubeconfig))
        run("import_kubeconfig", tmp_path / "config")

    return save_and_import


def polls():
    return run("poll").startswith("test: 1 node")


def failure():
    """The cause of a poll that must fail, which is stored too."""
    message = refusal("poll")
    cluster = Cluster.objects.get()
    assert cluster.is_unknown
    assert cluster.error in message
    return cluster.error_kind, cluster.error


def admin_certificate(plane, **options):
    issued = plane.ca.issue_cert(
        "admin.invalid", common_name="admin", organization_name="system:masters", **options
    )
    return issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes()


def plugin(folder, body, **options):
    """A user whose plug-in is a script beside the kubeconfig. `issue` prints a credential."""
    script = folder / "login"
    script.write_text(
        f"#!{sys.executable}\nimport json, os, pathlib, subprocess, sys, time\n"
        f"here = pathlib.Path(__file__).parent\n"
        f"def issue(**status): print(json.dumps({{'status': status}}))\n{body}\n"
    )
    script.chmod(0o755)
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login"} | options}


def test_an_inline_client_certificate(plane, imported):
    certificate, key = map(encoded, admin_certificate(plane))
    imported(plane.kubeconfig(user={"client-certificate-data": certificate, "client-key-data": key}))
    assert polls()


def test_files_beside_the_kubeconfig_are_found_from_any_folder_and_read_again(plane, imported, tmp_path):
    (tmp_path / "ca.crt").write_bytes(plane.ca.cert_pem.bytes())
    user = {"client-certificate": "me.crt", "client-key": "me.key"}
    files = {"certificate-authority": "ca.crt", "certificate-authority-data": None}

    def write(pair):
        for name, content in zip(user.values(), pair, strict=True):
            (tmp_path / name).write_bytes(content)

    write(admin_certificate(plane, not_after=datetime(2020, 1, 2, tzinfo=UTC)))
    imported(plane.kubeconfig(user=user, **files))
    kind, cause = failure()
    assert (kind, "expired on 2020-01-02" in cause) == ("credentials", True)

    write(admin_certificate(plane))
    assert polls()


def test_a_rotated_token_file(plane, imported, tmp_path):
    (tmp_path / "token").write_text("revoked")
    imported(plane.kubeconfig(user={"tokenFile": "token"}))
    assert failure()[0] == "credentials"
    (tmp_path / "token").write_text(f"{plane.token}\n")
    assert polls()


def test_a_rewritten_kubeconfig_is_followed_but_not_to_another_cluster(plane, imported, tmp_path):
    imported(plane.kubeconfig(user={"token": "revoked"}))
    (tmp_path / "config").write_text(json.dumps(plane.kubeconfig()))
    assert polls()
    imported(plane.kubeconfig())
    (tmp_path / "config").write_text(json.dumps(offline_kubeconfig()))
    assert polls()
    (tmp_path / "config").unlink()
    assert polls()


def test_a_plugin_gets_its_arguments_and_runs_again_only_when_its_token_is_refused(plane, imported, tmp_path):
    body = (
        "asked = [sys.argv[1:], os.environ['REGION'], json.loads(os.environ['KUBERNETES_EXEC_INFO'])]\n"
        "print(json.dumps(asked), file=open(here / 'calls', 'a'))\n"
        f"issue(token={plane.token!r} if (here / 'used').exists() else 'revoked'); (here / 'used').touch()"
    )
    options = {"args": ["a b"], "env": [{"name": "REGION", "value": "west"}], "provideClusterInfo": True}
    imported(plane.kubeconfig(user=plugin(tmp_path, body, **options)))

    assert polls() and polls()

    _, (arguments, region, request) = map(json.loads, (tmp_path / "calls").read_text().splitlines())
    assert (arguments, region, request["spec"]["cluster"]["server"]) == (["a b"], "west", plane.server)


def test_a_plugin_may_issue_a_certificate(plane, imported, tmp_path):
    certificate, key = (each.decode() for each in admin_certificate(plane))
    body = f"issue(clientCertificateData={certificate!r}, clientKeyData={key!r})"
    imported(plane.kubeconfig(user=plugin(tmp_path, body)))
    assert polls()


@pytest.mark.parametrize(
    ("body", "options", "cause"),
    [
        (
            "sys.exit(f'bad login {sys.argv[2]}')",
            {"args": ["--client-secret", "hunter2"]},
            "exit status 1: bad login [hidden]",
        ),
        ("print('Welcome')", {}, "did not print an ExecCredential"),
        ("issue()", {}, "neither a token nor a certificate"),
        ("", {"command": "./absent", "installHint": "Get it."}, "not installed where Everynode runs. Get it"),
        ("", {"interactiveMode": "Always"}, "needs a person"),
    ],
)
def test_a_plugin_that_fails_is_named_and_no_request_is_sent(front, imported, tmp_path, body, options, cause):
    imported(front.kubeconfig(user=plugin(tmp_path, body, **options)))
    kind, message = failure()
    assert (kind, cause in message, front.requests) == ("plugin", True, []), message


def test_a_plugin_that_hangs_is_ended_with_its_children(front, imported, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "PLUGIN_SECONDS", 3)
    body = (
        "child = subprocess.Popen(['sleep', '600'])\n(here / 'pid').write_text(str(child.pid))\nchild.wait()"
    )
    imported(front.kubeconfig(user=plugin(tmp_path, body)))
    assert "gave no answer in 3 s" in failure()[1]
    assert front.requests == []
    pid = int((tmp_path / "pid").read_text())
    eventually(lambda: not psutil.pid_exists(pid) or have_ended([psutil.Process(pid)]))


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_and_a_tls_server_name(plane, imported, scheme):
    with serving(Proxy(plane.port)) as proxy:
        route = {"proxy-url": f"{scheme}://127.0.0.1:{proxy.port}", "server": "https://localhost:1"}
        imported(plane.kubeconfig(**route))
        assert failure()[0] == "tls"
        imported(plane.kubeconfig(**route, **{"tls-server-name": "kubernetes.default.svc"}))
        assert polls()
    assert failure()[0] == "proxy"


def test_impersonation(plane, imported):
    imported(plane.kubeconfig(user={"token": plane.token, "as": "nobody"}))
    kind, cause = failure()
    assert (kind, 'User "nobody" cannot list' in cause) == ("forbidden", True)


def test_another_authority_is_not_trusted(plane, imported):
    imported(plane.kubeconfig(**{"certificate-authority-data": encoded(trustme.CA().cert_pem.bytes())}))
    kind, cause = failure()
    assert (kind, "is not trusted" in cause) == ("tls", True)


def test_a_closed_port(imported):
    imported(offline_kubeconfig(server=f"https://127.0.0.1:{free_port()}"))
    assert failure()[0] == "refused"


def test_a_name_that_dns_does_not_know(imported, monkeypatch):
    def no_address(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    imported(offline_kubeconfig(server="https://gone.invalid"))
    # A real lookup would leave this machine.
    monkeypatch.setattr(socket, "getaddrinfo", no_address)
    assert failure() == ("dns", "DNS has no address for gone.invalid.")


def test_the_documented_steps_make_a_kubeconfig_that_can_read_and_no_more(plane, imported, tmp_path):
    steps = re.search(r"```sh\n(.*?)```", (ROOT / "docs/connecting.md").read_text(), re.S)[1]
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    path = f"{TOOLS_DIR / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "HOME": str(tmp_path), "KUBECONFIG": str(plane.kubeconfig_path)}
    subprocess.run(["bash", "-euc", steps], cwd=tmp_path, env=env, check=True, capture_output=True)

    assert plane.token not in (tmp_path / "everynode.kubeconfig").read_text()
    run("import_kubeconfig", tmp_path / "everynode.kubeconfig")
    assert polls()


def test_the_servers_certificate_goes_unchecked_only_when_the_kubeconfig_says_so(plane, imported):
    kubeconfig = plane.kubeconfig()
    cluster = kubeconfig["clusters"][0]["cluster"]
    del cluster["certificate-authority-data"]
    imported(kubeconfig)
    assert failure()[0] == "tls"
    Cluster.objects.all().delete()
    cluster["insecure-skip-tls-verify"] = True
    imported(kubeconfig)
    assert polls()


def test_an_oidc_auth_providers_token(plane, imported):
    imported(plane.kubeconfig(user={"auth-provider": {"name": "oidc", "config": {"id-token": plane.token}}}))
    assert polls()
