import re
from collections.abc import Iterable
from typing import Self

from django.core.exceptions import ValidationError
from django.db import models

from clusters.models.choosing import ChoosesClusters
from clusters.models.cluster import Cluster
from clusters.models.labels import validate_selector as validate_selector
from clusters.models.managed import Managed
from clusters.models.visibility import VisibleQuerySet

_SUBJECT = re.compile(r"[a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*")


def validate_subjects(subjects: object) -> None:
    if not isinstance(subjects, list) or not subjects:
        raise ValidationError("Name at least one DaemonSet.")
    for subject in subjects:
        if not isinstance(subject, str) or not _SUBJECT.fullmatch(subject):
            raise ValidationError(f"“{subject}” is not a DaemonSet's namespace/name.")


def applying_to(cluster: Cluster, requirements: Iterable["Requirement"]) -> list["Requirement"]:
    chosen = {row: row.all_clusters or row.selects(cluster) for row in requirements}
    listed = set() if all(chosen.values()) else set(cluster.requirements.values_list("pk", flat=True))
    return [row for row, is_chosen in chosen.items() if is_chosen or row.pk in listed]


class RequirementQuerySet(VisibleQuerySet["Requirement"]):
    def applying_to(self, cluster: Cluster) -> list["Requirement"]:
        return applying_to(cluster, self.all())

    def within(self, cluster_ids: list[int]) -> Self:
        """Those that apply to any of the clusters. A page then names only the clusters that may be seen."""
        clusters = list(Cluster.objects.filter(pk__in=cluster_ids).only("labels"))
        rows = Requirement.objects.prefetch_related(models.Prefetch("clusters", Cluster.objects.only("pk")))
        return self.filter(pk__in=[row.pk for row in rows if row.chosen_among(clusters)])


class Requirement(ChoosesClusters):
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

    objects = RequirementQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Waiver(Managed):
    requirement = models.ForeignKey(Requirement, models.CASCADE, related_name="waivers")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="waivers")
    node_selector = models.TextField(
        blank=True, validators=[validate_selector], help_text="As for kubectl -l. Empty is the whole cluster."
    )
    owner = models.CharField(max_length=254)
    reason = models.TextField()
    expires_at = models.DateTimeField()

    objects = VisibleQuerySet["Waiver"].as_manager()

    def __str__(self) -> str:
        return f"{self.requirement} in {self.cluster}"


class RequirementStanding(models.Model):
    """How one requirement stood in one cluster when that was last judged. See `analysis.standings`."""

    requirement = models.ForeignKey(Requirement, models.CASCADE, related_name="standings")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="standings", db_index=False)
    # The selector that was counted, which the requirement may have dropped since.
    node_selector = models.TextField(blank=True)
    matching = models.PositiveIntegerField()
    pools = models.JSONField(default=dict)

    objects = VisibleQuerySet["RequirementStanding"].as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "requirement"], name="one_standing")]

    def total(self, what: str) -> int:
        """How many nodes are "required", "waived" or "missing"."""
        return sum(counts.get(what, 0) for counts in self.pools.values())
