"""Queries and time of the work that could grow with the fleet, at one size and at ten times that."""

import gzip
import io
import time
from datetime import UTC, datetime

from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.urls import reverse

from tests import builders as build
from tests.benchmarks import month, pages

NODES = 5
_LISTS = ("clusters", "daemonsets", "nodes", "node-states", "findings", "agents")
SHOWN = 14


def grow_to(size):
    from clusters.models import Cluster
    from clusters.recording.recorder import record

    nodes, agents = build.nodes(NODES), [build.daemonset(f"agent-{number}") for number in range(month.AGENTS)]
    for index in range(Cluster.objects.count(), size):
        pods = [build.pod(agent, node) for agent in agents for node in nodes]
        if index % 5 == 0:
            pods[0] = build.waiting(agents[0], nodes[0])
        cluster = Cluster.objects.create(
            name=f"cluster-{index}", source="upload", labels={"ring": str(index % 3)}
        )
        record(cluster, build.observe(nodes, agents, pods, datetime.now(UTC)))


def cost_of(action):
    """Queries and milliseconds. Django's own count of queries stops at 9,000."""
    queries = []

    def counted(execute, *arguments):
        queries.append(None)
        return execute(*arguments)

    started = time.perf_counter()
    with connection.execute_wrapper(counted):
        action()
    return len(queries), (time.perf_counter() - started) * 1000


def actions(client, script, urls):
    from clusters import scheduling, tasks
    from clusters.changes import tasks as changes
    from clusters.history.pruning import prune
    from dashboard import tasks as alerts

    def printing(*command):
        return lambda: call_command(*command, stdout=io.StringIO())

    def require():
        form = {"name": f"Agent {time.monotonic()}", "daemonsets": "agents/agent-0", "all_clusters": "on"}
        assert client.post(reverse("requirement_new"), form).status_code == 302

    paths = ["/metrics", "/metrics?health=current", *(f"/api/v1/{name}" for name in _LISTS)]
    return {
        **{url: lambda url=url: client.get(url) for url in urls},
        **{path: lambda path=path: script.get(path) for path in paths},
        "Scheduling polls": scheduling.take_turns,
        "The tick of alerts": alerts.tick,
        "The tick of changes": changes.tick,
        "Reviewing bad pairs": tasks.review_fleet,
        "Pruning nothing": prune,
        "everynode report": printing("report"),
        "everynode export": printing("export"),
        "Saving a requirement": require,
    }


def remove_a_long_history(client):
    from clusters import tasks

    cluster = month.live_a_month(500, replaced_at_once=25, rolled_at_once=50)
    path, file = reverse("remove_cluster", args=[cluster.pk]), connection.settings_dict["NAME"]
    connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
    before = file.stat().st_size
    _, hiding = cost_of(lambda: client.post(path, {"confirmation": cluster.name}))
    _, deleting = cost_of(tasks.do_chores)
    print(
        f"\nRemoving a month of 500 nodes: {hiding:.0f} ms in the request, {deleting / 1000:.1f} s in a task"
    )
    print(f"  The file went from {before / 1e6:.1f} MB to {file.stat().st_size / 1e6:.1f} MB", flush=True)


def main(options):
    month.use_data_folder(month.emptied(options.folder / "growth"))
    from clusters import tasks
    from clusters.models import Cluster, Requirement
    from dashboard.models import Channel

    admin, client = get_user_model().objects.create_superuser("admin"), Client(SERVER_NAME="localhost")
    client.force_login(admin)
    printed = io.StringIO()
    call_command("create_token", user="admin", stdout=printed)
    script = Client(
        SERVER_NAME="localhost", headers={"Authorization": f"Bearer {printed.getvalue().strip()}"}
    )
    Channel.objects.create(name="On call", recipients="on-call@example.com")
    Requirement.objects.create(name="Sensor", daemonsets=["agents/agent-1"])
    grow_to(options.clusters // 10)
    work = actions(client, script, list(pages.crawl(client)))
    small = {name: cost_of(action) for name, action in work.items()}
    # Or the next `report` would do the judging that saving a requirement has left to a worker.
    tasks.do_chores()
    grow_to(options.clusters)
    large = {name: cost_of(action) for name, action in work.items()}

    print(f"\n{len(work)} pages and tasks, at {options.clusters // 10} and at {options.clusters} clusters")
    growing = [name for name in work if large[name][0] > small[name][0] + 2]
    slowest = sorted((name for name in work if name[0] == "/"), key=lambda name: -large[name][1])[:SHOWN]
    print(f"  With more queries: {growing or 'none'}")
    for name in dict.fromkeys([*growing, *slowest, *(name for name in work if name[0] != "/")]):
        print(f"  {small[name][0]:4} to {large[name][0]:4} queries, {large[name][1]:6.0f} ms  {name}")
    for path in ("/metrics", "/metrics?health=current"):
        text = script.get(path).content
        print(f"  {path}: {len(text) / 1e6:.1f} MB, {len(gzip.compress(text, 6)) / 1e6:.2f} MB compressed")
    Requirement.objects.all().delete()
    Cluster.objects.update(rejudge_asked_at=None)
    remove_a_long_history(client)
