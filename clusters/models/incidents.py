from hashlib import blake2b

from django.contrib.auth.models import User
from django.db import models

from clusters.models.findings import Finding


def incident_key(agent: str, cause_key: str) -> str:
    """The same in every cluster where this agent fails for this cause."""
    return blake2b(f"{agent}\n{cause_key}".encode(), digest_size=8).hexdigest() if cause_key else ""


class IncidentHold(models.Model):
    """An incident's acknowledgement or silence. Each finding gets its own, also one that joins later."""

    class Kind(models.TextChoices):
        ACKNOWLEDGEMENT = "acknowledgement"
        SILENCE = "silence"

    incident = models.CharField(max_length=16)
    kind = models.CharField(max_length=20, choices=Kind)
    # It reaches only the clusters on which this user is an operator.
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    reason = models.TextField()
    expires_at = models.DateTimeField()
    # Those that it has been given to. One that someone then releases is left alone.
    findings = models.ManyToManyField(Finding, related_name="+")
