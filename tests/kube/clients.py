"""Short cuts from a kubeconfig, as a dict, to what it gives."""

import io
import json
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError, call_command
from msgspec.structs import replace

from clusters.connecting import connect
from clusters.kube.api import KubeApi
from clusters.kube.files import Upload
from clusters.kube.kubeconfig import read_uploaded
from clusters.kube.reader import read_cluster
from clusters.models import Cluster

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


def connected(kubeconfig, name="test"):
    return connect(name, connection_from(kubeconfig), Cluster.Source.UPLOAD).cluster


def run(*arguments):
    """A command's standard output."""
    output = io.StringIO()
    call_command(*map(str, arguments), stdout=output)
    return output.getvalue()


def refusal(*arguments):
    """The message of a command that must exit with status 2."""
    with pytest.raises(CommandError) as caught:
        run(*arguments)
    assert caught.value.returncode == 2
    return str(caught.value)


def offline_kubeconfig(name="test", user=None, **cluster):
    """For tests that never connect."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": "https://127.0.0.1:1"} | cluster}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "users": [{"name": name, "user": {"token": "secret-token"} if user is None else user}],
    }


def merged(*kubeconfigs):
    sections = ("clusters", "contexts", "users")
    return kubeconfigs[0] | {key: [entry for each in kubeconfigs for entry in each[key]] for key in sections}
