"""Gathers what a report says, in a number of queries that does not depend on the size of the fleet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from django.db.models import QuerySet

from clusters.analysis.vocabulary import Health, Severity
from clusters.analysis.wording import agree, count, listing
from clusters.fleet.directory import Directory
from clusters.fleet.overview import Overview, overviews_named
from clusters.history.availability import Availability, availabilities
from clusters.models import Cluster, DaemonSet, Finding, Requirement
from clusters.recording.findings import unrecorded_findings
from dashboard.reports import happenings, problems
from dashboard.reports.agents import versions_section
from dashboard.reports.links import link
from dashboard.reports.outline import Scope, Section

# Gmail clips a message at 102 kB.
_URGENT_SHOWN, _AGENTS_SHOWN, _OTHERS_SHOWN = 25, 50, 10
_HEALTH_TONES = {Health.UNKNOWN: "warn", Health.STALLED: "bad", Health.DEGRADED: "bad", Health.HEALTHY: "ok"}


@dataclass(frozen=True)
class ReportedAgent:
    daemonset: DaemonSet
    health: Health
    period: Availability

    @property
    def url(self) -> str:
        return link("daemonset", self.daemonset.pk)

    @property
    def tone(self) -> str:
        return _HEALTH_TONES.get(self.health, "quiet")

    @property
    def gap(self) -> int:
        return self.daemonset.eligible - self.daemonset.covered


@dataclass(frozen=True)
class Contents:
    name: str
    scope: Scope
    findings: list[Finding]
    silenced: set[int]
    urgent: Section
    before_agents: list[Section]
    agents: list[ReportedAgent]
    after_agents: list[Section]
    omitted_agents: int = 0
    across_the_fleet: Sequence[Overview] = ()
    idle_requirements: Sequence[Requirement] = ()

    @property
    def severity(self) -> str:
        if self.urgent.entries:
            return self.urgent.entries[0].label
        return "" if self.scope.clusters else Severity.WARNING.value

    @property
    def headline(self) -> str:
        old = sum(cluster.is_old_dump for cluster in self.scope.clusters.values())
        caveat = f"; {count(old, 'cluster')} known only from {agree(old, 'an old dump', 'old dumps')}"
        return self._verdict() + (caveat if old else "")

    def _verdict(self) -> str:
        if not (total := self.urgent.total):
            return self.urgent.if_empty.rstrip(".")
        headline = f"{count(total, 'finding')} {agree(total, 'needs', 'need')} action"
        unknown = sum(cluster.is_unknown for cluster in self.scope.clusters.values())
        return f"{headline}; {count(unknown, 'cluster')} unknown" if unknown else headline

    @property
    def extent(self) -> str:
        clusters = self.scope.clusters.values()
        agents, nodes = len(self.agents) + self.omitted_agents, sum(each.node_count for each in clusters)
        return f"{count(len(clusters), 'cluster')}, {count(nodes, 'node')}, {count(agents, 'agent')}"

    def failure(self, severity: Severity) -> str:
        """Why a pipeline that gates on this severity must stop, or "" if it need not."""
        if not self.scope.clusters:
            return "There are no clusters, so nothing was checked."
        if unknown := [cluster.name for cluster in self.scope.clusters.values() if cluster.is_unknown]:
            return f"Nothing current is known of {listing(unknown)}."
        severe = sum(finding.severity in severity.and_worse() for finding in self.findings)
        if severe:
            return f"{count(severe, 'open finding')} of severity {severity} or worse."
        if self.idle_requirements and Severity.WARNING in severity.and_worse():
            names = [each.name for each in self.idle_requirements]
            return f"No cluster matches the selector of {listing(names)}."
        unjudged = [agent.daemonset.subject for agent in self.agents if agent.health is Health.UNKNOWN]
        return f"Nothing current is known of {listing(unjudged)}." if unjudged else ""

    def abridged(self) -> Self:
        return replace(
            self,
            urgent=self.urgent.cut_to(_URGENT_SHOWN),
            before_agents=[section.cut_to(_OTHERS_SHOWN) for section in self.before_agents],
            agents=self.agents[:_AGENTS_SHOWN],
            omitted_agents=len(self.agents[_AGENTS_SHOWN:]),
            after_agents=[section.cut_to(_OTHERS_SHOWN) for section in self.after_agents],
        )


def gather(clusters: QuerySet[Cluster], start: datetime, end: datetime, name: str) -> Contents:
    """Times are worded in the current time zone."""
    scope = Scope.of(clusters, start, end)
    rows = Finding.objects.open().filter(cluster__in=scope.clusters)
    findings = list(rows.defer("node_times").worst_first())
    silenced = set(rows.silenced().values_list("pk", flat=True))
    # They are told apart by ID, and have none yet.
    for number, (row, is_silenced) in enumerate(unrecorded_findings(clusters), start=1):
        row.pk = -number
        findings.insert(number - 1, row)
        if is_silenced:
            silenced.add(row.pk)
    agents = _agents(scope)
    unknown = [agent.daemonset for agent in agents if agent.health is Health.UNKNOWN]
    directory = Directory.limited_to(clusters)
    fleet = list(scope.clusters.values())
    idle = problems.idle_requirements(fleet) if fleet and directory.is_whole_fleet else []
    urgent, also_open = problems.open_sections(scope, findings, silenced, unknown, idle)
    before = [problems.new_findings(scope, findings), problems.resolved_findings(scope, findings), also_open]
    overviews = overviews_named(directory)
    after = [
        versions_section(overviews, len(scope.clusters)),
        happenings.removed_agents(scope),
        happenings.rollouts(scope),
        happenings.node_changes(scope),
        happenings.version_drift(scope),
        happenings.pool_changes(scope),
        happenings.polling_gaps(scope),
    ]
    return Contents(name, scope, findings, silenced, urgent, before, agents, after, 0, overviews, idle)


def _agents(scope: Scope) -> list[ReportedAgent]:
    current = DaemonSet.objects.current().filter(cluster__in=scope.clusters)
    daemonsets = list(current.defer("definition", "revisions", "pool_counts").order_by("namespace", "name"))
    for daemonset in daemonsets:
        daemonset.cluster = scope.clusters[daemonset.cluster_id]
    periods = availabilities(daemonsets, scope.start, scope.end)
    agents = [ReportedAgent(daemonset, daemonset.health, periods[daemonset.pk]) for daemonset in daemonsets]
    rank = {health: place for place, health in enumerate(Health)}
    return sorted(agents, key=lambda agent: (rank[agent.health], -agent.gap, agent.period.healthy))


# Its released name.
Agent = ReportedAgent
