"""One line for each agent. The database adds these up, since a fleet can have 10,000 DaemonSets."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from django.db.models import Count, Q, Sum

from clusters.analysis.fleet.images import version_aliases, version_order
from clusters.fleet.directory import Agent, Directory
from clusters.fleet.overview import PairLine, count_findings, pair_line
from clusters.models import AgentInstall, AgentVersion, BadPair


@dataclass
class AgentLine:
    agent: Agent
    clusters: int
    # Those of its clusters that count as no evidence.
    unknown: int
    nodes_by_version: Counter[str] = field(default_factory=Counter)
    failing: int = 0
    findings: int = 0
    pairs: list[PairLine] = field(default_factory=list)

    @property
    def versions(self) -> list[tuple[str, int]]:
        """Newest first."""
        return sorted(self.nodes_by_version.items(), key=lambda each: version_order(each[0]), reverse=True)

    @property
    def nodes(self) -> int:
        return self.nodes_by_version.total()


def roster(directory: Directory) -> list[AgentLine]:
    """Worst first."""
    known = [pk for pk, member in directory.chosen.items() if member.is_known]
    installs = AgentInstall.objects.current().within(list(directory.chosen))
    counts = installs.values_list("agent").annotate(
        clusters=Count("cluster", distinct=True),
        known=Count("cluster", distinct=True, filter=Q(is_seen=True, cluster__in=known)),
    )
    agents = {agent.key: agent for agent in directory.agents}
    lines = {key: AgentLine(agents[key], total, total - seen) for key, total, seen in counts if key in agents}

    running = AgentVersion.objects.within(known).filter(install__is_seen=True)
    sums = defaultdict(list)
    for key, *figures in running.values_list("install__agent", "version", "digest").annotate(
        Sum("nodes"), Sum("failing")
    ):
        sums[key].append(figures)
    findings = count_findings(directory, list(lines))
    for key, line in lines.items():
        line.findings = findings[key]
        tags = version_aliases((version, digest) for version, digest, _, _ in sums[key])
        for version, _, nodes, failing in sums[key]:
            if nodes:
                line.nodes_by_version[tags.get(version, version)] += nodes
                line.failing += failing
    for row in BadPair.objects.filter(status=BadPair.Status.ACTIVE, agent__in=lines).order_by("pk"):
        if pair := pair_line(row, agents[row.agent], directory):
            lines[row.agent].pairs.append(pair)
    return sorted(
        lines.values(), key=lambda line: (not line.pairs, -line.failing, -line.findings, -line.unknown)
    )
