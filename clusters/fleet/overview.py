"""All that is said of one agent across the fleet. The page, the command, the API and the report share it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from django.db.models import Count

from clusters.analysis.fleet.images import UNKNOWN_VERSION, is_newer, is_numbered, version_order
from clusters.analysis.fleet.pairs import Pair, describe_attribute, describe_pair
from clusters.analysis.vocabulary import Severity
from clusters.analysis.wording import agree, count
from clusters.fleet.directory import Agent, Directory
from clusters.fleet.sightings import AgentRuns, Install, Member, load_runs
from clusters.models import BadPair, Finding
from clusters.models.findings import FindingQuerySet

_DAY_SECONDS = 24 * 3600
_TONES = {"Bad pair": "critical", "Failing": "bad", "Working": "ok", "Idle": "quiet"}


@dataclass
class VersionLine:
    version: str
    clusters: set[str] = field(default_factory=set)
    nodes: int = 0
    failing: int = 0
    restarts: int = 0
    pod_seconds: float = 0

    @property
    def cluster_names(self) -> list[str]:
        return sorted(self.clusters)

    @property
    def failing_share(self) -> float:
        return self.failing / self.nodes

    @property
    def restarts_per_node_day(self) -> float:
        """Over the lives of the pods that run it now. Lives that add up to under an hour count as an hour."""
        return round(self.restarts * _DAY_SECONDS / max(self.pod_seconds, 3600), 2)


class PairLine(NamedTuple):
    row: BadPair
    # With only what the reader's own clusters show.
    pair: Pair
    sentence: str
    clusters: list[str]

    @property
    def where(self) -> str:
        return describe_attribute(self.pair.attribute, self.pair.value)


class RiskLine(NamedTuple):
    member: Member
    install: Install
    reason: str
    is_moving: bool


class Laggard(NamedTuple):
    member: Member
    install: Install
    # Oldest first, each with its number of nodes.
    versions: list[tuple[str, int]]
    nodes: int

    @property
    def behind(self) -> int:
        return sum(nodes for _, nodes in self.versions)


@dataclass
class Overview:
    agent: Agent
    directory: Directory
    # In every cluster that the reader may see.
    everywhere: AgentRuns
    pair_rows: list[BadPair]
    # Open warnings and criticals about its DaemonSets, in the chosen clusters.
    findings: int

    @cached_property
    def runs(self) -> AgentRuns:
        return self.everywhere.within(self.directory.chosen)

    @cached_property
    def versions(self) -> list[VersionLine]:
        """Newest first."""
        lines: dict[str, VersionLine] = {}
        for run in self.runs.runs:
            if run.nodes:
                line = lines.get(run.version) or lines.setdefault(run.version, VersionLine(run.version))
                line.clusters.add(self.directory.chosen[run.install.cluster].name)
                line.nodes += run.nodes
                line.failing += run.failing
                line.restarts += run.restarts
                line.pod_seconds += run.pod_seconds
        return sorted(lines.values(), key=lambda line: version_order(line.version), reverse=True)

    @cached_property
    def leading(self) -> str:
        """The newest version or, where none has a number, the commonest."""
        nodes: Counter[str] = Counter()
        for run in self.everywhere.runs:
            nodes[run.version] += run.nodes
        running = [version for version, _ in (+nodes).most_common() if version != UNKNOWN_VERSION]
        return max(filter(is_numbered, running), key=version_order, default=next(iter(running), ""))

    @cached_property
    def all_pairs(self) -> list[PairLine]:
        lines = (pair_line(row, self.agent, self.directory) for row in self.pair_rows)
        return sorted((line for line in lines if line), key=lambda line: -line.pair.split.failing_with)

    @property
    def pairs(self) -> list[PairLine]:
        return [line for line in self.all_pairs if line.row.status == BadPair.Status.ACTIVE]

    @property
    def ended_pairs(self) -> list[PairLine]:
        return [line for line in self.all_pairs if line.row.status != BadPair.Status.ACTIVE]

    @cached_property
    def at_risk(self) -> list[RiskLine]:
        """Those that are moving towards a pair come first."""
        active = [row for row in self.pair_rows if row.status == BadPair.Status.ACTIVE]
        lines = [
            RiskLine(self.directory.chosen[install.cluster], install, risk.reason, risk.is_moving)
            for install, _, risk in self.runs.risks(active)
        ]
        return sorted(lines, key=lambda line: (not line.is_moving, line.member.name))

    @cached_property
    def lagging(self) -> list[Laggard]:
        """Furthest behind first."""
        behind = defaultdict(list)
        nodes: Counter[Install] = Counter()
        is_behind = {line.version: _lags(line.version, self.leading) for line in self.versions}
        for run in self.runs.runs:
            nodes[run.install] += run.nodes
            if run.nodes and is_behind[run.version]:
                behind[run.install].append((run.version, run.nodes))
        age = {line.version: -place for place, line in enumerate(self.versions)}
        lines = [
            Laggard(self.directory.chosen[install.cluster], install, own, nodes[install])
            for install, own in behind.items()
        ]
        for line in lines:
            line.versions.sort(key=lambda each: age[each[0]])
        return sorted(lines, key=lambda line: (age[line.versions[0][0]], line.member.name))

    @cached_property
    def lacking(self) -> list[Member]:
        having = {install.cluster for install in self.runs.installs}
        return [each for pk, each in self.directory.chosen.items() if each.is_known and pk not in having]

    @cached_property
    def unknown(self) -> list[Member]:
        unseen = {install.cluster for install in self.runs.installs if not install.is_known}
        return [each for pk, each in self.directory.chosen.items() if pk in unseen or not each.is_known]

    @property
    def old_dumps(self) -> str:
        """A sentence, if some of the figures are of the past."""
        members = self.directory.chosen
        old = len({run.install.cluster for run in self.runs.runs if members[run.install.cluster].is_old_dump})
        how = agree(old, "is known only from a dump", "are known only from dumps")
        return f"{count(old, 'cluster')} {how} over a day old." if old else ""

    @property
    def nodes(self) -> int:
        return sum(line.nodes for line in self.versions)

    @property
    def failing(self) -> int:
        return sum(line.failing for line in self.versions)

    @property
    def subjects(self) -> list[str]:
        """The commonest first."""
        return [subject for subject, _ in Counter(each.subject for each in self.runs.installs).most_common()]

    @property
    def standing(self) -> str:
        signs = {
            "Bad pair": self.pairs,
            "Failing": self.failing,
            "At risk": self.at_risk,
            "Needs attention": self.findings,
            "Partly unknown": self.unknown,
        }
        return next((word for word, sign in signs.items() if sign), "Working" if self.versions else "Idle")

    @property
    def tone(self) -> str:
        return _TONES.get(self.standing, "warn")

    @property
    def sentence(self) -> str:
        parts = [f"{line.sentence} {line.pair.cause}".strip() for line in self.pairs[:1]] or [self._spread()]
        if at_risk := len({line.member.pk for line in self.at_risk}):
            parts.append(f"{count(at_risk, 'cluster')} {agree(at_risk, 'is', 'are')} at risk.")
        elif self.findings and not self.failing:
            parts.append(f"It has {count(self.findings, 'open finding')}.")
        if unknown := len(self.unknown):
            parts.append(f"{count(unknown, 'cluster')} {agree(unknown, 'is', 'are')} unknown.")
        return " ".join(filter(None, [*parts, self.old_dumps]))

    def _spread(self) -> str:
        name = self.agent.name
        if not self.versions:
            return f"{name} is not known to run on any node."
        clusters = count(len(set().union(*(line.clusters for line in self.versions))), "cluster")
        where = f"on {count(self.nodes, 'node')} in {clusters}"
        newest, worst = self.versions[0], max(self.versions, key=lambda line: line.failing)
        if len(self.versions) == 1:
            failing = f"{self.failing:,}" if self.failing else "none"
            return f"{name} {newest.version} is {where}, and fails on {failing}."
        spread = f"{name} is {where}, in {count(len(self.versions), 'version')}."
        if self.failing:
            others = f"{self.failing - worst.failing:,} of {self.nodes - worst.nodes:,}"
            return (
                f"{spread} Version {worst.version} fails on {worst.failing:,} of "
                f"{count(worst.nodes, 'node')}, and the others on {others}."
            )
        reach = f" Version {newest.version} has reached {count(newest.nodes, 'node')}."
        return f"{spread}{reach if is_numbered(newest.version) else ''} It fails on none."


def pair_line(row: BadPair, agent: Agent, directory: Directory) -> PairLine | None:
    """None if it fails in no cluster that the reader may see."""
    visible, pair = directory.visible, row.pair
    if not directory.is_whole_fleet:
        pair = pair._replace(witnesses={pk: seen for pk, seen in pair.witnesses.items() if pk in visible})
    if not pair.failing_clusters:
        return None
    names = sorted(visible[pk].name for pk in pair.failing_clusters if pk in visible)
    return PairLine(row, pair, describe_pair(agent.name, pair), names)


def _lags(version: str, leading: str) -> bool:
    if is_numbered(leading):
        return is_newer(leading, version)
    return version not in (leading, UNKNOWN_VERSION)


def overviews(directory: Directory, agents: Sequence[Agent]) -> list[Overview]:
    """In four queries, however many there are."""
    keys = [agent.key for agent in agents]
    runs = load_runs(directory.visible, keys)
    pairs = defaultdict(list)
    for row in BadPair.objects.filter(agent__in=keys).order_by("pk"):
        pairs[row.agent].append(row)
    findings = count_findings(directory, keys)
    return [Overview(each, directory, runs[each.key], pairs[each.key], findings[each.key]) for each in agents]


def open_findings(directory: Directory, agents: Collection[str]) -> FindingQuerySet:
    """An agent that fails nowhere can still be stalled, miss nodes or keep restarting."""
    rows = Finding.objects.open().filter(severity__in=Severity.WARNING.and_worse())
    chosen = rows if directory.is_everything else rows.within(list(directory.chosen))
    return chosen.filter(daemonset__installs__agent__in=agents)


def count_findings(directory: Directory, agents: Collection[str]) -> Counter[str]:
    rows = open_findings(directory, agents).values_list("daemonset__installs__agent")
    return Counter(dict(rows.annotate(Count("pk"))))


def overviews_named(directory: Directory, name: str = "") -> list[Overview]:
    """With no name, of every agent that is in a chosen cluster."""
    if name:
        return overviews(directory, [directory.agent(name)])
    return [each for each in overviews(directory, directory.agents) if each.runs.installs]
