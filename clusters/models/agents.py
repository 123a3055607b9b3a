"""Small summaries of each agent in each cluster, and what the fleet has learnt from them."""

from typing import Self

import msgspec
from django.db import models
from django.utils import timezone

from clusters.analysis.fleet.cohorts import Cohort
from clusters.analysis.fleet.identity import Signature
from clusters.analysis.fleet.pairs import Pair, Witness
from clusters.models.cluster import Cluster
from clusters.models.current import DaemonSet
from clusters.models.visibility import VisibleQuerySet

_COHORTS = msgspec.msgpack.Decoder(tuple[Cohort, ...])
_WITNESSES = msgspec.msgpack.Decoder(dict[int, Witness])


def unpack_cohorts(packed: bytes | memoryview) -> tuple[Cohort, ...]:
    return _COHORTS.decode(packed) if packed else ()


class InstallQuerySet(VisibleQuerySet["AgentInstall"]):
    def current(self) -> Self:
        return self.filter(removed_at=None)


class AgentInstall(models.Model):
    """One agent in one cluster. It is known by its DaemonSet's name, and so outlives a reinstall."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="installs", db_index=False)
    subject = models.TextField()
    daemonset = models.ForeignKey(DaemonSet, models.SET_NULL, null=True, related_name="installs")
    # The key that the installs of one agent share. It is never shown: it may come from a hidden cluster.
    agent = models.TextField()
    # The agent's name, where an operator has said which agent this is.
    chosen_name = models.TextField(blank=True)
    # Its identity.Signature.
    name = models.TextField()
    app = models.TextField(blank=True)
    repository = models.TextField(blank=True)
    # The version in its template.
    wanted = models.TextField()
    # False where the latest data could not show its pods.
    is_seen = models.BooleanField(default=True)
    # Its latest cause of failure, as in sameness.CommonCause, and the incident that this makes it part of.
    cause_key = models.TextField(blank=True)
    cause = models.TextField(blank=True)
    incident = models.CharField(max_length=16, blank=True)
    # Of its summary, so that a poll can tell that nothing has changed.
    checksum = models.CharField(max_length=16, blank=True)
    removed_at = models.DateTimeField(null=True)

    objects = InstallQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "subject"], name="install_subject")]
        indexes = [models.Index(fields=["agent", "removed_at"])]

    def __str__(self) -> str:
        return self.subject

    @property
    def signature(self) -> Signature:
        return Signature(self.name, self.app, self.repository)


class AgentVersion(models.Model):
    """One version in one install: the nodes that run it, and what it showed on those that have left it."""

    CLUSTER_PATH = "install__cluster"

    install = models.ForeignKey(AgentInstall, models.CASCADE, related_name="versions", db_index=False)
    version = models.TextField()
    digest = models.TextField(blank=True)
    nodes = models.PositiveIntegerField(default=0)
    failing = models.PositiveIntegerField(default=0)
    # As in summary.VersionSummary.
    restarts = models.BigIntegerField(default=0)
    pods = models.PositiveIntegerField(default=0)
    born = models.BigIntegerField(default=0)
    # Each is a packed tuple of cohorts.
    cohorts = models.BinaryField(default=b"")
    remembered = models.BinaryField(default=b"")
    # When its last node left it.
    ended_at = models.DateTimeField(null=True)

    objects = VisibleQuerySet["AgentVersion"].as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["install", "version"], name="install_version")]


class VersionMix(models.Model):
    """The nodes on each version of an install, from one step of a rollout to the next."""

    CLUSTER_PATH = "install__cluster"

    install = models.ForeignKey(AgentInstall, models.CASCADE, related_name="mixes", db_index=False)
    # Unix times. A chart reads thousands of these, and needs no more than numbers.
    since = models.BigIntegerField()
    until = models.BigIntegerField(null=True)
    # Packed: {version: nodes}.
    nodes = models.BinaryField()

    objects = VisibleQuerySet["VersionMix"].as_manager()

    class Meta:
        indexes = [models.Index(fields=["install", "until"])]


class AgentReview(models.Model):
    """Says that an agent's summaries have changed since its bad pairs were last looked for."""

    agent = models.TextField()


class BadPair(models.Model):
    class Status(models.TextChoices):
        ACTIVE = "active"
        CONTRADICTED = "contradicted"
        DISMISSED = "dismissed"

    agent = models.TextField()
    version = models.TextField()
    # The same version, where an image is pinned by its digest alone.
    digests = models.JSONField(default=list)
    attribute = models.CharField(max_length=40)
    value = models.TextField()
    # Packed: {cluster ID: pairs.Witness}, from when the evidence was strongest.
    witnesses = models.BinaryField()
    found_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=20, choices=Status, default=Status.ACTIVE)
    ended_at = models.DateTimeField(null=True)
    dismissed_by = models.CharField(max_length=254, blank=True)
    dismissal_reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "version", "attribute", "value"], name="one_bad_pair")
        ]

    def __str__(self) -> str:
        return f"{self.version} on {self.attribute} {self.value}"

    @property
    def pair(self) -> Pair:
        return Pair(self.version, self.attribute, self.value, _WITNESSES.decode(self.witnesses))
