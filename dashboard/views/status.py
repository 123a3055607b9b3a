from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

import dashboard
from clusters import liveness
from clusters.models import Cluster, Heartbeat
from dashboard.models import Report
from dashboard.processes.heartbeat import BEAT, SILENT_AFTER, TICKS, WORKER_PREFIX
from dashboard.reports.delivery import unsent_counts
from dashboard.roles import Role, requires

_CLUSTERS_SHOWN = 20


class Process(NamedTuple):
    name: str
    job: str
    seen_at: datetime | None

    @property
    def is_alive(self) -> bool:
        return self.seen_at is not None and timezone.now() - self.seen_at < SILENT_AFTER


@requires(Role.VIEWER)
def status(request: HttpRequest) -> HttpResponse:
    seen = dict(Heartbeat.objects.order_by("name").values_list("name", "seen_at"))
    beat = Process("Beat", "Sends the ticks that start all background work", seen.get(BEAT))
    ticks = Process("Ticks", "Pass through the broker to a tasks worker", seen.get(TICKS))
    workers = [
        Process(name.removeprefix(WORKER_PREFIX), "Worker", at)
        for name, at in seen.items()
        if name.startswith(WORKER_PREFIX)
    ]
    unreachable = [cluster for cluster in Cluster.objects.all() if cluster.is_unreachable]
    context = {
        "processes": [beat, ticks, *(workers or [Process("Workers", "Poll, apply changes and send", None)])],
        "trouble": _trouble(beat, ticks),
        "overdue_polls": liveness.backlog(),
        "unbuilt_reports": Report.objects.exclude(build_at=None).count(),
        "deliveries": unsent_counts(),
        "unreachable": unreachable[:_CLUSTERS_SHOWN],
        "more_unreachable": len(unreachable[_CLUSTERS_SHOWN:]),
        "facts": _facts(),
    }
    return render(request, "status.html", context)


def _trouble(beat: Process, ticks: Process) -> str:
    """The first broken link in the chain from beat to a poll, and the command that mends it."""
    if not beat.is_alive:
        return (
            "Beat is not running, so nothing is polled or sent. Run “everynode serve”, or “everynode beat”."
        )
    if not ticks.is_alive:
        return "Beat's ticks reach no worker. Check the broker, and that “everynode worker tasks” is running."
    if liveness.polling_stopped():
        return "Polls are due but are not being taken. Check that “everynode worker polls” is running."
    return ""


def _facts() -> dict[str, str]:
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
