"""Every cluster in a line, worst first."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Count, Sum

from clusters.analysis.vocabulary import Health, Severity
from clusters.models import Cluster, DaemonSet, Finding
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

    @property
    def troubled(self) -> int:
        return sum(agent.health in NEEDS_ATTENTION for agent in self.agents)

    @property
    def severities(self) -> list[tuple[Severity, int]]:
        return [(severity, self.findings[severity]) for severity in Severity if self.findings[severity]]

    @property
    def badness(self) -> tuple[int, ...]:
        counts, hit = self.findings, self.nodes_hit
        critical, warning = Severity.CRITICAL, Severity.WARNING
        return (
            self.cluster.is_unknown,
            *(bool(counts[critical]), hit[critical], counts[critical]),
            *(bool(counts[warning] or self.troubled), hit[warning], self.troubled, counts[warning]),
        )


def cluster_lines(clusters: Iterable[Cluster]) -> list[ClusterLine]:
    lines = {cluster.pk: ClusterLine(cluster) for cluster in clusters}
    unknown = {pk for pk, line in lines.items() if line.cluster.is_unknown}
    daemonsets = DaemonSet.objects.current().filter(cluster__in=lines)
    for owner, pk, namespace, name, judged in daemonsets.values_list(
        "cluster", "pk", "namespace", "name", "judged_health"
    ):
        health = Health.UNKNOWN if owner in unknown else Health(judged)
        lines[owner].agents.append(AgentHealth(pk, f"{namespace}/{name}", health))
    findings = Finding.objects.open().unsilenced().filter(cluster__in=lines)
    tallies = findings.values_list("cluster", "severity").annotate(Count("pk"), Sum("node_count"))
    for owner, severity, number, nodes in tallies:
        lines[owner].nodes_hit[severity] = nodes
        lines[owner].findings[severity] = number
    for row, silenced in unrecorded_findings(Cluster.objects.filter(pk__in=unknown)):
        if not silenced:
            lines[row.cluster_id].findings[row.severity] += 1
    for line in lines.values():
        line.agents.sort(key=lambda agent: (_HEALTH_RANK[agent.health], agent.subject))
    return sorted(lines.values(), key=lambda line: line.badness, reverse=True)


def totals(lines: list[ClusterLine]) -> dict[str, int]:
    return {
        "clusters": len(lines),
        "unknown": sum(line.cluster.is_unknown for line in lines),
        "daemonsets": sum(len(line.agents) for line in lines),
        "troubled": sum(line.troubled for line in lines),
        "nodes": sum(line.cluster.node_count for line in lines),
        "down": sum(line.cluster.down_count for line in lines),
        "critical": sum(line.findings[Severity.CRITICAL] for line in lines),
    }


# Its released name.
Agent = AgentHealth
