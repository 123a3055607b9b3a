"""A live cluster with a morning of history, at any size, that puts something on every page."""

from datetime import timedelta

from django.utils import timezone
from msgspec.structs import replace

from clusters.changes import workflow
from clusters.models import Cluster
from clusters.recording.recorder import record
from dashboard.models import Schedule
from dashboard.reports import archive
from tests import builders as build
from tests.pools.driving import pool_draft
from tests.reports.rows import channel_to

# Long enough for the story's sparse polls to count as unbroken, and for its data to outlast a test.
POLL_SECONDS = 900
NEW_KERNEL = "6.8.0"


def live_cluster(name):
    return Cluster.objects.create(name=name, source=Cluster.Source.KUBECONFIG, server="https://127.0.0.1:1")


def tell_story(cluster, size=24, pools=3, bystanders=1, suffix=""):
    """`logs` misses a tainted pool and is half rolled out. `sensor` fails on nodes given a new kernel.

    No poll succeeds for two hours. Then one node leaves, one joins and one dies.
    """
    now = timezone.now()
    logs, new_logs = build.daemonset(f"logs{suffix}"), build.daemonset(f"logs{suffix}", version=2)
    sensor = build.daemonset(f"sensor{suffix}")
    new_logs = replace(new_logs, max_unavailable=5)
    others = [build.daemonset(f"agent-{number}{suffix}") for number in range(bystanders)]

    def node(index, **fields):
        pool = f"pool-{index % pools}{suffix[:50]}"
        return build.node(f"node-{index}{suffix}", pool, **fields)

    def poll(minutes_ago, nodes, podless, updated=0, failing=()):
        at = now - timedelta(minutes=minutes_ago)
        pods = [pod for agent in others for pod in build.pods(agent, nodes)]
        pods += build.pods(new_logs, nodes[:updated], created_at=at - timedelta(minutes=1))
        pods += build.pods(logs, nodes[updated:])
        pods += build.pods(sensor, [each for each in nodes if each.name not in failing])
        pods += [build.waiting(sensor, each) for each in nodes if each.name in failing]
        agents = [new_logs if updated else logs, sensor, *others]
        revised_at = now - timedelta(minutes=25)
        record(cluster, build.observe([*nodes, *podless], agents, pods, at, revised_at))

    gpus = [build.node(f"gpu-{index}{suffix}", "gpu", taints=["gpu=true:NoSchedule"]) for index in range(2)]
    nodes = [node(index) for index in range(size - len(gpus))]
    poll(200, nodes, gpus)
    poll(160, nodes, gpus)

    upgraded = [node(index, info={"kernel_version": NEW_KERNEL}) for index in range(size // 4)]
    nodes = [*upgraded, *nodes[len(upgraded) : -2], node(size)]
    podless = [build.dead(f"dead{suffix}"), *gpus]
    failing = {each.name for each in upgraded}
    poll(40, nodes, podless)
    poll(20, nodes, podless, size // 4, failing)
    poll(0, nodes, podless, size // 2, failing)
    return cluster


def add_paperwork(cluster, name="Daily"):
    """A proposed change, a schedule with its report, and a channel: what people add to a cluster."""
    Cluster.objects.update(allow_changes=True)
    cluster.refresh_from_db()
    pool = cluster.nodes.filter(pool__startswith="pool-1").first().pool
    workflow.propose(pool_draft(cluster, pool, add_taints=["team=web:NoExecute"]), "admin", name)
    archive.build(archive.send_now(Schedule.objects.create(name=name), "admin").pk)
    channel_to("json://127.0.0.1:9/", name)
