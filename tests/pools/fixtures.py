import os
from urllib.parse import urlsplit

import pytest
from django.db import connection

from clusters.pools.azure import credentials
from tests.kube.relays import serving
from tests.pools.arm import AKS, Arm, FakeCredential
from tests.pools.isolation import isolated


@pytest.fixture
def no_way_out(request, monkeypatch):
    """The rest of the test reaches only the servers that it starts, its database and its control plane."""
    ports = {connection.settings_dict["PORT"], urlsplit(os.environ.get("REDIS_URL", "")).port}
    if "control_plane" in request.fixturenames:
        ports.add(urlsplit(request.getfixturevalue("control_plane").server).port)
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "GCE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with isolated(int(port) for port in ports if port):
        yield


@pytest.fixture
def arm(request, no_way_out, monkeypatch, tmp_path):
    """The stand-in, in the public cloud's place. It speaks AKS, unless a test names another API."""
    with serving(Arm(getattr(request, "param", AKS))) as server:
        server.authority.cert_pem.write_to_path(tmp_path / "arm.pem")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "arm.pem"))
        monkeypatch.setitem(credentials.CLOUDS, "public", credentials.Cloud("Azure", server.url, "unused"))
        monkeypatch.setattr(credentials, "credential", lambda *_: FakeCredential())
        yield server


@pytest.fixture
def writable(live_cluster):
    """The real, empty cluster, with changes allowed."""
    live_cluster.allow_changes = True
    live_cluster.save()
    return live_cluster
