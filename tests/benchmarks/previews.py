"""The whole `everynode preview` process, on 40 clusters of 100 nodes with ten agents each."""

import os
import statistics
import sys
from datetime import UTC, datetime

from tests.benchmarks.month import LABELS, emptied, use_data_folder
from tests.benchmarks.polls import measure
from tests.processes.server import ROOT

CLUSTERS, NODES, AGENTS = 40, 100, 10


def main(options):
    folder = emptied(options.folder / "previews")
    use_data_folder(folder)
    from clusters.models import Cluster, Requirement
    from clusters.recording.recorder import record
    from tests.preview.checking import MI, as_yaml, cluster, manifest, node

    names = [f"agent-{number}" for number in range(AGENTS)]
    room = {"cpu": 8000, "memory": 32768 * MI, "pods": 110}
    nodes = [node(f"node-{n}", f"pool{n % 5}", labels=LABELS, allocatable=room) for n in range(NODES)]
    used = {each.name: 21500 + 100 * number for number, each in enumerate(nodes)}
    Requirement.objects.create(name="Required", daemonsets=[f"agents/{names[0]}"])
    for number in range(CLUSTERS):
        row = Cluster.objects.create(name=f"prod-{number}", source=Cluster.Source.DUMP)
        record(row, cluster(nodes, list(map(manifest, names)), used=used, at=datetime.now(UTC)))
    changes = {
        "One agent's request is raised": [manifest(names[0], "1Gi"), *map(manifest, names[1:])],
        "All ten are raised": [manifest(name, "200Mi") for name in names],
    }
    print(f"\nPreviews on {CLUSTERS} clusters of {NODES} nodes, median of {options.runs}")
    for title, documents in changes.items():
        (folder / "change.yaml").write_bytes(as_yaml(*documents))
        command = [sys.executable, ROOT / "manage.py", "preview", folder / "change.yaml", "--format=markdown"]
        runs = [measure(command, os.environ) for _ in range(options.runs)]
        wall, cpu, peak = map(statistics.median, zip(*runs, strict=True))
        print(f"  {title:32} {wall:5.1f} s {cpu:5.1f} CPU s {peak:5.0f} MB", flush=True)
