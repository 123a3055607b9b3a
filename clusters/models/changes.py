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
from clusters.pools.edits import Edit, PoolEdit, Restart
from clusters.pools.outcome import Outcome


class ChangeStatus(models.TextChoices):
    PROPOSED = "proposed"
    QUEUED = "queued"
    APPLYING = "applying"
    VERIFYING = "verifying"
    SUCCEEDED = "succeeded", "Verified"
    UNVERIFIED = "unverified", "Applied, not verified"
    PARTIAL = "partial", "Partly applied"
    STOPPED = "stopped"
    FAILED = "failed"
    REFUSED = "refused"
    CANCELLED = "cancelled"


RUNNING = (ChangeStatus.APPLYING, ChangeStatus.VERIFYING)
UNDER_WAY = (ChangeStatus.QUEUED, *RUNNING)


class LeaseLostError(Exception):
    pass


class Change(Leased):
    Status = ChangeStatus
    PEOPLE = ("proposed_by", "approved_by", "applied_by")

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
    # Someone made the edit outside Everynode, which only noticed and checked it.
    by_hand = models.BooleanField(default=False)
    stopped_by = models.CharField(max_length=254, blank=True)
    queued_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    # Set before the first write. From then on, a worker looks before it writes.
    writing_since = models.DateTimeField(null=True)
    verifying_since = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    next_step_at = models.DateTimeField(default=timezone.now)
    failures = models.PositiveIntegerField(default=0)
    # Where the pods were at the proposal, and then just before the write; dropped at the end.
    baseline = models.JSONField(default=dict)
    # The provider's long-running operation, once it has accepted the write.
    operation = models.JSONField(null=True)
    # While nodes are being written, these two are complete only after `gather_nodes`.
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
        if holder := self._read_only_holder():
            return f"The pool's object is in {holder}, where Everynode may not make changes."
        return "A second person must approve this change." if self.needs_approval else ""

    def _read_only_holder(self) -> Cluster | None:
        edit = self.edit
        if not (isinstance(edit, PoolEdit) and edit.provider.kinds):
            return None
        holder = Cluster.objects.filter(
            held_links__cluster=self.cluster_id, held_links__resource_id=edit.resource_id
        ).first()
        return holder if holder and not (holder.is_writable and holder.allow_changes) else None

    @property
    def can_be_stopped(self) -> bool:
        return self.status in RUNNING and not self.stopped_by

    @property
    def can_be_reverted(self) -> bool:
        wrote = self.status in (ChangeStatus.SUCCEEDED, ChangeStatus.UNVERIFIED, ChangeStatus.PARTIAL)
        wrote = wrote or (self.status == ChangeStatus.STOPPED and bool(self.changed_nodes))
        # A cloud keeps the new spec even when the operation behind it fails.
        wrote = wrote or (self.status == ChangeStatus.FAILED and self.operation is not None)
        return wrote and self.cluster_id is not None and not isinstance(self.edit, Restart)

    def note(self, **fields: object) -> None:
        """Saves a worker's progress, unless its lease has passed to another."""
        if not Change.objects.filter(pk=self.pk, lease_token=self.lease_token).update(**fields):
            raise LeaseLostError
        vars(self).update(fields)

    def gather_nodes(self) -> None:
        """Brings `changed_nodes` and `failed_nodes` up to date in memory, from a worker's rows."""
        if self.status != ChangeStatus.APPLYING:
            return
        failures = self.failed_nodes | dict.fromkeys(self.changed_nodes, "")
        failures |= dict(self.node_writes.values_list("name", "failure"))
        self.changed_nodes = sorted(name for name, failure in failures.items() if not failure)
        self.failed_nodes = {name: failure for name, failure in sorted(failures.items()) if failure}

    def log(self, text: str, actor: str = "") -> None:
        self.events.create(actor=actor, text=text)


class NodeWrite(models.Model):
    """One node's result while its change is applied. A list in the change would be rewritten each time."""

    change = models.ForeignKey(Change, models.CASCADE, related_name="node_writes", db_index=False)
    name = models.TextField()
    # Empty if the node took the edit.
    failure = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["change", "name"], name="node_write_name")]

    def __str__(self) -> str:
        return self.name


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
