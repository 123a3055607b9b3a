"""Every cluster in a line, worst first."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Count, Q, Sum, Window

from clusters.analysis.vocabulary import Health, Severity
from clusters.models import Cluster, DaemonSet, Finding
from clusters.models.cluster import ClusterQuerySet, is_known
from clusters.recording.findings import unrecorded_findings
from dashboard.displays.health import NEEDS_ATTENTION

_HEALTH_RANK = {health: place for place, health in enumerate(Health)}


class AgentHealth(NamedTuple):
    pk: int
    subject: str
    health: Health


@dataclass
class ClusterLine:
    cluster: Cluster
    agents: list[AgentHealth] = field(default_factory=list)
    findings: Counter[str] = field(default_factory=Counter)
    # By severity: the nodes that its findings name.
    nodes_hit: Counter[str] = field(default_factory=Counter)
    # How many DaemonSets have each health. A line may have these without its `agents`.
    healths: Counter[str] = field(default_factory=Counter)

    @cached_property
    def is_unknown(self) -> bool:
        return self.cluster.is_unknown

    @cached_property
    def troubled(self) -> int:
        return sum(self.healths[health] for health in NEEDS_ATTENTION)

    @property
    def severities(self) -> list[tuple[Severity, int]]:
        return [(severity, self.findings[severity]) for severity in Severity if self.findings[severity]]

    @property
    def badness(self) -> tuple[int, ...]:
        counts, hit = self.findings, self.nodes_hit
        critical, warning = Severity.CRITICAL, Severity.WARNING
        return (
            self.is_unknown,
            *(bool(counts[critical]), hit[critical], counts[critical]),
            *(bool(counts[warning] or self.troubled), hit[warning], self.troubled, counts[warning]),
        )


def cluster_lines(clusters: Iterable[Cluster]) -> list[ClusterLine]:
    unranked = list(map(ClusterLine, clusters))
    lines = _ranked(unranked, Q(cluster__in=[line.cluster.pk for line in unranked]))
    _add_agents(lines)
    return lines


def brief_lines(clusters: ClusterQuerySet) -> list[ClusterLine]:
    """Enough to rank and count a large fleet. `complete` those that are shown."""
    lines = list(map(ClusterLine, clusters.only("node_count", "down_count")))
    # The database works this out quicker than Python could read the times.
    known = set(clusters.known().values_list("pk", flat=True))
    for line in lines:
        line.is_unknown = line.cluster.pk not in known
    return _ranked(lines, Q(cluster__in=clusters))


def complete(lines: Sequence[ClusterLine]) -> None:
    clusters = Cluster.objects.in_bulk([line.cluster.pk for line in lines])
    for line in lines:
        line.cluster = clusters.get(line.cluster.pk, line.cluster)
    _add_agents(lines)


def _ranked(unranked: Iterable[ClusterLine], of_these: Q) -> list[ClusterLine]:
    """`of_these` may also choose the rows of a cluster that was added a moment ago."""
    lines = {line.cluster.pk: line for line in unranked}
    unknown = {pk for pk, line in lines.items() if line.is_unknown}
    daemonsets = DaemonSet.objects.current().filter(of_these)
    for owner, judged, number in daemonsets.values_list("cluster", "judged_health").annotate(Count("pk")):
        if owner in lines:
            lines[owner].healths[Health.UNKNOWN if owner in unknown else judged] += number
    findings = Finding.objects.open().unsilenced().filter(of_these)
    tallies = findings.values_list("cluster", "severity").annotate(Count("pk"), Sum("node_count"))
    for owner, severity, number, nodes in tallies:
        if owner in lines:
            lines[owner].nodes_hit[severity] = nodes
            lines[owner].findings[severity] = number
    for row, silenced in unrecorded_findings(Cluster.objects.filter(pk__in=unknown)):
        if not silenced:
            lines[row.cluster_id].findings[row.severity] += 1
    return sorted(lines.values(), key=lambda line: line.badness, reverse=True)


def _add_agents(shown: Sequence[ClusterLine]) -> None:
    lines = {line.cluster.pk: line for line in shown}
    daemonsets = DaemonSet.objects.current().filter(cluster__in=lines)
    columns = ("cluster", "pk", "namespace", "name", "judged_health")
    for owner, pk, namespace, name, judged in daemonsets.values_list(*columns):
        health = Health.UNKNOWN if lines[owner].cluster.is_unknown else Health(judged)
        lines[owner].agents.append(AgentHealth(pk, f"{namespace}/{name}", health))
    for line in shown:
        line.agents.sort(key=lambda agent: (_HEALTH_RANK[agent.health], agent.subject))


def oldest_of(clusters: ClusterQuerySet) -> tuple[Cluster | None, int, int]:
    """The one with the oldest data, dumps last. Then the number of clusters, and of unknown ones."""
    counted = clusters.with_only_freshness("is_recording").annotate(
        number=Window(Count("pk")), known=Window(Count("pk", filter=is_known()))
    )
    ranked = counted.alias(has_no_data=Q(observed_at=None), is_dump=Q(source=Cluster.Source.DUMP))
    first: Any = ranked.order_by("has_no_data", "is_dump", "observed_at").first()
    if first is None:
        return None, 0, 0
    return first if first.observed_at else None, first.number, first.number - first.known


def totals(lines: list[ClusterLine]) -> dict[str, int]:
    return {
        "clusters": len(lines),
        "unknown": sum(line.is_unknown for line in lines),
        "daemonsets": sum(line.healths.total() for line in lines),
        "troubled": sum(line.troubled for line in lines),
        "nodes": sum(line.cluster.node_count for line in lines),
        "down": sum(line.cluster.down_count for line in lines),
        "critical": sum(line.findings[Severity.CRITICAL] for line in lines),
    }


# Its released name.
Agent = AgentHealth
