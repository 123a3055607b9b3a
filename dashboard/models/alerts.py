import uuid
from typing import Self

from django.core.validators import MaxValueValidator
from django.db import models
from django.utils import timezone

from clusters.analysis.vocabulary import Severity
from clusters.models import Cluster, Finding
from clusters.models.leases import Leased
from clusters.models.managed import RefersToSecret
from clusters.models.visibility import VisibleQuerySet
from dashboard.models.audience import Audience

MINUTES_IN_A_WEEK = 7 * 24 * 60
PAGERDUTY = "Pager Duty"


class Channel(Audience, Leased, RefersToSecret):
    """Where alerts go, and which findings go there."""

    class Kind(models.TextChoices):
        EMAIL = "email"
        APPRISE = "apprise", "Slack, Teams, PagerDuty or webhook"

    kind = models.CharField("send to", max_length=10, choices=Kind, default=Kind.EMAIL)
    sealed_url = models.TextField(blank=True, editable=False)
    # Apprise's name for what the URL points at: all of it that is ever shown again.
    service = models.CharField(max_length=100, blank=True, editable=False)
    min_severity = models.CharField(
        "severity",
        max_length=10,
        choices=[
            ("critical", "Critical only"),
            ("warning", "Warning and critical"),
            ("info", "Any severity"),
        ],
        default=Severity.WARNING.value,
    )
    # Empty is every code.
    codes = models.JSONField(default=list, blank=True)
    hold_minutes = models.PositiveIntegerField(
        "hold time (minutes)",
        default=5,
        validators=[MaxValueValidator(MINUTES_IN_A_WEEK)],
        help_text="How long the same node must stay bad before anything is sent.",
    )
    recovery_minutes = models.PositiveIntegerField(
        "recovery time (minutes)",
        default=2,
        validators=[MaxValueValidator(MINUTES_IN_A_WEEK)],
        help_text="How long a finding must stay away before it is called resolved.",
    )
    # The latest unbroken run of ticks.
    watched_since = models.DateTimeField(null=True, editable=False)
    watched_until = models.DateTimeField(null=True, editable=False)
    # While Everynode is behind with its clusters' polls. See `dashboard.reports.alerts.behind`.
    lag = models.JSONField(null=True, editable=False)

    @property
    def tracks_incidents(self) -> bool:
        return self.service == PAGERDUTY


class NotificationQuerySet(VisibleQuerySet["Notification"]):
    def within(self, cluster_ids: list[int]) -> Self:
        """A channel's clusters change, so each message is also judged by those that it told of."""
        allowed = set(cluster_ids)
        sent = Notification.objects.filter(channel__in=Channel.objects.within(cluster_ids))
        known = sent.filter(models.Q(cluster_ids__isnull=False) | models.Q(kind=Notification.Kind.TEST))
        hidden = [
            pk for pk, told in known.values_list("pk", "cluster_ids") if not allowed.issuperset(told or ())
        ]
        return self.filter(pk__in=known.values("pk")).exclude(pk__in=hidden)


class Notification(models.Model):
    """One message to one channel, about one or more findings."""

    class Kind(models.TextChoices):
        FIRING = "firing"
        RESOLVED = "resolved"
        TEST = "test"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="notifications")
    kind = models.CharField(max_length=10, choices=Kind)
    severity = models.CharField(max_length=10)
    title = models.TextField()
    # The worst of its findings, each the builtin form of a messages.Item, and how many others there were.
    items = models.JSONField(default=list)
    omitted = models.PositiveIntegerField(default=0)
    # Every cluster that it tells of. Empty in messages older than grants.
    cluster_ids = models.JSONField(null=True)
    # For services that track incidents: the one that this opens, and those that it closes.
    incident = models.UUIDField(default=uuid.uuid4)
    closes = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    objects = NotificationQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.title

    @property
    def is_paused(self) -> bool:
        """A test goes out even on a paused channel."""
        return not self.channel.enabled and self.kind != self.Kind.TEST


class Alert(models.Model):
    """A problem that a channel was told of, and not yet told is over. It outlasts a flapping finding."""

    notification = models.ForeignKey(Notification, models.CASCADE, related_name="alerts")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    # Its latest spell. The code and subject below are as the channel was told them.
    finding = models.ForeignKey(Finding, models.SET_NULL, null=True, related_name="+")
    code = models.CharField(max_length=40)
    subject_kind = models.CharField(max_length=20)
    subject = models.TextField()
    severity = models.CharField(max_length=10)
