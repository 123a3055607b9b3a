"""Real PostgreSQL and Redis servers on loopback. As a script, runs a command with both in its environment."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg
import redis

from tests.templates import migrated_database
from tests.tools import eventually, free_port, program, unavailable

NOT_ROOT = "nobody" if os.geteuid() == 0 else None


class Service:
    stop_signal = signal.SIGTERM
    user = None

    def __init__(self):
        self.port = free_port()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="everynode-service-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, cwd=self.folder, user=self.user
            )
        eventually(lambda: self.answers() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)


class Postgres(Service):
    # A fast shutdown, which drops its clients.
    stop_signal = signal.SIGINT
    # PostgreSQL refuses to run as root.
    user = NOT_ROOT

    def prepare(self):
        initdb = [program("initdb"), "--no-sync", "--auth=trust", "-U", "everynode", "-E", "UTF8", "data"]
        try:
            subprocess.run(initdb, check=True, capture_output=True, cwd=self.folder, user=self.user)
        except PermissionError:
            unavailable("The user nobody cannot run PostgreSQL: set EVERYNODE_TOOLS_DIR to a public folder")

    def command(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "fsync=off"]
        return [program("postgres"), "-D", "data", *options]

    def url(self, database="postgres"):
        return f"postgresql://everynode@127.0.0.1:{self.port}/{database}"

    def answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self, copy_of=None):
        """The URL of an empty database, or of a copy of the one at that URL."""
        template = copy_of.rpartition("/")[2] if copy_of else "template1"
        name = f"everynode_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)


class Redis(Service):
    """Saves nothing, so it restarts empty."""

    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False


if __name__ == "__main__":
    with Postgres() as database, Redis() as broker:
        urls = {"DATABASE_URL": database.new_database(), "REDIS_URL": broker.url}
        template = {"TEST_DATABASE_TEMPLATE": migrated_database(database).rpartition("/")[2]}
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | urls | template))
