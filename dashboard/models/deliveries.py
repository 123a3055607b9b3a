from typing import Self

from django.db import models
from django.utils import timezone

from clusters.models.leases import Leased
from clusters.models.visibility import VisibleQuerySet
from dashboard.models.alerts import Notification
from dashboard.models.reports import Report


class DeliveryQuerySet(VisibleQuerySet["Delivery"]):
    def within(self, cluster_ids: list[int]) -> Self:
        of_reports = models.Q(report__in=Report.objects.within(cluster_ids))
        return self.filter(of_reports | models.Q(notification__in=Notification.objects.within(cluster_ids)))


class Delivery(Leased):
    """One report or notification on its way to one recipient, so that each fails and retries alone."""

    class Status(models.TextChoices):
        PENDING = "pending"
        SENT = "sent"
        FAILED = "failed"
        # Not sent on purpose. `error` says why.
        DROPPED = "dropped"

    report = models.ForeignKey(Report, models.CASCADE, null=True, related_name="deliveries")
    notification = models.ForeignKey(Notification, models.CASCADE, null=True, related_name="deliveries")
    # Empty when it goes to the channel's URL.
    address = models.CharField(max_length=320, blank=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    queued_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    attempted_at = models.DateTimeField(null=True)
    next_attempt_at = models.DateTimeField(default=timezone.now)
    error = models.TextField(blank=True)

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "deliveries"
        ordering = ["id"]
        indexes = [models.Index(fields=["status", "next_attempt_at"])]

    def __str__(self) -> str:
        return f"Delivery {self.pk}"
