"""One agent across 1,000 clusters: its pages, the error rates, and a year's evidence."""

import os
import random
import time
from contextlib import closing
from datetime import timedelta
from tempfile import TemporaryDirectory

import requests
from django.contrib.auth import get_user_model
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from tests import builders
from tests.analysis import fleet_trials
from tests.benchmarks import month
from tests.benchmarks.pages import REQUESTS, measure
from tests.processes.server import Server

AGENTS = ["sensor", *(f"agent-{number}" for number in range(9))]
KERNELS = ["6.1.90", "6.8.12", "6.12.55"]
# The summaries hold one entry for each kind of node, so a page's time does not depend on the nodes of a kind.
NODES = 6


def observation(number, reached, at):
    """Two pools in three zones. The sensor's version 2 has reached some nodes, and fails on one kernel."""
    chance = random.Random(number)
    kernels = [chance.choices(KERNELS, [6, 3, 1])[0] for _ in range(2)]
    nodes = [
        builders.node(
            f"node-{place}",
            f"pool-{place // 3}",
            {"topology.kubernetes.io/zone": f"zone-{place % 3}"},
            info={"kernel_version": kernels[place // 3]},
        )
        for place in range(NODES)
    ]
    sensor = builders.daemonset("sensor", version=2 if reached else 1)
    others = [builders.daemonset(name, version=chance.randint(1, 3)) for name in AGENTS[1:]]
    pods = [pod for owner in others for pod in builders.pods(owner, nodes)]
    for place, node in enumerate(nodes):
        fails = place < reached and node.info.kernel_version == KERNELS[-1]
        pods.append(
            (builders.waiting if fails else builders.pod)(sensor, node, version=1 + (place < reached))
        )
    return builders.observe(nodes, [sensor, *others], pods, at=at)


def fill(size):
    from clusters.models import Cluster, Requirement
    from clusters.recording.catching_up import catch_up
    from clusters.recording.recorder import record

    Requirement.objects.create(name="Sensor", daemonsets=["agents/sensor"])
    now = timezone.now()
    for number in range(size):
        labels = {"ring": str(number * 4 // size), "team": f"team-{number % 20}"}
        cluster = Cluster.objects.create(name=f"cluster-{number}", source="kubeconfig", labels=labels)
        steps = [0, 2, 4, 6][: max(5 - number * 6 // size, 1)]
        with transaction.atomic():
            for step, reached in enumerate(steps):
                record(
                    cluster, observation(number, reached, now - timedelta(hours=20 - 4 * step - number / 250))
                )
    catch_up()
    get_user_model().objects.create_superuser("admin")


def pages(folder, size):
    done = folder.with_suffix(".filled")
    month.use_data_folder(folder if done.exists() else month.emptied(folder))
    from clusters.fleet.incidents import incidents_among
    from clusters.models import Cluster, Finding

    if not done.exists():
        print(f"Recording {size:,} clusters...", flush=True)
        fill(size)
        done.touch()
    Cluster.objects.update(recorded_at=timezone.now(), next_poll_at=timezone.now() + timedelta(days=1))
    incident = incidents_among(Finding.objects.open())[0]
    urls = [
        "/agents/",
        "/agents/sensor/",
        "/agents/sensor/?selector=ring%3D1",
        "/agents/sensor/version/?version=2",
    ]
    urls += ["/agents/agent-0/", f"/incidents/{incident.key}/", "/required/evidence/", "/"]
    client = Client(SERVER_NAME="localhost")
    client.force_login(get_user_model().objects.get())
    settings = {name: os.environ[name] for name in ("EVERYNODE_DATA_DIR", "EVERYNODE_POLL_SECONDS")}
    print(f"\n{size:,} clusters of {len(AGENTS)} agents. {incident.title}. p95 of {REQUESTS} requests")
    with TemporaryDirectory() as scratch, closing(Server(scratch, **settings)) as server:
        server.start("web")
        browser = requests.Session()
        browser.cookies.set("sessionid", client.session.session_key)
        for url in urls:
            milliseconds, kilobytes, queries, _ = measure(client, browser, server.url, url)
            cpu = min(cpu_milliseconds(client.get, url) for _ in range(5))
            print(
                f"  {milliseconds:5.0f} ms ({cpu:3.0f} of CPU) {kilobytes:4.0f} kB {queries:3} queries  {url}"
            )


def cpu_milliseconds(action, *arguments):
    started = time.process_time()
    action(*arguments)
    return (time.process_time() - started) * 1000


def year_of_evidence(replaced_a_day, days=14):
    """500 nodes. A new one lacks the agent for a poll. Every fortnight all are rolled, ten at a time."""
    from clusters.analysis.evidence.standing import Gap, Standing, Terms
    from clusters.models import Cluster, Requirement
    from clusters.recording import ledgers

    chance, now = random.Random(1), timezone.now()
    start, terms = now - timedelta(days=days), Terms("Year", ("agents/sensor",))
    starting = Gap("starting", "The pod is not ready yet.")

    def name():
        return "ip-10-{}-{}-{}.eu-west-1.compute.internal".format(*chance.randbytes(3))

    names = [name() for _ in range(500)]
    with transaction.atomic():
        before = used_bytes()
        cluster = Cluster.objects.create(name="year", source="kubeconfig", observed_at=now)
        ledger = cluster.ledgers.create(
            requirement=Requirement.objects.create(name="Year", all_clusters=False, daemonsets=[])
        )
        for day in range(days):
            groups = []
            for _ in range(replaced_a_day):
                names[place := chance.randrange(500)] = name()
                groups.append([names[place]])
            groups += [names[first : first + 10] for first in range(0, 500, 10)] if day % 14 == 0 else []
            for number, group in enumerate(groups):
                at = start + timedelta(days=day, seconds=number * 86400 // len(groups))
                ledgers.note(ledger, Standing(terms, 500, dict.fromkeys(group, starting)), at)
                ledgers.note(ledger, Standing(terms, 500), at + timedelta(seconds=30))
        megabytes = (used_bytes() - before) / 1e6 * 365 / days
        transaction.set_rollback(True)
    print(f"  {replaced_a_day} nodes replaced a day: {megabytes:.1f} MB", flush=True)


def used_bytes():
    with connection.cursor() as cursor:
        pages, free, size = (
            cursor.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


def main(options):
    pages(options.folder / f"agents-{options.clusters}", options.clusters)
    print("\nA year of evidence for 500 nodes, in SQLite, scaled from a fortnight")
    for replaced_a_day in (50, 500):
        year_of_evidence(replaced_a_day)
    print("\n1,000 seeded fleets of each kind")
    fleet_trials.main()
