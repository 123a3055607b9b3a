from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from clusters.analysis.selectors import is_label_key, parse_selector, selects
from clusters.errors import InputError
from clusters.models.labels import validate_labels
from clusters.models.leases import Leased
from clusters.models.managed import Managed, RefersToSecret
from clusters.models.visibility import VisibleQuerySet

INTERVALS_UNTIL_STALE = 3
# A dump is still judged as of its own time, but past this age it is marked wherever it is shown.
DUMP_IS_OLD_AFTER = timedelta(days=1)


def freshness() -> timedelta:
    """For how long a successful poll counts."""
    return timedelta(seconds=INTERVALS_UNTIL_STALE * settings.POLL_SECONDS)


def is_known() -> models.Q:
    fresh = models.Q(error="", recorded_at__gte=timezone.now() - freshness())
    return (fresh | models.Q(source=Cluster.Source.DUMP)) & models.Q(observed_at__isnull=False)


class ClusterQuerySet(VisibleQuerySet["Cluster"]):
    def matching(self, selector: str) -> Self:
        """By cluster labels, as for kubectl -l. An empty selector matches every cluster."""
        expressions = parse_selector(selector)
        if not expressions:
            return self.all()
        rows = self.order_by().values_list("pk", "labels")
        return self.filter(pk__in=[pk for pk, labels in rows if selects(expressions, labels)])

    def selected(self, selector: str) -> Self:
        """For a command. A selector that matches nothing is an error, or a misspelt one would pass a gate."""
        if not (chosen := self.matching(selector)).exists():
            raise InputError(f"No cluster's labels match “{selector}”.")
        return chosen

    def polled(self) -> Self:
        return self.filter(source__in=Cluster.POLLED_SOURCES)

    def going_stale(self) -> Self:
        return self.exclude(source=Cluster.Source.DUMP)

    def known(self) -> Self:
        """Those for which `is_unknown` is false."""
        return self.filter(is_known())

    def unknown(self) -> Self:
        return self.exclude(is_known())

    def with_only_freshness(self, *columns: str) -> Self:
        """Loads enough for `is_unknown`, and no more. Whole rows of a large fleet are slow to build."""
        return self.only("source", "error", "created_at", "observed_at", "recorded_at", *columns)

    # The released name, from when the two were the same.
    live = going_stale

    def named(self, name: str) -> "Cluster":
        if cluster := self.filter(name=name).first():
            return cluster
        known = ", ".join(self.values_list("name", flat=True)[:20]) or "none"
        raise InputError(f"No cluster is named “{name}”. Known clusters: {known}.")

    def locked(self, pk: int) -> "Cluster | None":
        """Holds the row until the transaction ends."""
        return next(iter(self.select_for_update().filter(pk=pk).order_by()), None)


class _Clusters(models.Manager["Cluster"]):
    def get_queryset(self) -> models.QuerySet["Cluster"]:
        return super().get_queryset().filter(removed_at=None)


class _RemovedClusters(models.Manager["Cluster"]):
    def get_queryset(self) -> models.QuerySet["Cluster"]:
        return super().get_queryset().filter(removed_at__isnull=False)


ClusterManager = _Clusters.from_queryset(ClusterQuerySet)


class Cluster(Leased, Managed, RefersToSecret):
    class Source(models.TextChoices):
        KUBECONFIG = "kubeconfig", "Kubeconfig file"
        UPLOAD = "upload", "Uploaded kubeconfig"
        IN_CLUSTER = "in_cluster", "In-cluster service account"
        DUMP = "dump", "Imported dump"
        PUSH = "push", "Pushed from inside the cluster"

    POLLED_SOURCES = (Source.KUBECONFIG, Source.UPLOAD, Source.IN_CLUSTER)

    CLUSTER_PATH = "pk"

    name = models.CharField(max_length=253, unique=True)
    labels = models.JSONField(default=dict, blank=True, validators=[validate_labels])
    source = models.CharField(max_length=20, choices=Source, editable=False)
    is_recording = models.BooleanField(default=False, editable=False, help_text="Demonstration data.")
    server = models.TextField(blank=True, editable=False)
    ca_fingerprint = models.CharField(max_length=64, blank=True, editable=False)
    sealed_connection = models.TextField(blank=True, editable=False)

    pool_label = models.CharField(
        max_length=317, blank=True, help_text="A node label that names pools, if the usual ones do not."
    )
    kube_context = models.CharField(
        "kubectl context",
        max_length=253,
        blank=True,
        default="",
        help_text="What suggested commands give as --context. Empty is the cluster's name.",
    )
    read_logs = models.BooleanField(
        default=True,
        help_text="Read the logs of failing agents, to say why they fail. Only a few masked lines are kept.",
    )
    allow_changes = models.BooleanField(default=False, help_text="Let operators apply changes from here.")
    require_approval = models.BooleanField(default=False, help_text="A second person approves each change.")

    created_at = models.DateTimeField(default=timezone.now, editable=False)
    next_poll_at = models.DateTimeField(default=timezone.now, editable=False)
    queued_at = models.DateTimeField(null=True, editable=False)
    attempted_at = models.DateTimeField(null=True, editable=False)
    # How long the latest poll took to read the cluster.
    poll_seconds = models.FloatField(default=0, editable=False)
    # Whether it is polled more often for now, as a rollout or a change is under way.
    is_hurried = models.BooleanField(default=False, editable=False)
    # Set while a change of policy waits for a worker to judge the cluster again.
    rejudge_asked_at = models.DateTimeField(null=True, editable=False)
    # Set while a worker deletes its history. `objects` leaves such a cluster out.
    removed_at = models.DateTimeField(null=True, editable=False)
    failures = models.PositiveIntegerField(default=0, editable=False)
    error_kind = models.CharField(max_length=40, blank=True, editable=False)
    error = models.TextField(blank=True, editable=False)

    observed_at = models.DateTimeField(null=True, editable=False)
    recorded_at = models.DateTimeField(null=True, editable=False)
    server_version = models.TextField(blank=True, editable=False)
    missing = models.JSONField(default=list, editable=False, help_text="Resources that could not be read.")
    node_count = models.PositiveIntegerField(default=0, editable=False)
    down_count = models.PositiveIntegerField(default=0, editable=False)
    # Of what the fleet's summaries were last made from.
    summary_checksum = models.CharField(max_length=16, blank=True, editable=False)

    objects = ClusterManager()
    removed = _RemovedClusters()

    class Meta:
        ordering = ["name"]
        indexes = [
            models.Index(
                fields=["removed_at"], condition=models.Q(removed_at__isnull=False), name="removed_clusters"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.pool_label and not is_label_key(self.pool_label):
            message = "Give a label's key, such as example.com/pool, with no value."
            raise ValidationError({"pool_label": message})

    @property
    def context(self) -> str:
        """A context that kubectl does not know fails safely. With none, it would act on the current one."""
        return self.kube_context or self.name

    @property
    def is_polled(self) -> bool:
        """Whether this server holds its credentials and reads it."""
        return self.source in self.POLLED_SOURCES

    @property
    def is_pushed(self) -> bool:
        """Whether `everynode push` reads it, and sends here what it sees."""
        return self.source == self.Source.PUSH

    @property
    def goes_stale(self) -> bool:
        """Whether new data is expected, so that silence makes it unknown. A dump stays as it was."""
        return self.source != self.Source.DUMP

    @property
    def is_writable(self) -> bool:
        """Whether this server has a way to change it. An admin must still set `allow_changes`."""
        return self.is_polled

    # The released name, from when the three were the same.
    is_live = goes_stale

    @property
    def stale_at(self) -> datetime:
        """When the data stops counting, unless another poll succeeds first."""
        return (self.recorded_at or self.created_at) + freshness()

    def is_watched_until(self, moment: datetime) -> bool:
        """Whether a reading at this moment follows on from the last, with no time unobserved between."""
        last = self.observed_at
        return last is not None and not self.error and last <= moment <= last + freshness()

    @property
    def is_old_dump(self) -> bool:
        taken = self.observed_at
        return not self.goes_stale and taken is not None and timezone.now() - taken > DUMP_IS_OLD_AFTER

    @property
    def is_unreachable(self) -> bool:
        """Worked out when read, so that a dead poller shows."""
        return self.goes_stale and (bool(self.error) or timezone.now() > self.stale_at)

    @property
    def is_unknown(self) -> bool:
        return self.is_unreachable or self.observed_at is None

    @property
    def unknown_reason(self) -> str:
        """Why no verdict of this cluster can be trusted, or "" if they can."""
        if not self.is_unknown:
            return ""
        if self.error:
            return self.error
        if self.is_pushed and self.observed_at is None:
            return "Nothing has been pushed for this cluster yet."
        if self.is_pushed:
            return (
                f"Nothing has been pushed for {INTERVALS_UNTIL_STALE} intervals. The pusher may have stopped."
            )
        if self.observed_at is None:
            return "The cluster has not been polled yet."
        return (
            f"No poll has succeeded for {INTERVALS_UNTIL_STALE} intervals. "
            "The poller may have stopped, or be behind."
        )


class StoredObservation(models.Model):
    """The latest Observation, compressed, so that any worker can take the next poll or make a preview."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="stored")
    objects_packed = models.BinaryField()
    state_packed = models.BinaryField()
    judged_at = models.DateTimeField(default=timezone.now)


class Heartbeat(models.Model):
    """When a background process last showed that it is alive."""

    name = models.CharField(max_length=200, primary_key=True)
    seen_at = models.DateTimeField()
    # Of a poll worker: the queue that only it reads.
    queue = models.CharField(max_length=40, blank=True)
