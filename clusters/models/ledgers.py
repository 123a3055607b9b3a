"""The record of coverage that `evidence` adds up. It outlives snapshots, nodes, clusters and requirements."""

import zlib
from datetime import timedelta

import msgspec
from django.db import models

from clusters.analysis.evidence.standing import Entry, Standing
from clusters.models.cluster import Cluster
from clusters.models.requirements import Requirement
from clusters.models.visibility import VisibleQuerySet

# A year, and time to audit it.
KEPT_FOR = timedelta(days=400)

_ENTRIES = msgspec.msgpack.Decoder(list[Entry])
_STANDING = msgspec.msgpack.Decoder(Standing)


def pack(value: Standing | list[Entry]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value))


def unpack_entries(packed: bytes | memoryview) -> list[Entry]:
    return _ENTRIES.decode(zlib.decompress(packed))


class Ledger(models.Model):
    """One requirement in one cluster."""

    requirement = models.ForeignKey(Requirement, models.SET_NULL, null=True, related_name="ledgers")
    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, related_name="ledgers")
    requirement_name = models.TextField()
    # Filled in when the cluster is removed.
    cluster_name = models.TextField(blank=True)
    cluster_labels = models.JSONField(default=dict)
    # The latest standing, packed, and the Unix time of its entry.
    standing_packed = models.BinaryField(default=b"")
    noted_at = models.BigIntegerField(default=0)
    # Whether the requirement applies to the cluster now.
    is_open = models.BooleanField(default=True)

    objects = VisibleQuerySet["Ledger"].as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "requirement"], name="one_ledger")]

    @property
    def standing(self) -> Standing:
        return _STANDING.decode(zlib.decompress(self.standing_packed)) if self.standing_packed else Standing()


class LedgerPage(models.Model):
    """Up to a day of entries, compressed together. The first is complete, and the rest are changes."""

    ledger = models.ForeignKey(Ledger, models.CASCADE, related_name="pages", db_index=False)
    # Unix times: of its first entry, and of the next page's.
    since = models.BigIntegerField()
    until = models.BigIntegerField(null=True)
    entries = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["ledger", "until"])]


class LedgerOutage(models.Model):
    """A time with no successful poll, in Unix seconds."""

    ledger = models.ForeignKey(Ledger, models.CASCADE, related_name="outages", db_index=False)
    since = models.BigIntegerField()
    until = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["ledger", "until"])]
