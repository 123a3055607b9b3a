"""The whole `everynode poll` process, beside kubectl and the cost of merely fetching the bytes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

import urllib3

from tests.benchmarks import production
from tests.processes.server import Server
from tests.tools import program

LISTS = ("/api/v1/nodes", "/apis/apps/v1/daemonsets", "/api/v1/pods")
LATER = "Later poll, 1% changed"
# Reads as the next poll will, but records nothing.
COUNT_BYTES = """
from clusters.connecting import open_api
from clusters.kube.reader import read_cluster
from clusters.recording import store
cluster = Cluster.objects.get()
with open_api(cluster) as api:
    read_cluster(api, *store.load(cluster)[:2])
    print(api.bytes_read)
"""


def measure(command, env=None):
    """Wall seconds, CPU seconds and peak megabytes of one process."""
    started = time.perf_counter()
    process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


def fetch_pages(server, token, ca_file):
    """The floor: kubectl's pages, fetched one after another and dropped."""
    http = urllib3.PoolManager(ca_certs=ca_file, headers={"Authorization": f"Bearer {token}"})
    for path in LISTS:
        position = ""
        while True:
            page = http.request("GET", server + path, fields={"limit": 500, "continue": position}).data
            position = page[:1000].partition(b'"continue":"')[2].partition(b'"')[0].decode()
            if not position:
                break


def set_one_percent(plane, size, failure, agents=production.AGENTS):
    for index in range(0, size, 10):
        production.report(plane, agents[index // 10 % len(agents)], index, failure)


def kubectl_get(plane):
    options = [f"--kubeconfig={plane.kubeconfig_path}", f"--cache-dir={plane.folder / 'cache'}"]
    return [program("kubectl"), *options, "get", "nodes,daemonsets,pods", "-A", "-o", "wide"]


def one_round(plane, size, results):
    set_one_percent(plane, size, None)
    results["kubectl (T)"].append(measure(kubectl_get(plane)))
    floor = [sys.executable, "-m", __name__, plane.server, plane.token, str(plane.folder / "ca.crt")]
    results["Fetching the bytes"].append(measure(floor))
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        server.run("migrate")
        server.run("import_kubeconfig", plane.kubeconfig_path)
        poll = [*server.command, "poll"]
        first_bytes = server.python(COUNT_BYTES)
        results["First poll"].append(measure(poll, server.env))
        assert server.sql("select count(*) from clusters_nodestate where state = 'ready'") == [(size * 10,)]
        set_one_percent(plane, size, "CrashLoopBackOff")
        later_bytes = server.python(COUNT_BYTES)
        results[LATER].append(measure(poll, server.env))
        failing = server.sql("select count(*) from clusters_nodestate where state = 'failing'")
        assert failing == [(len(range(0, size, 10)),)]
        results["Quiet poll"].append(measure(poll, server.env))
    return first_bytes, later_bytes


def main(options):
    for size in (options.nodes // 10, options.nodes):
        results = defaultdict(list)
        with production.filled_plane(options.folder, size) as plane:
            reads = [one_round(plane, size, results) for _ in range(options.runs)]
        medians = {
            name: list(map(statistics.median, zip(*runs, strict=True))) for name, runs in results.items()
        }
        print(f"\n{size:,} nodes and {size * 10:,} pods, median of {options.runs}")
        for name, (wall, cpu, peak) in medians.items():
            share = wall / medians["kubectl (T)"][0]
            print(f"  {name:24} {wall:6.1f} s {share:5.2f} T {cpu:6.1f} CPU s {peak:6.0f} MB")
        for (first, later), (wall, _, _) in zip(reads, results[LATER], strict=True):
            sizes = f"{first / 1e6:.1f} MB first, {later / 1e6:.2f} MB later ({later / first:.1%})"
            print(f"  Read: {sizes}, in {wall:.1f} s", flush=True)


if __name__ == "__main__":
    fetch_pages(*sys.argv[1:])
