"""DaemonSets and findings, ready to be listed."""

from django.db.models import Case, F, QuerySet, Value, When

from clusters.analysis.vocabulary import Health
from clusters.models import Cluster, DaemonSet, Finding
from clusters.models.ordering import rank

NEEDS_ATTENTION = (Health.UNKNOWN, Health.STALLED, Health.DEGRADED)
WORST_HEALTH_FIRST = rank("present_health", Health)


def with_health(daemonsets: QuerySet[DaemonSet]) -> QuerySet[DaemonSet]:
    """Adds `present_health`, which is `DaemonSet.health` in a form that can be filtered and sorted by."""
    unknown = list(Cluster.objects.unknown().order_by().values_list("pk", flat=True))
    health = Case(When(cluster__in=unknown, then=Value(Health.UNKNOWN.value)), default=F("judged_health"))
    return daemonsets.annotate(present_health=health)


def daemonset_rows(daemonsets: QuerySet[DaemonSet]) -> QuerySet[DaemonSet]:
    return daemonsets.select_related("cluster").defer(
        "definition", "revisions", "pool_counts", "blocking_nodes"
    )


def finding_rows(findings: QuerySet[Finding]) -> QuerySet[Finding]:
    """Leaves out the node lists, which can be as long as the cluster."""
    return findings.select_related("cluster").defer("nodes", "node_times", "absences")
