import io

import pytest
from django.core.management import call_command

from clusters.models import Cluster
from tests.controlplane.kubelets import Kubelets
from tests.controlplane.plane import ControlPlane


@pytest.fixture(scope="session")
def control_plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def kube(control_plane):
    """An empty cluster, with the test in the kubelets' place."""
    kubelets = Kubelets(control_plane)
    kubelets.reset()
    return kubelets


@pytest.fixture
def live_cluster(kube, db):
    """The empty cluster, connected under the name "test" with the admin's credentials."""
    call_command("import_kubeconfig", str(kube.plane.kubeconfig_path), stdout=io.StringIO())
    return Cluster.objects.get(name="test")
