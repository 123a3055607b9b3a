import calendar
from datetime import datetime, time
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.urls import reverse
from django.utils import timezone

from clusters.errors import InputError
from clusters.models import Cluster
from clusters.models.leases import Leased
from clusters.models.visibility import VisibleQuerySet
from dashboard.models.audience import Audience
from dashboard.reports import timetable
from dashboard.viewer import known_zones

_TIMING = ("expression", "time_zone", "enabled")


def validate_zone(name: str) -> None:
    if name not in known_zones():
        raise ValidationError(f"“{name}” is not a time zone. Use a name such as Europe/Berlin.")


def validate_cron(expression: str) -> None:
    try:
        timetable.check_cron(expression, timezone.now())
    except InputError as error:
        raise ValidationError(str(error)) from None


class Schedule(Audience):
    class Frequency(models.TextChoices):
        DAILY = "daily"
        WEEKLY = "weekly"
        CRON = "cron", "Cron expression"

    frequency = models.CharField(max_length=10, choices=Frequency, default=Frequency.DAILY)
    weekday = models.PositiveSmallIntegerField(choices=list(enumerate(calendar.day_name, 1)), default=1)
    time_of_day = models.TimeField(default=time(8))
    cron = models.CharField(
        "cron expression",
        max_length=100,
        blank=True,
        validators=[validate_cron],
        help_text="For example, 0 8 * * 1-5 is 08:00 on weekdays.",
    )
    time_zone = models.CharField(max_length=64, default="UTC", validators=[validate_zone])
    next_run_at = models.DateTimeField(null=True, editable=False)
    # Where the last scheduled period ended, and so where the next begins.
    reported_until = models.DateTimeField(null=True, editable=False)

    def save(self, *args: Any, **kwargs: Any) -> None:
        """An edit keeps the stored place in the timetable, which a worker may have just moved."""
        with transaction.atomic():
            stored = Schedule.objects.select_for_update().filter(pk=self.pk).first()
            if stored:
                self.reported_until = stored.reported_until
            if stored and all(getattr(stored, name) == getattr(self, name) for name in _TIMING):
                self.next_run_at = stored.next_run_at
            else:
                self.next_run_at = self.runs_after(timezone.now(), 1)[0]
            super().save(*args, **kwargs)

    @property
    def expression(self) -> str:
        if self.frequency == self.Frequency.CRON:
            return self.cron
        days = self.weekday if self.frequency == self.Frequency.WEEKLY else "*"
        return f"{self.time_of_day.minute} {self.time_of_day.hour} * * {days}"

    @property
    def timing(self) -> str:
        return timetable.explain(self.expression)

    @property
    def upcoming_runs(self) -> list[datetime]:
        return self.runs_after(timezone.now(), 3) if self.enabled else []

    def runs_after(self, moment: datetime, count: int) -> list[datetime]:
        return timetable.next_runs(self.expression, self.time_zone, moment, count)

    def period_start(self, now: datetime) -> datetime:
        """The first report looks back as far as its runs are apart."""
        first, second = self.runs_after(now, 2)
        return self.reported_until or now - (second - first)


class ReportQuerySet(VisibleQuerySet["Report"]):
    def within(self, cluster_ids: list[int]) -> Self:
        """A report is one text, so it is shown only to those who may see every cluster that it tells of."""
        about = Report.objects.filter(clusters__in=cluster_ids).annotate(seen=models.Count("clusters"))
        return self.filter(pk__in=about.filter(seen=models.F("cluster_count")).values("pk"))


class Report(Leased):
    """One archived report. The row is made when it falls due, and a worker then builds it."""

    schedule = models.ForeignKey(Schedule, models.SET_NULL, null=True, related_name="reports")
    # Copied, so that the report stands if its schedule is edited or deleted.
    name = models.CharField(max_length=100)
    time_zone = models.CharField(max_length=64)
    addresses = models.JSONField(default=list)
    clusters = models.ManyToManyField(Cluster, related_name="+")
    # Unlike `clusters`, this still counts those that were removed. Empty in reports older than grants.
    cluster_count = models.PositiveIntegerField(null=True)
    # Empty for "Send now".
    due_at = models.DateTimeField(null=True)
    requested_by = models.CharField(max_length=254, blank=True)
    period_start = models.DateTimeField()
    period_end = models.DateTimeField(db_index=True)

    # Empty once it is built.
    build_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    error = models.TextField(blank=True)
    headline = models.TextField(blank=True)
    # Of the worst finding that needs action, if there is one.
    severity = models.CharField(max_length=10, blank=True)
    html = models.TextField(blank=True)
    text = models.TextField(blank=True)
    csv = models.TextField(blank=True)

    CONTENTS = ("html", "text", "csv")

    objects = ReportQuerySet.as_manager()

    class Meta:
        ordering = ["-period_end", "-id"]
        constraints = [models.UniqueConstraint(fields=["schedule", "due_at"], name="one_report_per_run")]

    def __str__(self) -> str:
        return f"{self.name}, {self.period_end:%Y-%m-%d %H:%M} UTC"

    def get_absolute_url(self) -> str:
        return reverse("report", args=[self.pk])

    @property
    def is_built(self) -> bool:
        return self.build_at is None

    @property
    def file_stem(self) -> str:
        return f"everynode-report-{self.period_end:%Y%m%d-%H%M}"
