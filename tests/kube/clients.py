"""Short cuts from a kubeconfig, as a dict, to what it gives."""

import io
import json
from datetime import UTC, datetime

from msgspec.structs import replace

from clusters.kube.api import KubeApi
from clusters.kube.documents import Upload
from clusters.kube.kubeconfig import read_uploaded
from clusters.kube.reader import read_cluster

_SOME_TIME = datetime(2026, 1, 1, tzinfo=UTC)


def upload(content, name="file"):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return Upload(name, io.BytesIO(data), len(data))


def connection_from(kubeconfig):
    return read_uploaded(upload(kubeconfig)).connection(kubeconfig["current-context"])


def read(kubeconfig, previous=None, cursor=None):
    with KubeApi(connection_from(kubeconfig)) as api:
        return read_cluster(api, previous, cursor)


def timeless(observation):
    return replace(observation, observed_at=_SOME_TIME, cluster_time=_SOME_TIME)
