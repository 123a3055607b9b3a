"""Folders that are slow to make. Each is kept between runs, until a file that it was made from changes."""

import fcntl
import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.processes.server import ROOT, Server
from tests.tools import program

CACHE = ROOT / ".tests_cache"


def kept(name, sources, make):
    """The folder that `make(folder)` fills. Workers that ask together wait for the first."""
    digest = hashlib.sha256()
    for source in sorted(sources):
        digest.update(source.read_bytes())
    folder = CACHE / f"{name}-{digest.hexdigest()[:16]}"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            for outdated in CACHE.glob(f"{name}-*"):
                shutil.rmtree(outdated)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                made = Path(scratch) / "made"
                make(made)
                made.rename(folder)
    return folder


def schema_sources():
    """The files that decide what `migrate` makes. Django's own migrations come with its version."""
    migrations = [
        path for app in ("clusters", "dashboard") for path in ROOT.glob(f"{app}/**/migrations/*.py")
    ]
    return [*migrations, ROOT / "requirements.txt"]


def migrated_folder():
    def migrate(folder):
        Server(folder.parent, EVERYNODE_DATA_DIR=str(folder)).run("migrate")

    return kept("migrated", schema_sources(), migrate)


def migrated_database(postgres):
    """The URL of a new database on that server, as `migrate` leaves it."""

    def migrate(folder):
        folder.mkdir()
        url = postgres.new_database()
        Server(folder.parent, DATABASE_URL=url).run("migrate")
        subprocess.run([program("pg_dump"), "--format=custom", "--file", folder / "dump", url], check=True)

    dump = kept("postgres", schema_sources(), migrate) / "dump"
    url = postgres.new_database()
    subprocess.run([program("pg_restore"), "--dbname", url, dump], check=True)
    return url
