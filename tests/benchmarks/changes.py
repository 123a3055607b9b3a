"""What the database writes while a change goes through a pool's nodes. The API server is a stand-in."""

from contextlib import nullcontext
from datetime import UTC, datetime
from unittest.mock import patch

import psutil

from tests import builders as build
from tests.benchmarks.month import emptied, use_data_folder


class Nodes:
    """Answers from memory, so that every byte that the process writes is the database's."""

    def __init__(self, nodes):
        self._nodes = {
            node.name: {
                "metadata": {
                    "name": node.name,
                    "uid": node.uid,
                    "labels": node.labels,
                    "resourceVersion": "1",
                },
                "spec": {},
            }
            for node in nodes
        }

    def items(self, path):
        return list(self._nodes.values())

    def get(self, path):
        return self._nodes[path.rpartition("/")[2]]

    def patch(self, *arguments, **query):
        pass


def megabytes_written(size):
    from clusters.changes import worker
    from clusters.models import Change, Cluster
    from clusters.recording.recorder import record
    from tests.pools.driving import pool_draft, queue

    cluster = Cluster.objects.create(name=f"of-{size}", source=Cluster.Source.KUBECONFIG, allow_changes=True)
    nodes = build.nodes(size, "aks-general-31415926-vmss")
    record(
        cluster,
        build.observe(nodes, [build.daemonset(f"agent-{n}") for n in range(10)], at=datetime.now(UTC)),
    )
    change = queue(pool_draft(cluster, "aks-general-31415926-vmss", set_labels=["team=data"]))
    before = psutil.Process().io_counters().write_chars
    with patch.object(worker, "open_api", lambda _: nullcontext(Nodes(nodes))):
        worker.advance(change.pk)
    assert len(Change.objects.get(pk=change.pk).changed_nodes) == size
    return (psutil.Process().io_counters().write_chars - before) / 1e6


def main(options):
    use_data_folder(emptied(options.folder / "changes"))
    print()
    for size in (options.nodes // 10, options.nodes):
        print(f"A label on {size:,} nodes: {megabytes_written(size):,.1f} MB written", flush=True)
