import hashlib
import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Self

from django.contrib.auth.models import User
from django.db import OperationalError, models
from django.utils import timezone

PREFIX = "en_"
_HINT_LENGTH = len(PREFIX) + 4
# Keeps a busy script from writing to the database on every request.
_USE_PRECISION = timedelta(minutes=1)


def _digest(secret: str) -> str:
    # A token holds 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


class ApiToken(models.Model):
    """Acts as its owner, with whatever role the owner has at the time."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(max_length=_HINT_LENGTH, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(null=True, editable=False)
    last_used_at = models.DateTimeField(null=True, editable=False)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API token"
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def issue(cls, owner: User, name: str, expires_at: datetime | None = None) -> str:
        """Returns the secret, which is not kept."""
        secret = PREFIX + secrets.token_urlsafe(32)
        cls.objects.create(
            owner=owner, name=name, expires_at=expires_at, digest=_digest(secret), hint=secret[:_HINT_LENGTH]
        )
        return secret

    @classmethod
    def use(cls, secret: str) -> Self | None:
        token = cls.objects.select_related("owner").filter(digest=_digest(secret)).first()
        if token is None or not token.is_active:
            return None
        now = timezone.now()
        if token.last_used_at is None or now - token.last_used_at > _USE_PRECISION:
            # With a full disk, reads must go on, or monitoring could not see that the data is stale.
            with suppress(OperationalError):
                cls.objects.filter(pk=token.pk).update(last_used_at=now)
        return token

    @property
    def is_active(self) -> bool:
        expired = self.expires_at is not None and self.expires_at <= timezone.now()
        return self.revoked_at is None and not expired and self.owner.is_active
