import io

import pytest
from django.core.management import call_command

from clusters.models import Cluster

LASTING_NODES = ("node-0", "node-1")


@pytest.fixture(scope="session")
def lasting_nodes():
    from tests.realnodes.cluster import RealNodes

    with RealNodes() as nodes:
        for name in LASTING_NODES:
            nodes.add_node(name)
        yield nodes


@pytest.fixture
def real_nodes(lasting_nodes):
    """An empty cluster with two real nodes, node-0 and node-1. To kill a node, add one of your own."""
    lasting_nodes.wait_for_nodes()
    yield lasting_nodes
    lasting_nodes.reset(keep=LASTING_NODES)


@pytest.fixture
def real_cluster(real_nodes, db):
    """That cluster, connected under the name "test" with the admin's credentials."""
    call_command("import_kubeconfig", str(real_nodes.plane.kubeconfig_path), stdout=io.StringIO())
    return Cluster.objects.get(name="test")
