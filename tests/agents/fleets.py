"""Small fleets that run one agent, written as each node's kernel, version and fate."""

from io import StringIO
from typing import NamedTuple

from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from clusters.models import Cluster, Grant
from clusters.recording.recorder import record
from dashboard.roles import Role, set_role
from tests import builders

OLD_KERNEL, NEW_KERNEL = "6.1.90", "6.12.55"


class Host(NamedTuple):
    version: str = "2.0"
    kernel: str = OLD_KERNEL
    # A container's waiting reason.
    fails: str = ""
    pool: str = "general"


def hosts(number, *args, **fields):
    return [Host(*args, **fields)] * number


CRASHING = Host("2.1", NEW_KERNEL, "CrashLoopBackOff")


def observation(members, wanted=None, repository="ghcr.io/acme/sensor", at=None, **fields):
    """`wanted` is the version in the template. It is the newest that runs, unless given."""
    wanted = wanted or max(host.version for host in members)
    fields = {"name": "sensor", "images": (f"{repository}:{wanted}",)} | fields
    owner = builders.daemonset(version=2, **fields)
    nodes, pods = [], []
    for number, host in enumerate(members):
        nodes.append(builders.node(f"node-{number}", host.pool, info={"kernel_version": host.kernel}))
        own = {"version": 2 if host.version == wanted else 1, "images": (f"{repository}:{host.version}",)}
        make = builders.waiting if host.fails else builders.pod
        pods.append(make(owner, nodes[-1], **own, **({"reason": host.fails} if host.fails else {})))
    return builders.observe(nodes, [owner], pods, at=at or timezone.now(), revisions=())


def report(cluster_name, members, labels=None, **fields):
    """Records a poll of the cluster, which is made if need be."""
    usual = {"source": Cluster.Source.KUBECONFIG, "labels": labels or {}}
    cluster, _ = Cluster.objects.get_or_create(name=cluster_name, defaults=usual)
    record(cluster, observation(members, **fields))
    return cluster


def bad_rollout(clusters=8):
    """One canary with the new kernel fails in each cluster, and five nodes with the old kernel work."""
    return [report(f"prod-{n}", [CRASHING, *hosts(5, "2.1")], {"env": "prod"}) for n in range(clusters)]


def run(*arguments):
    """Gives the output and the exit status. For status 2, the output is the error."""
    output = StringIO()
    try:
        call_command(*arguments, stdout=output, stderr=StringIO())
    except CommandError as error:
        return str(error) if error.returncode == 2 else output.getvalue(), error.returncode
    return output.getvalue(), 0


def limited_client(selector, role=Role.VIEWER):
    user = User.objects.create_user(f"limited-{User.objects.count()}")
    set_role(user, None)
    Grant.objects.create(user=user, role=role, cluster_selector=selector)
    client = Client()
    client.force_login(user)
    client.user = user
    return client
