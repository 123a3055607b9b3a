"""Thirty days of a cluster's life, simulated, and recorded by the real recorder.

Each day 5% of the nodes are replaced, and each week every agent rolls out. Polls that would find no change
are left out, as they write no history.
"""

import os
import shutil
from datetime import UTC, datetime, timedelta

import django
from django.core.management import call_command

from tests import builders as build

DAYS = 30
AGENTS = 10
POOLS = 5
POLL = timedelta(seconds=30)
LABELS = {f"platform.example.com/setting-{number}": f"value-{number}" for number in range(20)}


def use_data_folder(folder):
    """Sets Django up on SQLite, with an interval long enough for the sparse polls to count as unbroken."""
    for name in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(name, None)
    os.environ |= {
        "DJANGO_SETTINGS_MODULE": "dashboard.settings",
        "EVERYNODE_DATA_DIR": str(folder),
        "EVERYNODE_POLL_SECONDS": "86400",
    }
    django.setup()
    call_command("migrate", verbosity=0)


class Simulation:
    def __init__(self, size, record):
        self.record, self.now = record, datetime.now(UTC) - timedelta(days=DAYS)
        self.agents = [build.daemonset(f"agent-{number}") for number in range(AGENTS)]
        self.nodes, self.pods, self.made, self.revised_at = {}, {}, 0, build.OLD
        self.start_pods(self.add_nodes(size), ready=True)

    def add_nodes(self, count):
        names = [
            f"aks-pool{index % POOLS}-31415926-vmss{index:06x}"
            for index in range(self.made, self.made + count)
        ]
        for index, name in enumerate(names, self.made):
            labels = LABELS | {
                "kubernetes.io/hostname": name,
                "topology.kubernetes.io/zone": f"zone-{index % 3}",
            }
            self.nodes[name] = build.node(name, f"pool{index % POOLS}", labels, created_at=self.now)
        self.made += count
        return names

    def start_pods(self, names, ready):
        for name in names:
            node = self.nodes[name]
            self.pods[name] = [
                build.pod(agent, node, ready=ready, created_at=self.now) for agent in self.agents
            ]

    def poll(self):
        self.now += POLL
        pods = [pod for on_node in self.pods.values() for pod in on_node]
        self.record(build.observe(list(self.nodes.values()), self.agents, pods, self.now, self.revised_at))

    def replace_nodes(self, count):
        for name in list(self.nodes)[:count]:
            del self.nodes[name], self.pods[name]
        names = self.add_nodes(count)
        for ready in (False, True):
            self.start_pods(names, ready)
            self.poll()

    def roll_out(self, at_once):
        self.agents = [
            build.daemonset(each.name, each.generation + 1, max_unavailable=at_once) for each in self.agents
        ]
        self.revised_at, names = self.now, list(self.nodes)
        for start in range(0, len(names), at_once):
            self.start_pods(names[start : start + at_once], ready=False)
            self.poll()
            self.start_pods(names[start : start + at_once], ready=True)
        self.poll()

    def end_in_trouble(self):
        """So that the pages have something to explain."""
        for index, name in enumerate(list(self.nodes)[::10]):
            self.pods[name][0] = build.waiting(self.agents[0], self.nodes[name])
            if index % 10 == 0:
                self.nodes[name] = build.dead(name)
        self.poll()


def live_a_month(size, replaced_at_once, rolled_at_once):
    from clusters.models import Cluster
    from clusters.recording.recorder import record

    cluster = Cluster.objects.create(
        name="large", source=Cluster.Source.KUBECONFIG, server="https://127.0.0.1:1"
    )
    simulation = Simulation(size, lambda observation: record(cluster, observation))
    start, replacements = simulation.now, max(size // 20 // replaced_at_once, 1)
    simulation.poll()
    for day in range(DAYS):
        if day % 7 == 1:
            simulation.roll_out(rolled_at_once)
        for turn in range(replacements):
            simulation.now = max(simulation.now, start + timedelta(days=day + turn / replacements))
            simulation.replace_nodes(replaced_at_once)
    simulation.now = datetime.now(UTC) - 2 * POLL
    simulation.end_in_trouble()
    return cluster


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    return folder
