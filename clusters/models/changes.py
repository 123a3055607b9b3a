"""Proposed and applied changes. These rows are the audit log, so they outlive their cluster and users."""

from functools import cached_property
from typing import cast

import msgspec
from django.db import models
from django.utils import timezone

from clusters.models.cluster import Cluster
from clusters.models.leases import Leased
from clusters.models.visibility import VisibleQuerySet
from clusters.pools.consequences import Preview
from clusters.pools.edits import Edit, Restart
from clusters.pools.outcome import Outcome


class ChangeStatus(models.TextChoices):
    PROPOSED = "proposed"
    QUEUED = "queued"
    APPLYING = "applying"
    VERIFYING = "verifying"
    SUCCEEDED = "succeeded", "Verified"
    UNVERIFIED = "unverified", "Applied, not verified"
    PARTIAL = "partial", "Partly applied"
    FAILED = "failed"
    REFUSED = "refused"
    CANCELLED = "cancelled"


RUNNING = (ChangeStatus.APPLYING, ChangeStatus.VERIFYING)
UNDER_WAY = (ChangeStatus.QUEUED, *RUNNING)


class LeaseLostError(Exception):
    pass


class Change(Leased):
    Status = ChangeStatus

    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, related_name="changes")
    cluster_name = models.TextField()
    # "pool", "tolerations", "restart" or "rollback"; then the pool's name or the object's namespace/name.
    kind = models.CharField(max_length=20)
    subject = models.TextField()
    title = models.TextField()
    reason = models.TextField(blank=True)
    reverts = models.ForeignKey("self", models.SET_NULL, null=True, related_name="reverted_by")
    # Alike for the same proposal by the same person, so that a double click proposes once.
    fingerprint = models.CharField(max_length=64, editable=False)

    # The builtin forms of an edits.Edit, a consequences.Preview, each export.Export and an outcome.Outcome.
    edit_data = models.JSONField("edit")
    preview_data = models.JSONField("preview")
    exports = models.JSONField(default=list)
    outcome_data = models.JSONField("outcome", null=True)

    status = models.CharField(max_length=20, choices=ChangeStatus, default=ChangeStatus.PROPOSED)
    # One sentence: what is going on now or, at the end, the result.
    result = models.TextField(blank=True)
    proposed_by = models.CharField(max_length=254)
    proposed_at = models.DateTimeField(default=timezone.now)
    observed_at = models.DateTimeField(help_text="The time of the data that the preview used.")
    approved_by = models.CharField(max_length=254, blank=True)
    approved_at = models.DateTimeField(null=True)
    applied_by = models.CharField(max_length=254, blank=True)
    queued_at = models.DateTimeField(null=True)
    # Set before the first write. From then on, a worker looks before it writes.
    writing_since = models.DateTimeField(null=True)
    verifying_since = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    next_step_at = models.DateTimeField(default=timezone.now)
    failures = models.PositiveIntegerField(default=0)
    # Where the pods were just before the write; dropped at the end.
    baseline = models.JSONField(default=dict)
    # Azure's long-running operation, once it has accepted the write.
    operation = models.JSONField(null=True)
    changed_nodes = models.JSONField(default=list)
    # The reason, by node name.
    failed_nodes = models.JSONField(default=dict)

    objects = VisibleQuerySet["Change"].as_manager()

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["status"])]
        constraints = [
            models.UniqueConstraint(
                fields=["cluster"], condition=models.Q(status__in=RUNNING), name="one_running_change"
            ),
            models.UniqueConstraint(
                fields=["fingerprint"],
                condition=models.Q(status=ChangeStatus.PROPOSED),
                name="one_open_proposal",
            ),
        ]

    def __str__(self) -> str:
        return self.title

    @cached_property
    def edit(self) -> Edit:
        return cast(Edit, msgspec.convert(self.edit_data, Edit))

    @cached_property
    def preview(self) -> Preview:
        return msgspec.convert(self.preview_data, Preview)

    @property
    def outcome(self) -> Outcome | None:
        return msgspec.convert(self.outcome_data, Outcome) if self.outcome_data is not None else None

    @property
    def confirmation(self) -> str:
        """What must be typed to apply the change, or "" if nothing."""
        return self.edit.name if self.preview.risks else ""

    @property
    def is_under_way(self) -> bool:
        return self.status in UNDER_WAY

    @property
    def needs_approval(self) -> bool:
        return bool(self.cluster and self.cluster.require_approval and not self.approved_by)

    @property
    def obstacle(self) -> str:
        """Why the change may not be written, or "" if it may."""
        if self.cluster is None:
            return "The cluster was removed from Everynode."
        if self.cluster.is_pushed:
            return f"{self.cluster} is pushed, so Everynode cannot write to it."
        if not self.cluster.is_writable:
            return f"{self.cluster} is an imported dump, so Everynode cannot write to it."
        if not self.cluster.allow_changes:
            return f"{self.cluster} is read-only until an admin allows changes."
        return "A second person must approve this change." if self.needs_approval else ""

    @property
    def can_be_reverted(self) -> bool:
        wrote = self.status in (ChangeStatus.SUCCEEDED, ChangeStatus.UNVERIFIED, ChangeStatus.PARTIAL)
        # Azure keeps the new spec even when the operation behind it fails.
        wrote = wrote or (self.status == ChangeStatus.FAILED and self.operation is not None)
        return wrote and self.cluster_id is not None and not isinstance(self.edit, Restart)

    def note(self, **fields: object) -> None:
        """Saves a worker's progress, unless its lease has passed to another."""
        if not Change.objects.filter(pk=self.pk, lease_token=self.lease_token).update(**fields):
            raise LeaseLostError
        vars(self).update(fields)

    def log(self, text: str, actor: str = "") -> None:
        self.events.create(actor=actor, text=text)


class ChangeEvent(models.Model):
    change = models.ForeignKey(Change, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    # Empty for what a worker did.
    actor = models.CharField(max_length=254, blank=True)
    text = models.TextField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text
