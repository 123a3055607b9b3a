import hashlib
import os
import socket
import sys
import warnings
from argparse import ArgumentParser
from typing import Any

from celery.exceptions import SecurityWarning
from django.conf import settings
from django.db import connection

from clusters import polling
from clusters.management.base import EverynodeCommand
from dashboard.celery import POLLS_QUEUE, TASKS_QUEUE, app
from dashboard.processes.database import require_migrated
from dashboard.processes.heartbeat import WORKER_PREFIX, beating
from dashboard.processes.turns import take_turns_to_write

TASK_THREADS = 16
POLL_CONNECTIONS = 8
_TASKS_PER_CONNECTION = 1000
_CACHE_KIB = 500
# A thread releases the GIL for each row that it writes, and by default waits 5 ms to get it back.
SWITCH_SECONDS = 0.001


class Command(EverynodeCommand):
    help = "Runs only a Celery worker: for polls, or for all other tasks."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("queue", choices=[POLLS_QUEUE, TASKS_QUEUE])
        parser.add_argument("--name", help="Its name on the status page. Default: QUEUE@HOST.")

    def handle(self, *args: Any, queue: str, name: str | None, **options: Any) -> None:
        require_migrated()
        if queue == POLLS_QUEUE:
            _tune_for_polls()
        # Django's checks would load every page into the worker.
        os.environ["CELERY_SKIP_CHECKS"] = "1"
        # Celery's warning about root is for workers that unpickle messages. These accept only JSON.
        warnings.simplefilter("ignore", SecurityWarning)
        sys.setswitchinterval(SWITCH_SECONDS)
        take_turns_to_write()
        name = name or f"{queue}@{socket.gethostname()}"
        polling.contacts.are_kept = queue == POLLS_QUEUE
        own_queue = _own_queue(name) if queue == POLLS_QUEUE else ""
        worker = app.Worker(
            hostname=name,
            queues=[queue, own_queue] if own_queue else [queue],
            # Threads, because nearly all of a task's time goes on waiting for another server.
            pool_cls="threads",
            concurrency=settings.POLL_THREADS if queue == POLLS_QUEUE else TASK_THREADS,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        with beating(WORKER_PREFIX + name, own_queue):
            worker.start()
        raise SystemExit(worker.exitcode)


def _tune_for_polls() -> None:
    options = connection.settings_dict["OPTIONS"]
    if connection.vendor == "postgresql":
        # A connection for each thread would soon pass PostgreSQL's default limit of 100.
        options["pool"] = {"min_size": 1, "max_size": POLL_CONNECTIONS, "timeout": 60, "reconnect_timeout": 5}
    else:
        # A new connection parses the whole schema, so each thread keeps its own, with a small cache.
        app.conf["CELERY_DB_REUSE_MAX"] = _TASKS_PER_CONNECTION
        options["init_command"] += f"; PRAGMA cache_size=-{_CACHE_KIB}"


def _own_queue(name: str) -> str:
    """For the clusters that this worker remembers. The file broker makes a folder of the name."""
    return f"{POLLS_QUEUE}-{hashlib.blake2b(name.encode(), digest_size=6).hexdigest()}"
