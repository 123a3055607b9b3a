import re

from django.core.exceptions import ValidationError
from django.db import models

from clusters.analysis.selectors import parse_selector
from clusters.errors import InputError
from clusters.models.cluster import Cluster

_SUBJECT = re.compile(r"[a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*")


def validate_selector(text: str) -> None:
    try:
        parse_selector(text)
    except InputError as error:
        raise ValidationError(str(error)) from None


def validate_subjects(subjects: object) -> None:
    if not isinstance(subjects, list) or not subjects:
        raise ValidationError("Name at least one DaemonSet.")
    for subject in subjects:
        if not isinstance(subject, str) or not _SUBJECT.fullmatch(subject):
            raise ValidationError(f"“{subject}” is not a DaemonSet's namespace/name.")


class Requirement(models.Model):
    """An agent that must run on every node that matches."""

    name = models.CharField(max_length=100, unique=True)
    daemonsets = models.JSONField(
        "DaemonSets", validators=[validate_subjects], help_text="namespace/name. Any one covers a node."
    )
    node_selector = models.TextField(
        blank=True, validators=[validate_selector], help_text="As for kubectl -l. Empty is every node."
    )
    # A flag, not an empty list: deleting the last chosen cluster must not widen the requirement.
    all_clusters = models.BooleanField(default=True)
    clusters = models.ManyToManyField(Cluster, blank=True, related_name="requirements")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Waiver(models.Model):
    requirement = models.ForeignKey(Requirement, models.CASCADE, related_name="waivers")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="waivers")
    node_selector = models.TextField(
        blank=True, validators=[validate_selector], help_text="As for kubectl -l. Empty is the whole cluster."
    )
    owner = models.CharField(max_length=254)
    reason = models.TextField()
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.requirement} in {self.cluster}"
