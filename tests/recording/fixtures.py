from functools import cache
from pathlib import Path

import pytest

import clusters
from clusters.kube.dump import read_dump
from clusters.models import Cluster
from clusters.recording.recorder import record

RECORDINGS = Path(clusters.__file__).parent / "recordings"


@cache
def recording(name):
    return read_dump([RECORDINGS / name])


def _recorded(name):
    cluster = Cluster.objects.create(name=name, source=Cluster.Source.DUMP)
    record(cluster, recording(name))
    return cluster


@pytest.fixture
def incidents(db):
    return _recorded("incidents")


@pytest.fixture
def dead_node(db):
    return _recorded("dead-node")


@pytest.fixture
def cluster(db):
    """A live cluster with no data yet. Feed it with `record`."""
    return Cluster.objects.create(name="prod", source=Cluster.Source.KUBECONFIG, server="https://127.0.0.1:1")
