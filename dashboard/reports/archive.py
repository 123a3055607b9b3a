"""Turns each run of a schedule into exactly one archived report, and queues its deliveries."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from clusters.models.leases import unleased
from dashboard.models import Delivery, Report, Schedule
from dashboard.reports import formats, mail, rendering
from dashboard.reports.contents import gather
from dashboard.reports.links import link

logger = logging.getLogger(__name__)

REBUILD_WAIT = timedelta(minutes=5)
_ASKED_TWICE_WITHIN = timedelta(seconds=10)


def start_due_reports(now: datetime) -> None:
    for schedule in Schedule.objects.filter(enabled=True, next_run_at__lte=now):
        start_run(schedule, now)


@transaction.atomic
def start_run(schedule: Schedule, now: datetime) -> None:
    """Whoever moves `next_run_at` makes the report. It moves past now, so downtime gives one catch-up."""
    unmoved = Schedule.objects.filter(pk=schedule.pk, next_run_at=schedule.next_run_at)
    if unmoved.update(next_run_at=schedule.runs_after(now, 1)[0], reported_until=now):
        _start(schedule, now, due_at=schedule.next_run_at)


@transaction.atomic
def send_now(schedule: Schedule, requested_by: str) -> Report:
    """An extra report. The next scheduled one still covers its whole period."""
    now = timezone.now()
    asked = Report.objects.filter(schedule=schedule, due_at=None, requested_by=requested_by)
    just_now = asked.filter(period_end__gt=now - _ASKED_TWICE_WITHIN).exclude(build_at=None).first()
    return just_now or _start(schedule, now, requested_by=requested_by)


def _start(
    schedule: Schedule, now: datetime, due_at: datetime | None = None, requested_by: str = ""
) -> Report:
    clusters = list(schedule.chosen_clusters().values_list("pk", flat=True))
    report = Report.objects.create(
        schedule=schedule,
        name=schedule.name,
        time_zone=schedule.time_zone,
        addresses=schedule.addresses,
        due_at=due_at,
        requested_by=requested_by,
        period_start=schedule.period_start(now),
        period_end=now,
        build_at=now,
        cluster_count=len(clusters),
    )
    report.clusters.set(clusters)
    return report


def unbuilt_reports(now: datetime) -> QuerySet[Report]:
    return Report.objects.filter(unleased(), build_at__lte=now)


def build(pk: int) -> None:
    with Report.claim(pk, Q(build_at__lte=timezone.now())) as report:
        if report is None:
            return
        try:
            _fill(report)
        except Exception as error:
            # Without a wait, this report would crash a worker at every tick.
            logger.exception("Report %s could not be built", pk)
            Report.objects.filter(pk=pk).update(
                build_at=timezone.now() + REBUILD_WAIT,
                error=f"Unexpected {type(error).__name__}. See the worker's log.",
            )
    expired = timezone.now() - timedelta(days=settings.RETENTION_DAYS)
    Report.objects.filter(period_end__lt=expired).only("pk").delete()


def _fill(report: Report) -> None:
    url = link("report", report.pk)
    with timezone.override(report.time_zone):
        contents = gather(report.clusters.all(), report.period_start, report.period_end, report.name)
        built = {
            "headline": contents.headline,
            "severity": contents.severity,
            "html": formats.as_html(contents.abridged(), url),
            "text": formats.as_text(contents.abridged(), url),
            "csv": formats.as_csv(contents),
        }
    with transaction.atomic():
        if (
            Report.objects.filter(pk=report.pk)
            .exclude(build_at=None)
            .update(build_at=None, error="", **built)
        ):
            Delivery.objects.bulk_create(Delivery(report=report, address=to) for to in report.addresses)


def email_of(report: Report) -> EmailMultiAlternatives:
    subject = f"{report.name}: {report.headline}"
    key = f"report-{report.pk}-{report.period_end.timestamp():.0f}"
    message = mail.compose(key, subject, report.text, rendering.html_document(subject, report.html))
    message.attach(f"{report.file_stem}.csv", report.csv, "text/csv")
    return message
