import os
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.utils import timezone

from clusters.models import Cluster
from clusters.pools.azure import credentials
from clusters.recording.recorder import record
from tests import builders as build
from tests.kube.relays import serving
from tests.pools.arm import AKS, Arm, FakeCredential
from tests.pools.driving import link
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


@pytest.fixture
def aws(no_way_out, monkeypatch, tmp_path):
    """Has the EKS cluster `prod`, with no node groups."""
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    # Imported here, since moto takes seconds to load.
    from clusters.pools.providers.eks import credentials as eks_credentials
    from tests.pools.aws import NODE_ROLE, Aws

    eks_credentials._credentials.cache_clear()
    cloud = Aws()
    monkeypatch.setenv("AWS_ENDPOINT_URL", cloud.url)
    with serving(cloud.server):
        cloud.client.create_cluster(name="prod", roleArn=NODE_ROLE, resourcesVpcConfig={})
        yield cloud


@pytest.fixture
def gcp(no_way_out, monkeypatch):
    from tests.pools.gcp import Gcp

    with serving(Gcp()) as server:
        monkeypatch.setattr("clusters.pools.providers.gke.client.ENDPOINT", server.url)
        yield server


@pytest.fixture
def linked(cluster, arm):
    """Has the pool `general`, with two nodes."""
    Cluster.objects.update(allow_changes=True)
    record(cluster, build.observe(build.nodes(2), [build.daemonset("logs")], at=timezone.now()))
    arm.add("general")
    link(cluster, arm)
    return Cluster.objects.get()
