"""A proxy in the environment works as it does for kubectl."""

import base64

import pytest

from clusters.errors import ClusterError
from clusters.kube.api import KubeApi
from clusters.kube.proxies import environment_proxy
from clusters.kube.reader import read_version
from clusters.remote import Server, ServerError
from tests.kube.clients import connection_from
from tests.kube.relays import Proxy, serving
from tests.tools import free_port


@pytest.fixture(autouse=True)
def no_proxy_at_first(monkeypatch):
    for name in ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


@pytest.mark.parametrize(("typed", "login"), [("ann", "ann:"), ("ann:%E2%82%AC", "ann:€")])
def test_another_everynode_is_called_with_the_same_login(monkeypatch, typed, login):
    monkeypatch.setenv("EVERYNODE_TOKEN", "en_token")
    # Nothing listens behind the proxy, so the call ends once the proxy has been asked.
    with serving(Proxy(free_port())) as proxy:
        monkeypatch.setattr(proxy, "handle_error", lambda *_: None)
        monkeypatch.setenv("HTTPS_PROXY", f"http://{typed}@127.0.0.1:{proxy.port}")
        with pytest.raises(ServerError):
            Server("https://localhost:1").get("clusters")
    assert b"Basic " + base64.b64encode(login.encode()) in proxy.requests[0]


@pytest.mark.parametrize(
    ("prefix", "login"),
    [
        ("", None),
        ("http://", None),
        ("socks5://", None),
        ("ann:secret@", "ann:secret"),
        ("http://ann:p%40ss%3Aw%C3%B6rd@", "ann:p@ss:wörd"),
    ],
)
def test_a_cluster_is_read_through_https_proxy(control_plane, monkeypatch, prefix, login):
    # Loopback is never proxied. Nothing listens on port 1, so only the proxy can have answered.
    monkeypatch.setattr("clusters.kube.connection.Connection.is_loopback", False)
    kubeconfig = control_plane.kubeconfig(server="https://localhost:1", **{"tls-server-name": "127.0.0.1"})
    with serving(Proxy(control_plane.port)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"{prefix}127.0.0.1:{proxy.port}")
        with KubeApi(connection_from(kubeconfig)) as api:
            assert read_version(api).startswith("v1.")
    [asked] = proxy.requests
    assert b"localhost" in asked
    assert (b"Basic " + base64.b64encode((login or "").encode()) in asked) == bool(login)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"https_proxy": "proxy:3128"}, "http://proxy:3128"),
        ({"HTTPS_PROXY": "http://upper", "https_proxy": "http://lower"}, "http://upper"),
        ({"HTTP_PROXY": "http://plain"}, ""),
        ({"HTTPS_PROXY": "proxy:3128", "NO_PROXY": "other.test, .corp.test"}, ""),
        ({"HTTPS_PROXY": "proxy:3128", "no_proxy": "*.corp.test"}, ""),
        ({"HTTPS_PROXY": "proxy:3128", "NO_PROXY": "api.corp.test:6443"}, ""),
        ({"HTTPS_PROXY": "proxy:3128", "NO_PROXY": "orp.test"}, "http://proxy:3128"),
    ],
)
def test_which_proxy_the_environment_names(monkeypatch, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert environment_proxy("https://api.corp.test:6443") == expected


@pytest.mark.parametrize("value", ["ftp://ann:secret@proxy", "http://ann:secret/1@proxy:3128", "http://"])
def test_a_bad_address_is_named_without_its_password(monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    with pytest.raises(ClusterError, match="HTTPS_PROXY is not") as caught:
        environment_proxy("https://api.corp.test")
    assert "secret" not in str(caught.value)
