import tarfile
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

from clusters.connecting import describe_import, import_dump
from clusters.demo_fleet import load_demo_fleet
from clusters.management.base import EverynodeCommand
from clusters.models import Cluster

RECORDINGS = Path(__file__).parents[2] / "recordings"
SINGLE_MOMENTS = ("incidents", "dead-node")
# An archive with one folder for each moment, named after its time.
WITH_HISTORY = "staging"


class Command(EverynodeCommand):
    help = "Loads the clusters that `make demo` shows. Names that are in use are left alone."

    def handle(self, *args: Any, **options: Any) -> None:
        taken = set(Cluster.objects.values_list("name", flat=True))
        for name in SINGLE_MOMENTS:
            if name not in taken:
                self._label(import_dump(name, [RECORDINGS / name, *_logs(name)]))
        if WITH_HISTORY not in taken:
            self._label(_import_history(WITH_HISTORY))
        if made := load_demo_fleet():
            self.stdout.write(f"{len(made)} made-up clusters are in the middle of a bad rollout of sensor.")

    def _label(self, cluster: Cluster) -> None:
        Cluster.objects.filter(pk=cluster.pk).update(is_recording=True)
        self.stdout.write(describe_import(cluster))


def _logs(name: str) -> list[Path]:
    return list(RECORDINGS.glob(f"{name}-logs.txt"))


def _import_history(name: str) -> Cluster:
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(RECORDINGS / f"{name}.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
        for folder in sorted(Path(scratch).iterdir()):
            cluster = import_dump(name, [folder, *_logs(name)], as_of=datetime.fromisoformat(folder.name))
    return cluster
