import pytest

from clusters.pools.azure import credentials
from tests.kube.relays import serving
from tests.pools.arm import AKS, Arm, FakeCredential


@pytest.fixture
def arm(request, monkeypatch, tmp_path):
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
