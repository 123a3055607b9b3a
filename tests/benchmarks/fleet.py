"""`serve` with many clusters. Their records all point at one real API server, on the same cores."""

import json
import socket
import statistics
import tempfile
import time
from collections import defaultdict
from datetime import datetime
from itertools import pairwise

from tests.benchmarks import production
from tests.processes.server import Server

NODES = 50
WARM_UP_SECONDS = 150


def kubeconfig(plane, well, hanging, black_hole):
    config = plane.kubeconfig()
    config["clusters"] += plane.kubeconfig("hanging", server=black_hole)["clusters"]
    # Spread among the others, as they would be.
    targets = ["hanging" if hanging and index % 4 == 0 else "test" for index in range(well + hanging)]
    config["contexts"] = [
        {"name": f"{target}-{index}", "context": {"cluster": target, "user": "test"}}
        for index, target in enumerate(targets)
    ]
    return config | {"current-context": config["contexts"][0]["name"]}


def watch(server, plane, seconds):
    """When each well cluster was observed, and the backlog in each second. A pod flaps all the while."""
    observed, backlog = defaultdict(set), []
    for second in range(int(seconds)):
        time.sleep(1)
        if second % 20 == 0:
            production.report(plane, production.AGENTS[0], 0, "CrashLoopBackOff" if second % 40 else None)
        well = "from clusters_cluster where name like 'test-%'"
        for name, at in server.sql(f"select name, observed_at {well} and observed_at is not null"):
            observed[name].add(datetime.fromisoformat(at).timestamp())
        overdue = "lease_until is null and next_poll_at < datetime('now', '-5 seconds')"
        backlog.append(server.sql(f"select count(*) {well} and {overdue}")[0][0])
    return observed, backlog


def trial(plane, well, hanging, seconds):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0), backlog=4096) as silent,
    ):
        server = Server(folder)
        config = kubeconfig(plane, well, hanging, f"https://127.0.0.1:{silent.getsockname()[1]}")
        (server.folder / "kubeconfig").write_text(json.dumps(config))
        server.run("migrate")
        server.run(
            "import_kubeconfig", "kubeconfig", *(f"--context={each['name']}" for each in config["contexts"])
        )
        try:
            server.start()
            time.sleep(WARM_UP_SECONDS)
            observed, backlog = watch(server, plane, seconds)
            unreachable = "code = 'cluster-unreachable' and subject like 'test-%'"
            failed = server.sql(f"select count(*) from clusters_finding where {unreachable}")
        finally:
            server.close()
    assert len(observed) == well
    intervals = [later - earlier for times in observed.values() for earlier, later in pairwise(sorted(times))]
    print(f"\n{well} clusters of {NODES} nodes and {hanging} that hang, for {seconds / 60:g} minutes")
    median = statistics.median(intervals)
    print(f"  {len(intervals):,} intervals: median {median:.1f} s, longest {max(intervals):.1f} s")
    print(
        f"  Backlog: at most {max(backlog)}, and {backlog[-1]} at the end. Ever unknown: {failed[0][0]}",
        flush=True,
    )


def main(options):
    with production.filled_plane(options.folder, NODES) as plane:
        for hanging in (0, options.clusters // 4):
            trial(plane, options.clusters - hanging, hanging, options.minutes * 60)
