from datetime import datetime
from typing import Self

from django.db import models, transaction
from django.db.models.lookups import In
from django.utils import timezone

from clusters.analysis.vocabulary import HEALTH_CODES, Code, Severity, same_problem
from clusters.models.cluster import Cluster
from clusters.models.current import DaemonSet
from clusters.models.ordering import rank
from clusters.models.requirements import Requirement
from clusters.models.visibility import VisibleQuerySet


class FindingQuerySet(VisibleQuerySet["Finding"]):
    def open(self) -> Self:
        return self.filter(resolved_at=None)

    def silenced(self) -> Self:
        return self.filter(self._has_silence())

    def unsilenced(self) -> Self:
        return self.filter(~self._has_silence())

    def worst_first(self) -> Self:
        """By severity, then by the nodes hit. A critical one that can name no nodes may hit them all."""
        unbounded_first = models.Case(
            models.When(severity=Severity.CRITICAL, node_count=0, then=0), default=1
        )
        return self.order_by(
            rank("severity", Severity), unbounded_first, "-node_count", rank("code", Code), "subject", "id"
        )

    def unmet_requirements(self) -> Self:
        """Those that say that a required agent is not running, whatever their code."""
        return self.filter(models.Q(code=Code.REQUIRED_AGENT_MISSING) | ~models.Q(requirements=[]))

    def with_silence(self) -> Self:
        """Adds `is_silenced`."""
        return self.annotate(is_silenced=self._has_silence())

    @staticmethod
    def _has_silence() -> models.Exists:
        code = models.ExpressionWrapper(models.OuterRef("code"), models.CharField())
        health_codes = sorted(map(str, HEALTH_CODES))
        same_code = models.Q(code=code) | models.Q(In(code, health_codes), code__in=health_codes)
        same = {name: models.OuterRef(name) for name in ("cluster", "subject")}
        return models.Exists(Silence.objects.filter(same_code, expires_at__gt=timezone.now(), **same))


class Finding(models.Model):
    """One spell of one problem. If the problem comes back, that is a new row."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="findings", db_index=False)
    daemonset = models.ForeignKey(DaemonSet, models.SET_NULL, null=True, related_name="findings")
    # Set if its subject is a requirement or a waiver of one.
    requirement = models.ForeignKey(Requirement, models.SET_NULL, null=True, related_name="findings")
    code = models.CharField(max_length=40)
    severity = models.CharField(max_length=10)
    subject_kind = models.CharField(max_length=20)
    subject = models.TextField()
    message = models.TextField()
    fix = models.TextField()
    nodes = models.JSONField(default=list)
    node_count = models.PositiveIntegerField(default=0)
    # When each of `nodes` joined the finding, in Unix seconds.
    node_times = models.JSONField(default=list)
    # By name, each an `analysis.persistence.Absence`: the nodes that have left it lately.
    absences = models.JSONField(default=dict)
    # The names of the requirements that are unmet for this cause.
    requirements = models.JSONField(default=list)
    opened_at = models.DateTimeField()
    # Since when its longest-affected node has been affected. Nodes that fail in turn keep this recent.
    persisting_since = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True)
    # While it is open: when it was last seen, if later data shows neither the problem nor its end.
    unconfirmed_since = models.DateTimeField(null=True)
    # Once it has resolved: an `analysis.endings.Outcome`.
    outcome = models.CharField(max_length=20, blank=True, default="")
    # Why it is unconfirmed, or how it ended.
    note = models.TextField(blank=True, default="")
    # The finding that the same trouble went on as.
    successor = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    acknowledged_by = models.CharField(max_length=254, blank=True)
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_until = models.DateTimeField(null=True)
    acknowledged_reason = models.TextField(blank=True)

    objects = FindingQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["cluster", "resolved_at"]), models.Index(fields=["resolved_at"])]
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "code", "subject_kind", "subject"],
                condition=models.Q(resolved_at=None),
                name="one_open_finding",
            )
        ]

    def __str__(self) -> str:
        return f"{self.code}: {self.subject}"

    @property
    def is_acknowledged(self) -> bool:
        until = self.acknowledged_until
        return self.acknowledged_at is not None and (until is None or until > timezone.now())

    def acknowledge(self, by: str, reason: str, until: datetime) -> bool:
        """False if it has resolved meanwhile."""
        still_open = Finding.objects.open().filter(pk=self.pk)
        return bool(
            still_open.update(
                acknowledged_by=by,
                acknowledged_at=timezone.now(),
                acknowledged_until=until,
                acknowledged_reason=reason,
            )
        )

    def unacknowledge(self) -> None:
        Finding.objects.filter(pk=self.pk).update(
            acknowledged_by="", acknowledged_at=None, acknowledged_until=None, acknowledged_reason=""
        )

    @property
    def problem(self) -> dict[str, object]:
        """What stays the same when a finding resolves and comes back."""
        return {"cluster_id": self.cluster_id, "code": self.code, "subject": self.subject}

    @property
    def same_problem(self) -> models.Q:
        """Chooses its spells, or its silences."""
        return models.Q(cluster=self.cluster_id, code__in=same_problem(self.code), subject=self.subject)

    @property
    def unmet_requirements(self) -> list[str]:
        return [self.subject] if self.code == Code.REQUIRED_AGENT_MISSING else list(self.requirements)

    def silences(self) -> models.QuerySet["Silence"]:
        return Silence.objects.filter(self.same_problem, expires_at__gt=timezone.now())

    @transaction.atomic
    def silence(self, by: str, reason: str, until: datetime) -> None:
        self.silences().delete()
        Silence.objects.create(created_by=by, reason=reason, expires_at=until, **self.problem)


class Silence(models.Model):
    """Keeps a problem out of alerts and off the fleet page, even if it resolves and comes back."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="silences")
    code = models.CharField(max_length=40)
    subject = models.TextField()
    reason = models.TextField()
    created_by = models.CharField(max_length=254)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.code}: {self.subject}"
