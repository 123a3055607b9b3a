"""Whether Everynode itself is working, and how it is set up."""

from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.utils import timezone

import dashboard
from clusters import liveness
from clusters.models import Heartbeat
from dashboard.processes.heartbeat import BEAT, SILENT_AFTER, TICKS, WORKER_PREFIX

_POLLING_TROUBLE = {
    "stopped": "Polls are due but are not being taken. Check that “everynode worker polls” is running.",
    "behind": "Everynode is behind: its poll workers cannot keep up. Give them more cores, "
    "raise EVERYNODE_POLL_THREADS if many clusters answer slowly, or raise EVERYNODE_POLL_SECONDS.",
}


class Process(NamedTuple):
    name: str
    job: str
    seen_at: datetime | None

    @property
    def is_alive(self) -> bool:
        return self.seen_at is not None and timezone.now() - self.seen_at < SILENT_AFTER


def processes() -> list[Process]:
    """Beat, its ticks, and then the workers."""
    seen = dict(Heartbeat.objects.order_by("name").values_list("name", "seen_at"))
    beat = Process("Beat", "Sends the ticks that start all background work", seen.get(BEAT))
    ticks = Process("Ticks", "Pass through the broker to a tasks worker", seen.get(TICKS))
    workers = [
        Process(name.removeprefix(WORKER_PREFIX), "Worker", at)
        for name, at in seen.items()
        if name.startswith(WORKER_PREFIX)
    ]
    return [beat, ticks, *(workers or [Process("Workers", "Poll, apply changes and send", None)])]


def trouble(beat: Process, ticks: Process) -> str:
    """The first broken link in the chain from beat to a poll, and the command that mends it."""
    if not beat.is_alive:
        return (
            "Beat is not running, so nothing is polled or sent. Run “everynode serve”, or “everynode beat”."
        )
    if not ticks.is_alive:
        return "Beat's ticks reach no worker. Check the broker, and that “everynode worker tasks” is running."
    return _POLLING_TROUBLE.get(liveness.condition(), "")


def facts() -> dict[str, str]:
    return {
        "Version": dashboard.__version__,
        "Database": connection.display_name,
        "Broker": "Redis" if settings.REDIS_URL else "Files in the data folder",
        "Mail server": f"{settings.EMAIL_HOST}:{settings.EMAIL_PORT}"
        if settings.EMAIL_HOST
        else "None is set",
        "Links in messages": settings.BASE_URL,
        "Poll interval": f"{settings.POLL_SECONDS:,} s",
        "History kept": f"{settings.RETENTION_DAYS:,} days",
    }
