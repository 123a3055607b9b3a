import pytest

from tests.kube.accounts import Reader
from tests.kube.relays import Front, serving


@pytest.fixture
def reader(control_plane):
    return Reader(control_plane)


@pytest.fixture
def front(control_plane):
    with serving(Front(control_plane)) as server:
        yield server


@pytest.fixture
def watch_every_kind(monkeypatch):
    """As in a cluster with many objects of each."""
    monkeypatch.setattr("clusters.kube.reader.FEW", -1)
