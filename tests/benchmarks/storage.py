"""The size of history: a month at its worst, a replaced node, and agents that each select a few nodes."""

from datetime import UTC, datetime

from django.db import connection

from tests import builders as build
from tests.benchmarks import month

REPLACED_AT_ONCE = 25
SELECTIVE_AGENTS = 100


def bytes_in_use():
    with connection.cursor() as cursor:
        pages, free, size = (
            cursor.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


def growth_from(action):
    before = bytes_in_use()
    action()
    return bytes_in_use() - before


def recorder_of(name):
    from clusters.models import Cluster
    from clusters.recording.recorder import record

    cluster = Cluster.objects.create(name=name, source=Cluster.Source.KUBECONFIG)
    return lambda observation: record(cluster, observation)


def replaced_node(size):
    simulation = month.Simulation(size, recorder_of("churning"))

    def replace_all():
        for _ in range(size // REPLACED_AT_ONCE):
            simulation.replace_nodes(REPLACED_AT_ONCE)

    simulation.poll()
    # The first nodes were never seen to start, so they leave less behind.
    replace_all()
    grown = growth_from(replace_all) + growth_from(replace_all)
    print(f"Each replaced node, with {month.AGENTS} agents: {grown / size / 2:,.0f} bytes", flush=True)


def selective_agents(size):
    record = recorder_of("selective")
    nodes = [build.node(f"node-{n}", labels={"team": f"t{n % SELECTIVE_AGENTS}"}) for n in range(size)]
    agents = [build.daemonset(f"t{n}", selector={"team": f"t{n}"}) for n in range(SELECTIVE_AGENTS)]
    pods = [build.pod(agents[n % SELECTIVE_AGENTS], node) for n, node in enumerate(nodes)]
    grown = growth_from(lambda: record(build.observe(nodes, agents, pods, datetime.now(UTC))))
    excluded = size * (SELECTIVE_AGENTS - 1)
    print(f"{size:,} nodes with {excluded:,} excluded pairs: {grown / 1e6:.1f} MB in all", flush=True)


def main(options):
    size = options.nodes // 10
    month.use_data_folder(month.emptied(options.folder / "storage"))
    print()
    replaced_node(size)
    selective_agents(options.nodes)
    grown = growth_from(lambda: month.live_a_month(size, replaced_at_once=1, rolled_at_once=1))
    print(f"{month.DAYS} days of {size:,} nodes: {grown / 1e6:.1f} MB", flush=True)
