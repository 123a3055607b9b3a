"""The tokens with which a cluster's pusher sends its observations."""

import hashlib
import secrets
from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from clusters.models.cluster import Cluster

PREFIX = "enp_"
_HINT_LENGTH = len(PREFIX) + 4

WINDOW = timedelta(minutes=1)
REQUESTS_PER_WINDOW = 300
UNPACKED_BYTES_PER_WINDOW = 400 * 10**6


def digest_of(secret: str) -> str:
    # A token holds 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


class PushToken(models.Model):
    """Lets its holder push for one cluster. It belongs to no user, and opens nothing else."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="push_tokens")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(max_length=_HINT_LENGTH, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)
    last_used_at = models.DateTimeField(null=True, editable=False)

    # Counted in the database, so that the limits hold across web processes.
    window_started_at = models.DateTimeField(default=timezone.now, editable=False)
    window_requests = models.PositiveIntegerField(default=0, editable=False)
    window_bytes = models.PositiveBigIntegerField(default=0, editable=False)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.hint}…"

    @classmethod
    def issue(cls, cluster: Cluster) -> str:
        """Returns the secret, which is not kept."""
        secret = PREFIX + secrets.token_urlsafe(32)
        cls.objects.create(cluster=cluster, digest=digest_of(secret), hint=secret[:_HINT_LENGTH])
        return secret

    @classmethod
    def find(cls, secret: str) -> Self | None:
        usable = cls.objects.filter(revoked_at=None, cluster__source=Cluster.Source.PUSH)
        return usable.select_related("cluster").filter(digest=digest_of(secret)).first()

    def revoke(self) -> None:
        if self.revoked_at is None:
            self.revoked_at = timezone.now()
            self.save(update_fields=["revoked_at"])

    def admit(self) -> bool:
        """Counts one request. False if the token has used up its allowance for this minute."""
        now = timezone.now()
        row = PushToken.objects.filter(pk=self.pk)
        if abs(now - self.window_started_at) >= WINDOW:
            same_window = row.filter(window_started_at=self.window_started_at)
            same_window.update(window_started_at=now, window_requests=0, window_bytes=0)
        allowed = row.filter(
            Q(window_requests__lt=REQUESTS_PER_WINDOW), Q(window_bytes__lt=UNPACKED_BYTES_PER_WINDOW)
        )
        # Looking first keeps a flood of refused requests away from SQLite's write lock.
        if not allowed.exists():
            return False
        return bool(allowed.update(window_requests=F("window_requests") + 1, last_used_at=now))

    def charge(self, unpacked_bytes: int) -> None:
        PushToken.objects.filter(pk=self.pk).update(window_bytes=F("window_bytes") + unpacked_bytes)
