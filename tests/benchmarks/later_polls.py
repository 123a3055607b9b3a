"""The CPU time of a poll in a process that has polled before, as a worker has."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

from tests.benchmarks import production
from tests.benchmarks.polls import kubectl_get, measure, set_one_percent
from tests.processes.server import ROOT, Server

SMALL_CLUSTER = 50
QUIET_POLLS = 7
# An API server's memory of changes shrinks after 75 s.
QUIET_SPELL_SECONDS = 90


def serve_polls(size):
    """Polls at each line of input. Its CPU time runs from the end of the last poll, so open watches count."""
    import django

    django.setup()
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from clusters import polling
    from clusters.models import Cluster
    from clusters.recording import kept, store
    from dashboard.processes.garbage import collect_rarely

    collect_rarely()
    polling.contacts.are_kept = True
    if size == SMALL_CLUSTER:
        # As for one of a large fleet, which gets no open watches.
        polling.contacts.follow = lambda *_: None
    cluster = Cluster.objects.get()
    started = time.process_time()
    for _ in sys.stdin:
        with CaptureQueriesContext(connection) as queries:
            polling.poll(cluster)
        result = {
            "cpu": time.process_time() - started,
            "queries": len(queries),
            "listed_at": str(store.load_cursor(cluster).listed_at),
            "kept": kept.estimated_bytes(kept.get(cluster.pk).judgement) / 1e6,
            "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
        }
        print(json.dumps(result), flush=True)
        started = time.process_time()


@contextmanager
def worker(plane, size):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder, DJANGO_SETTINGS_MODULE="dashboard.settings")
        server.run("migrate")
        server.run("import_kubeconfig", plane.kubeconfig_path)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", __name__, str(size)]
        with subprocess.Popen(command, env=server.env, cwd=ROOT, **pipes) as process:

            def poll():
                # In a real cluster something is always written, so a poll never finds etcd where it left it.
                beat = {"metadata": {"annotations": {"beat": str(time.time())}}}
                plane.patch("/api/v1/namespaces/default/services/kubernetes", beat)
                print(file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            yield server, poll


def burst(plane, size, server, poll, agents):
    """1% of the pods start to crash, shared among the agents. A large cluster has a quiet spell first."""
    for _ in range(QUIET_SPELL_SECONDS // 30):
        time.sleep(30 if size > SMALL_CLUSTER else 0)
        before = poll()
    set_one_percent(plane, size, "CrashLoopBackOff", agents)
    after = poll()
    failing = server.sql("select count(*) from clusters_nodestate where state = 'failing'")
    assert failing == [(len(range(0, size, 10)),)]
    lasting = [poll() for _ in range(3)]
    set_one_percent(plane, size, None, agents)
    poll()
    return after | {"was_listed": after["listed_at"] != before["listed_at"], "lasting": lasting}


def show(name, results, kubectl_seconds):
    cpu, queries = (statistics.median(each[key] for each in results) for key in ("cpu", "queries"))
    print(f"  {name:28} {cpu * 1000:7.0f} CPU ms {cpu / kubectl_seconds:8.4f} T {queries:5.0f} queries")


def main(options):
    for size in (SMALL_CLUSTER, options.nodes):
        with production.filled_plane(options.folder, size) as plane, worker(plane, size) as (server, poll):
            set_one_percent(plane, size, None)
            wall, cpu, _ = measure(kubectl_get(plane))
            print(f"\n{size:,} nodes and {size * 10:,} pods. T is {wall:.1f} s, with {cpu:.1f} CPU s")
            show("First poll", [poll()], wall)
            show("Nothing changed", [poll() for _ in range(QUIET_POLLS)], wall)
            bursts = []
            for title, agents in ("one agent", production.AGENTS[:1]), ("all ten", production.AGENTS):
                own = [burst(plane, size, server, poll, agents) for _ in range(options.runs)]
                show(f"1% changed, of {title}", own, wall)
                show("  and while they fail", [each for one in own for each in one["lasting"]], wall)
                bursts += own
            print(
                f"  Listed again after {sum(each['was_listed'] for each in bursts)} of {len(bursts)} bursts"
            )
            print(
                "  Peak memory {peak:.0f} MB, of which {kept:.1f} MB count as kept".format(**bursts[-1]),
                flush=True,
            )


if __name__ == "__main__":
    serve_polls(int(sys.argv[1]))
