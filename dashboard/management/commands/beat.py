import os
from typing import Any

from clusters.management.base import EverynodeCommand
from dashboard.celery import app
from dashboard.processes.database import require_migrated
from dashboard.processes.heartbeat import BEAT, beating


class Command(EverynodeCommand):
    help = "Runs only Celery beat, which sends the ticks that start all background work."

    def handle(self, *args: Any, **options: Any) -> None:
        require_migrated()
        os.environ["CELERY_SKIP_CHECKS"] = "1"
        with beating(BEAT):
            # Due times are in the database, so the scheduler needs no file of its own.
            app.Beat(scheduler="celery.beat:Scheduler", quiet=True).run()
