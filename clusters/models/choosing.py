"""How a requirement, a channel or a schedule chooses its clusters: all, by selector, or by list."""

from typing import TYPE_CHECKING, Any

from django.db import models

from clusters.analysis.selectors import parse_selector, selects
from clusters.models.cluster import Cluster, ClusterQuerySet
from clusters.models.labels import validate_selector
from clusters.models.managed import Managed


class ChoosesClusters(Managed):
    """A subclass declares `all_clusters` and the many-to-many `clusters`."""

    cluster_selector = models.TextField(
        blank=True,
        default="",
        validators=[validate_selector],
        help_text="Cluster labels, as for kubectl -l. A cluster is covered as soon as it is labelled.",
    )

    if TYPE_CHECKING:
        all_clusters: Any
        clusters: Any

    class Meta:
        abstract = True

    def chosen_clusters(self) -> ClusterQuerySet:
        if self.all_clusters:
            return Cluster.objects.all()
        chosen = models.Q(pk__in=self.clusters.values("pk"))
        if self.cluster_selector:
            chosen |= models.Q(pk__in=Cluster.objects.matching(self.cluster_selector).values("pk"))
        return Cluster.objects.filter(chosen)

    def chosen_among(self, fleet: list[Cluster]) -> list[Cluster]:
        """Needs no query if `clusters` was prefetched."""
        if self.all_clusters:
            return fleet
        listed = {cluster.pk for cluster in self.clusters.all()}
        return [cluster for cluster in fleet if cluster.pk in listed or self.selects(cluster)]

    def selects(self, cluster: Cluster) -> bool:
        """An empty selector chooses nothing here, since `all_clusters` is the way to choose all."""
        return bool(self.cluster_selector) and selects(parse_selector(self.cluster_selector), cluster.labels)
