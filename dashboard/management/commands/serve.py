import os
import socket
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection

from clusters.management.base import EverynodeCommand
from clusters.models import Cluster
from dashboard import environment
from dashboard.accounts.first_admin import admin_exists, setup_path
from dashboard.celery import POLLS_QUEUE, TASKS_QUEUE
from dashboard.processes.supervisor import CrashLoopError, supervise
from dashboard.processes.web import Address, add_bind_argument

# A Python process uses one core, and each worker costs memory, so workers are added as the fleet grows.
CLUSTERS_PER_WORKER = 200


class Command(EverynodeCommand):
    help = "Migrates, then runs the web server, the workers and beat until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_bind_argument(parser)

    def handle(self, *args: Any, bind: Address, **options: Any) -> None:
        bind.require_free()
        self.stderr.write(f"Starting, with the data folder {settings.DATA_DIR}", style_func=str)
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        site = environment.site_url("EVERYNODE_BASE_URL", f"http://{bind.local}")
        os.environ["EVERYNODE_BASE_URL"] = site
        greeting = f"Everynode is running at {site}/ (Ctrl-C stops it)"
        if not admin_exists():
            greeting += f"\nCreate the first admin with this one-time link:\n\n    {site}{setup_path()}\n"
        connection.close()
        web = ["web", "--bind", str(bind), *(["--dual-stack"] if options.get("dual_stack") else [])]
        commands = [web, ["worker", POLLS_QUEUE], ["worker", TASKS_QUEUE], ["beat"]]
        try:
            supervise(commands, bind.is_listening, lambda: print(greeting, flush=True), further_workers)
        except CrashLoopError as error:
            raise CommandError(str(error)) from None


def further_workers() -> list[list[str]]:
    """The commands of the poll workers beyond the first."""
    try:
        clusters = Cluster.objects.polled().count()
    except DatabaseError:
        return []
    finally:
        connection.close()
    wanted = min(settings.POLL_WORKERS, 1 + clusters // CLUSTERS_PER_WORKER)
    names = (f"{POLLS_QUEUE}-{number}@{socket.gethostname()}" for number in range(2, wanted + 1))
    return [["worker", POLLS_QUEUE, "--name", name] for name in names]
