import gzip
import io
from datetime import timedelta

import msgspec
import pytest
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from clusters.kube.differences import difference
from clusters.kube.observation import Observation
from clusters.models import Cluster
from clusters.push.messages import FORMAT, Message


def create_token(*arguments):
    printed = io.StringIO()
    call_command("create_token", *arguments, stdout=printed)
    return printed.getvalue().removesuffix("\n")


class Pushing:
    """Plays a pusher for the cluster "private", one message at a time."""

    def __init__(self):
        self.token = create_token("--push", "private")

    @property
    def cluster(self):
        return Cluster.objects.get(name="private")

    def message(self, observation, number=1, since=None, pusher="first", age=0.0):
        """`since` is the observation of the message before, which this one then builds on."""
        before = since or Observation(observation.observed_at, observation.cluster_time)
        read_at = timezone.now() - timedelta(seconds=age)
        change = difference(before, observation)
        return Message(FORMAT, pusher, number, read_at, number - 1 if since else None, change)

    def post(self, body, token=None, encoding="gzip"):
        packed = body if isinstance(body, bytes) else gzip.compress(msgspec.json.encode(body))
        headers = {"Authorization": f"Bearer {token or self.token}", "Content-Encoding": encoding}
        return Client().post("/api/v1/push", packed, "application/json", headers=headers)

    def send(self, message):
        answer = self.post(message)
        assert answer.status_code == 200, answer.content
        return answer.json()["outcome"]


@pytest.fixture
def pushing(db):
    return Pushing()
