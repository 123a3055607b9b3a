"""Saves a small data folder made by this version, which every later version must open whole.

Run it once for each release: `python -m tests.upgrade.save_release`. Never replace a released one.
"""

import sqlite3
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.controlplane.kubelets import Kubelets
from tests.controlplane.plane import ControlPlane
from tests.processes.server import Server
from tests.processes.usage import use
from tests.reports.receivers import Webhook

RELEASES = Path(__file__).parent / "releases"
TOKEN_FILE = "api-token.txt"


def main():
    with tempfile.TemporaryDirectory() as scratch, ControlPlane() as plane, Webhook().running() as webhook:
        backup = Path(scratch) / "backup"
        with closing(Server(scratch)) as server:
            token = use(server, Kubelets(plane), webhook)
        server.run("backup", backup)
        (backup / TOKEN_FILE).write_text(token)
        with closing(sqlite3.connect(backup / "everynode.sqlite3")) as database:
            # These name this machine.
            database.executescript("delete from clusters_heartbeat; vacuum")
        RELEASES.mkdir(exist_ok=True)
        with tarfile.open(RELEASES / f"{version('everynode')}.tar.xz", "x:xz") as archive:
            for path in sorted(backup.iterdir()):
                archive.add(path, path.name)


if __name__ == "__main__":
    main()
