"""What was true before. A snapshot is written on change, and holds until the next one."""

from datetime import timedelta

from django.db import models

from clusters.models.cluster import Cluster
from clusters.models.compact import MicrosecondsField, PhraseField
from clusters.models.current import DaemonSet, DaemonSetFacts, Node, NodeFacts
from clusters.models.visibility import VisibleQuerySet

# Spells of pods that start or are ready are nearly all, and are looked up only by node. Their states are
# stored as codes, which sort before every letter.
UNUSUAL_SPELL = models.Q(state__gte="a")


class ObservedSpan(models.Model):
    """A run of successful polls. Outside every span, nothing is known."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="spans", db_index=False)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["cluster", "ended_at"])]


class NodeSnapshot(NodeFacts):
    node = models.ForeignKey(Node, models.CASCADE, related_name="snapshots", db_index=False)
    at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["node", "at"]), models.Index(fields=["at", "node"])]


class DaemonSetSnapshot(DaemonSetFacts):
    daemonset = models.ForeignKey(DaemonSet, models.CASCADE, related_name="snapshots", db_index=False)
    at = models.DateTimeField()

    class Meta:
        verbose_name = "DaemonSet snapshot"
        indexes = [models.Index(fields=["daemonset", "at"]), models.Index(fields=["at"])]


class PastNodeState(models.Model):
    """A NodeState that has ended. With the current rows, these cover every moment."""

    # Without an index, a constraint would read the whole table for each DaemonSet that is deleted.
    # These rows always go first: by their age, or with their node.
    daemonset = models.ForeignKey(
        DaemonSet, models.DO_NOTHING, related_name="past_states", db_index=False, db_constraint=False
    )
    node = models.ForeignKey(Node, models.CASCADE, related_name="past_states")
    state = PhraseField()
    reason = PhraseField()
    detail = PhraseField()
    since = MicrosecondsField()
    until = MicrosecondsField()

    class Meta:
        indexes = [
            models.Index(fields=["daemonset", "until"], condition=UNUSUAL_SPELL, name="unusual_spells")
        ]


class TimelineEvent(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="events", db_index=False)
    daemonset = models.ForeignKey(DaemonSet, models.CASCADE, null=True, related_name="events", db_index=False)
    node = models.ForeignKey(Node, models.CASCADE, null=True, related_name="events")
    at = models.DateTimeField()
    # A vocabulary.EventKind.
    kind = models.CharField(max_length=30)
    # Does not repeat the name of its node or DaemonSet.
    message = models.TextField()

    objects = VisibleQuerySet["TimelineEvent"].as_manager()

    class Meta:
        ordering = ["-at", "-id"]
        indexes = [
            models.Index(fields=["cluster", "at"]),
            models.Index(
                fields=["daemonset"], condition=models.Q(daemonset__isnull=False), name="daemonset_events"
            ),
        ]


class Rollout(models.Model):
    class Outcome(models.TextChoices):
        RUNNING = "running"
        COMPLETED = "completed"
        SUPERSEDED = "superseded"
        ROLLED_BACK = "rolled_back"
        REMOVED = "removed"

    daemonset = models.ForeignKey(DaemonSet, models.CASCADE, related_name="rollouts")
    revision_number = models.BigIntegerField()
    revision_hash = models.TextField()
    images = models.JSONField(default=list)
    previous_hash = models.TextField(blank=True)
    previous_images = models.JSONField(default=list)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    outcome = models.CharField(max_length=20, choices=Outcome, default=Outcome.RUNNING)
    ever_stalled = models.BooleanField(default=False)
    # Nodes that lacked a working pod before it began do not keep it from completing.
    unavailable_before = models.PositiveIntegerField(default=0)

    CLUSTER_PATH = "daemonset__cluster"
    objects = VisibleQuerySet["Rollout"].as_manager()

    class Meta:
        ordering = ["-started_at", "-id"]

    @property
    def duration(self) -> timedelta | None:
        return self.ended_at - self.started_at if self.ended_at else None
