"""Writes logs for the demo's runtime-security pods, whose nodes were stand-ins and so logged nothing.

Run it with `python -m tests.controlplane.write_demo_logs` after recording the demo again.
"""

import json
import tarfile
from pathlib import Path

RECORDINGS = Path(__file__).parents[2] / "clusters/recordings"
START = (
    'level=info msg="starting the sensor" node={node}',
    'level=error msg="cannot reach the update service" error="dial tcp 203.0.113.7:443: i/o timeout"',
    'level=info msg="loaded 214 rules"',
)
WORKING = ('level=info msg="attached 61 probes"',)
FAILING = (
    'level=error msg="cannot load probes" error="failed to find valid kernel BTF"',
    'level=info msg="shutting down"',
)


def printed_logs(cluster):
    """As `kubectl cluster-info dump` prints them."""
    for pod in cluster["items"]:
        if pod["kind"] == "Pod" and pod["metadata"]["name"].startswith("runtime-security-"):
            whose = f"logs for container agent of pod agents/{pod['metadata']['name']}"
            ending = WORKING if pod["status"]["containerStatuses"][0]["ready"] else FAILING
            yield f"==== START {whose} ====\n"
            yield from (line.format(node=pod["spec"]["nodeName"]) + "\n" for line in (*START, *ending))
            yield f"==== END {whose} ====\n"


def main():
    with tarfile.open(RECORDINGS / "staging.tar.xz") as archive:
        last = max(name for name in archive.getnames() if name.endswith("cluster.json"))
        clusters = {"staging": json.load(archive.extractfile(last))}
    clusters["incidents"] = json.loads((RECORDINGS / "incidents/cluster.json").read_text())
    for name, cluster in clusters.items():
        (RECORDINGS / f"{name}-logs.txt").write_text("".join(printed_logs(cluster)))


if __name__ == "__main__":
    main()
