"""Loads what every cluster's summary says of one agent."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from clusters.analysis.fleet.cohorts import Cohort, Sighting, with_memory
from clusters.analysis.fleet.images import spellings_of, version_aliases
from clusters.analysis.fleet.risk import Risk, risk_of
from clusters.analysis.policy import KnownPair
from clusters.models import AgentInstall, AgentVersion, BadPair, Cluster
from clusters.models.agents import unpack_cohorts
from clusters.models.cluster import DUMP_IS_OLD_AFTER, ClusterQuerySet

_INSTALL_COLUMNS = ("pk", "cluster", "subject", "daemonset", "wanted", "removed_at", "is_seen")
_VERSION_COLUMNS = (
    *("install", "version", "digest", "nodes", "failing"),
    *("restarts", "pods", "born", "cohorts", "remembered"),
)


class Member(NamedTuple):
    """A cluster. A page reads a thousand of these, which is too many to make model instances of."""

    pk: int
    name: str
    labels: dict[str, str]
    observed_at: datetime | None
    is_known: bool
    is_old_dump: bool


class Install(NamedTuple):
    pk: int
    cluster: int
    subject: str
    daemonset: int | None
    wanted: str
    is_removed: bool
    # Whether its cluster is known, and its latest data showed its pods.
    is_known: bool


class Run(NamedTuple):
    """One version in one install."""

    install: Install
    version: str
    digest: str
    nodes: int
    failing: int
    restarts: int
    pod_seconds: float
    cohorts_packed: bytes
    remembered_packed: bytes


def with_known_agents() -> ClusterQuerySet:
    return (
        Cluster.objects.known()
        .exclude(missing__icontains="daemonsets")
        .exclude(summary_checksum="")
        .order_by()
    )


def load_members(clusters: QuerySet[Cluster]) -> dict[int, Member]:
    known = set(with_known_agents().values_list("pk", flat=True))
    rows = clusters.order_by("name").values_list("pk", "name", "labels", "observed_at", "source")
    old, dump = timezone.now() - DUMP_IS_OLD_AFTER, Cluster.Source.DUMP.value
    return {
        pk: Member(pk, name, labels, at, pk in known, source == dump and at is not None and at < old)
        for pk, name, labels, at, source in rows
    }


@dataclass
class AgentRuns:
    installs: list[Install]
    # Only of the installs that are known: the others are no evidence.
    runs: list[Run]
    tags: dict[str, str]

    def within(self, clusters: Mapping[int, Member]) -> "AgentRuns":
        installs = [each for each in self.installs if each.cluster in clusters]
        return AgentRuns(installs, [run for run in self.runs if run.install.cluster in clusters], self.tags)

    @cached_property
    def running(self) -> dict[Install, list[tuple[str, Cohort]]]:
        running: dict[Install, list[tuple[str, Cohort]]] = defaultdict(list)
        for run in self.runs:
            running[run.install].extend((run.version, each) for each in unpack_cohorts(run.cohorts_packed))
        return running

    def current(self) -> list[Sighting]:
        return [Sighting(install.cluster, *each) for install, own in self.running.items() for each in own]

    def remembered(self) -> list[Sighting]:
        return [
            Sighting(run.install.cluster, run.version, cohort, is_current=False)
            for run in self.runs
            for cohort in unpack_cohorts(run.remembered_packed)
        ]

    def all_evidence(self) -> list[Sighting]:
        return with_memory([*self.current(), *self.remembered()])

    def risks(self, pairs: Iterable[BadPair]) -> list[tuple[Install, BadPair, Risk]]:
        found = []
        for row in pairs:
            pair = known_pair(row)
            for install, running in self.running.items():
                if not install.is_removed and (risk := risk_of(pair, install.wanted, running)):
                    found.append((install, row, risk))
        return found


def load_runs(members: Mapping[int, Member], agents: Collection[str]) -> dict[str, AgentRuns]:
    """By the agent's key, in two queries."""
    installs, versions = defaultdict(list), defaultdict(list)
    stored = AgentInstall.objects.filter(agent__in=agents)
    for agent, *row in stored.values_list("agent", *_INSTALL_COLUMNS):
        if row[1] in members:
            installs[agent].append(row)
    for row in AgentVersion.objects.filter(install__agent__in=agents).values_list(*_VERSION_COLUMNS):
        versions[row[0]].append(row[1:])
    return {agent: _assemble(installs[agent], versions, members) for agent in agents}


def _assemble(
    rows: list[list[Any]], versions: Mapping[int, list[tuple[Any, ...]]], members: Mapping[int, Member]
) -> AgentRuns:
    tags = version_aliases(version[:2] for row in rows for version in versions[row[0]])
    installs, runs = [], []
    for pk, cluster, subject, daemonset, wanted, removed_at, is_seen in rows:
        member = members[cluster]
        is_removed, is_known = removed_at is not None, is_seen and member.is_known
        install = Install(pk, cluster, subject, daemonset, tags.get(wanted, wanted), is_removed, is_known)
        if not is_removed:
            installs.append(install)
        for version, digest, nodes, failing, restarts, pods, born, *packed in (
            versions[pk] if is_known else ()
        ):
            seconds = pod_seconds(pods, born, member.observed_at)
            name = tags.get(version, version)
            runs.append(Run(install, name, digest, nodes, failing, restarts, seconds, *packed))
    return AgentRuns(installs, runs, tags)


def known_pair(row: BadPair, subjects: Iterable[str] = (), software: Iterable[str] = ()) -> KnownPair:
    versions = (*spellings_of(row.version), *row.digests)
    return KnownPair(versions, row.attribute, row.value, tuple(sorted(subjects)), tuple(sorted(software)))


def pod_seconds(pods: int, born: int, observed_at: datetime | None) -> float:
    """How long the pods had lived, all together, when their cluster was last read."""
    return max(pods * observed_at.timestamp() - born, 0) if observed_at else 0
