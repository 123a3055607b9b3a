import pytest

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
