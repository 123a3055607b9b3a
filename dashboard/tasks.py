"""The database holds what is due, so a lost or doubled task changes nothing."""

from celery import shared_task
from django.utils import timezone

from clusters.models import Heartbeat
from clusters.recording.findings import open_unreachable_findings
from dashboard.models import Channel
from dashboard.processes.heartbeat import TICKS
from dashboard.reports import archive, delivery
from dashboard.reports.alerts import routing

# A later tick sends the task again, so one that has waited this long can be dropped.
_EXPIRY_SECONDS = 60


@shared_task
def tick() -> None:
    now = timezone.now()
    Heartbeat.objects.update_or_create(name=TICKS, defaults={"seen_at": now})
    archive.start_due_reports(now)
    for pk in archive.unbuilt_reports(now).values_list("pk", flat=True):
        build_report.apply_async((pk,), expires=_EXPIRY_SECONDS)
    open_unreachable_findings()
    try:
        for pk in Channel.objects.filter(enabled=True).values_list("pk", flat=True):
            routing.evaluate(pk)
    finally:
        _send_due()


@shared_task
def build_report(pk: int) -> None:
    archive.build(pk)
    _send_due()


@shared_task
def deliver(pk: int) -> None:
    delivery.attempt(pk)


def _send_due() -> None:
    for pk in delivery.due_deliveries(timezone.now()).values_list("pk", flat=True):
        deliver.apply_async((pk,), expires=_EXPIRY_SECONDS)
