"""A pusher's memory, and how soon a failure that it sees is on record."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.benchmarks import production
from tests.benchmarks.polls import set_one_percent
from tests.processes.server import Server
from tests.tools import eventually

FAILURES = 20


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def seconds_until_recorded(plane, server, index):
    def failing():
        return server.sql("select count(*) from clusters_nodestate where state = 'failing'")[0][0]

    before, started = failing(), time.perf_counter()
    production.report(plane, production.AGENTS[index // 10 % 10], index, "CrashLoopBackOff")
    eventually(lambda: failing() > before, interval=0.05)
    return time.perf_counter() - started


def main(options):
    size = options.nodes // 10
    with production.filled_plane(options.folder, size) as plane, tempfile.TemporaryDirectory() as folder:
        set_one_percent(plane, size, None)
        server = Server(folder, EVERYNODE_WEB_WORKERS="2")
        try:
            server.run("migrate")
            server.start("web")
            server.env["EVERYNODE_TOKEN"] = server.run("create_token", "--push", "pushed").stdout
            pusher = server.spawn("push", "--server", server.url, "--kubeconfig", str(plane.kubeconfig_path))
            eventually(
                lambda: server.sql("select node_count from clusters_cluster") == [(size,)], timeout=600
            )
            delays = []
            for index in range(0, size, 10)[:FAILURES]:
                time.sleep(2)
                delays.append(seconds_until_recorded(plane, server, index))
            peak, median = peak_megabytes(pusher), statistics.median(delays)
            print(f"\nA pusher of {size:,} nodes and {size * 10:,} pods: {peak:.0f} MB at its peak")
            print(f"  {len(delays)} failures on record in {median:.1f} s, and {max(delays):.1f} s at most")
        finally:
            server.close()
