"""`serve` with many clusters, fed by the replayed answers of one real API server on the same cores."""

import json
import socket
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import cycle, pairwise
from typing import NamedTuple

import psutil

from tests.benchmarks import production
from tests.benchmarks.replay import replaying
from tests.processes.server import Server
from tests.processes.services import Postgres, Redis
from tests.tools import eventually

NODES = 50
SETTLING_SECONDS = 45
# Before each answer of a slow cluster. A poll asks about ten things, one after another.
SLOW_SECONDS = 4
PAGES = ("/", "/findings/", "/agents/", "/clusters/1/", "/daemonsets/1/", "/nodes/")


class Trial(NamedTuple):
    on_postgres: bool = False
    workers: int = 2
    # As shares of the fleet.
    slow: float = 0
    hanging: float = 0


TRIALS = {
    "sqlite": Trial(),
    "troubled": Trial(slow=0.1, hanging=0.05),
    "postgres-1": Trial(on_postgres=True, workers=1),
    "postgres-2": Trial(on_postgres=True),
}


def kubeconfig(plane, servers, counts):
    config = plane.kubeconfig()
    config["clusters"] = [plane.kubeconfig(kind, server=url)["clusters"][0] for kind, url in servers.items()]
    # The kinds are spread among each other, as they would be.
    members = sorted((index / count, kind, index) for kind, count in counts.items() for index in range(count))
    config["contexts"] = [
        {"name": f"{kind}-{index}", "context": {"cluster": kind, "user": "test"}}
        for _, kind, index in members
    ]
    return config | {"current-context": "quick-0"}


class Watch:
    """Looks each second at when the clusters were observed, at the memory in use, and at one page."""

    def __init__(self, server, serve):
        self.server, self.serve, self.browser = server, psutil.Process(serve.pid), server.login("admin")
        self.observed, self.page_times = defaultdict(set), defaultdict(list)
        self.megabytes, self.pages = 0, cycle(PAGES)

    def processes(self):
        return [self.serve, *self.serve.children(recursive=True)]

    def cpu_seconds(self):
        return sum(sum(each.cpu_times()[:2]) for each in self.processes())

    def look(self, second):
        rows = self.server.sql("select name, observed_at from clusters_cluster where observed_at is not null")
        for name, at in rows:
            self.observed[name].add(datetime.fromisoformat(str(at)).replace(tzinfo=UTC).timestamp())
        if second % 15 == 0:
            used = sum(each.memory_full_info().pss for each in self.processes())
            self.megabytes = max(self.megabytes, used / 1e6)
        path, started = next(self.pages), time.perf_counter()
        assert self.browser.get(self.server.url + path).ok, path
        self.page_times[path].append((time.perf_counter() - started) * 1000)

    def intervals(self, kind):
        chosen = (sorted(times) for name, times in self.observed.items() if name.startswith(kind))
        return [later - earlier for times in chosen for earlier, later in pairwise(times)]


def follow(watch, plane, options):
    """In every cluster, a pod begins or ends a crash loop at each change."""
    started, failing = time.monotonic(), False
    for second in range(int(options.minutes * 60)):
        time.sleep(max(started + second - time.monotonic(), 0))
        if second % options.change_seconds == 0:
            failing = not failing
            production.report(plane, production.AGENTS[0], 0, "CrashLoopBackOff" if failing else None)
        watch.look(second)
    return time.monotonic() - started


def run(name, trial, plane, options):
    counts = {"slow": int(options.clusters * trial.slow), "hanging": int(options.clusters * trial.hanging)}
    counts["quick"] = options.clusters - sum(counts.values())
    with ExitStack() as stack:
        replay, quick, slow = stack.enter_context(replaying(plane, SLOW_SECONDS))
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096))
        servers = {"quick": quick, "slow": slow, "hanging": f"https://127.0.0.1:{silent.getsockname()[1]}"}
        settings = {"EVERYNODE_POLL_WORKERS": str(trial.workers), "EVERYNODE_WEB_WORKERS": "2"}
        if trial.on_postgres:
            settings["DATABASE_URL"] = stack.enter_context(Postgres()).new_database()
            settings["REDIS_URL"] = stack.enter_context(Redis()).url
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(closing(Server(folder, **settings)))
        (server.folder / "kubeconfig").write_text(json.dumps(kubeconfig(plane, servers, counts)))
        server.run("migrate")
        server.add_user("admin")
        server.run("import_kubeconfig", "kubeconfig", "--no-logs")
        serve, started = server.start(), time.monotonic()
        unread = "select 1 from clusters_cluster where name like 'quick-%' and observed_at is null limit 1"
        eventually(lambda: not server.sql(unread), timeout=1800, interval=2)
        print(
            f"\n{name}: {counts} of {NODES} nodes, first read in {time.monotonic() - started:.0f} s",
            flush=True,
        )
        time.sleep(SETTLING_SECONDS)
        watch, replayer = Watch(server, serve), psutil.Process(replay.pid)
        before = watch.cpu_seconds(), sum(replayer.cpu_times()[:2])
        seconds = follow(watch, plane, options)
        cores = (
            (watch.cpu_seconds() - before[0]) / seconds,
            (sum(replayer.cpu_times()[:2]) - before[1]) / seconds,
        )
        describe(watch, cores)


def describe(watch, cores):
    for kind in ("quick", "slow"):
        if intervals := watch.intervals(kind):
            median, stale = statistics.median(intervals), sum(each > 90 for each in intervals)
            print(
                f"  {kind}: {len(intervals):,} intervals, median {median:.1f} s, "
                f"longest {max(intervals):.1f} s, {stale} long enough to be unknown"
            )
    blamed = "code = 'cluster-unreachable' and subject not like 'hanging-%'"
    print(
        f"  False findings: {watch.server.sql(f'select count(*) from clusters_finding where {blamed}')[0][0]}"
    )
    print(f"  {watch.megabytes:,.0f} MB (PSS). Cores: Everynode {cores[0]:.2f}, the replay {cores[1]:.2f}")
    for path, times in watch.page_times.items():
        p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
        print(f"  {path}: median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms", flush=True)
    if errors := watch.server.log.count("Traceback"):
        print(f"  {errors} tracebacks in the log:\n{watch.server.log[-3000:]}", flush=True)


def main(options):
    with production.filled_plane(options.folder, NODES) as plane:
        for name in options.trial or TRIALS:
            run(name, TRIALS[name], plane, options)
