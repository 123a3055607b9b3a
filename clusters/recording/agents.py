"""Brings the summaries of a cluster's agents up to date. One that has not changed costs no write."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from hashlib import blake2b

import msgspec

from clusters.analysis.fleet.cohorts import Cohort, remember_cohorts
from clusters.analysis.fleet.identity import Signature, agent_key
from clusters.analysis.fleet.summary import InstallSummary, VersionSummary
from clusters.models import AgentInstall, AgentReview, AgentVersion, BadPair, Cluster, VersionMix
from clusters.models.agents import unpack_cohorts
from clusters.models.incidents import incident_key
from clusters.models.prepared import Prepared

# A rollout is drawn in this many steps for each cluster, so that an autoscaler's churn leaves no rows.
_STEPS = 4
_installs = Prepared(lambda pk: AgentInstall.objects.filter(cluster=pk))
_running_versions = Prepared(lambda pk: AgentVersion.objects.filter(install=pk, ended_at=None))


def checksum_of(value: object) -> str:
    return blake2b(msgspec.msgpack.encode(value), digest_size=8).hexdigest()


def record_agents(
    cluster: Cluster,
    summaries: Sequence[InstallSummary],
    daemonset_ids: Mapping[str, int],
    lacks_daemonsets: bool,
    at: datetime,
) -> None:
    """Also marks the agents whose bad pairs need another look."""
    known = {row.subject: row for row in _installs(cluster.pk)}
    identities = _Identities()
    changed, failing = set(), set()
    for summary in summaries:
        install = known.pop(summary.subject, None) or AgentInstall(cluster=cluster, subject=summary.subject)
        daemonset_id = daemonset_ids[summary.subject]
        checksum = checksum_of((summary, daemonset_id))
        if install.checksum != checksum:
            before = install.agent, install.wanted, install.is_seen
            _identify(install, summary, identities)
            # The cause stays while the finding passes through states that have none.
            if summary.cause.key:
                install.cause_key, install.cause = summary.cause
            install.incident = incident_key(install.agent, install.cause_key)
            install.daemonset_id, install.checksum = daemonset_id, checksum
            install.wanted, install.is_seen, install.removed_at = summary.wanted, summary.is_seen, None
            install.save()
            has_moved = summary.is_seen and _record_versions(install, summary.versions, at)
            if has_moved or before != (install.agent, install.wanted, install.is_seen):
                changed.add(install.agent)
            if summary.is_seen and any(each.failing for run in summary.versions for each in run.cohorts):
                failing.add(install.agent)
    for install in known.values():
        if install.removed_at is None and (install.is_seen or not lacks_daemonsets):
            _record_absence(install, lacks_daemonsets, at)
            changed.add(install.agent)
    # A failure here settles it, with no look at the other clusters.
    AgentReview.objects.bulk_create(AgentReview(agent=agent) for agent in changed & failing)
    if changed - failing:
        request_review(changed - failing)


def request_review(agents: set[str]) -> None:
    """An agent that fails nowhere and has no bad pair needs none."""
    failed = AgentVersion.objects.filter(install__agent__in=agents, failing__gt=0)
    paired = BadPair.objects.filter(agent__in=agents)
    due = {
        *failed.values_list("install__agent", flat=True).distinct(),
        *paired.values_list("agent", flat=True),
    }
    AgentReview.objects.bulk_create(AgentReview(agent=agent) for agent in due)


class _Identities:
    """Which agent each signature in the fleet belongs to. It is read only if a DaemonSet is new."""

    def __init__(self) -> None:
        self._known: dict[Signature, str] | None = None

    def agent_of(self, signature: Signature) -> str:
        if self._known is None:
            rows = AgentInstall.objects.values_list("chosen_name", "agent", *Signature._fields).distinct()
            # An operator's word comes last, and so wins.
            self._known = {Signature(*row[2:]): row[1] for row in sorted(rows)}
        return self._known.setdefault(signature, agent_key(signature, self._known))


def _identify(install: AgentInstall, summary: InstallSummary, identities: _Identities) -> None:
    if install.pk and install.signature == summary.signature:
        return
    # Another image may be a slip in a rollout. It is other software only once it has taken over.
    has_taken_over = [each.version for each in summary.versions] == [summary.wanted] and any(
        cohort.working for cohort in summary.versions[0].cohorts
    )
    if install.pk and not has_taken_over:
        return
    agent = install.agent if install.chosen_name else identities.agent_of(summary.signature)
    if install.pk and agent != install.agent:
        install.versions.all().delete()
        install.mixes.all().delete()
    install.agent = agent
    install.name, install.app, install.repository = summary.signature


def _record_absence(install: AgentInstall, lacks_daemonsets: bool, at: datetime) -> None:
    install.checksum = ""
    if lacks_daemonsets:
        install.is_seen = False
    else:
        install.removed_at, install.wanted = at, ""
        _record_versions(install, (), at)
    install.save()


def _record_versions(install: AgentInstall, versions: Sequence[VersionSummary], at: datetime) -> bool:
    """True if any cohort changed. One more restart of a failing pod changes none."""
    has_moved = False
    rows = {row.version: row for row in _running_versions(install.pk)}
    if returning := _names(versions) - rows.keys():
        rows |= {row.version: row for row in install.versions.filter(version__in=returning)}
    before = {version: row.nodes for version, row in rows.items() if row.nodes}
    gone = [VersionSummary(name, rows[name].digest, (), 0, 0, 0) for name in rows.keys() - _names(versions)]
    for summary in (*versions, *gone):
        row = rows.get(summary.version) or AgentVersion(install=install, version=summary.version)
        remembered = remember_cohorts(
            unpack_cohorts(row.remembered),
            unpack_cohorts(row.cohorts),
            summary.cohorts,
            is_wanted=summary.version == install.wanted,
            on_other_versions=(
                c for each in versions if each.version != summary.version for c in each.cohorts
            ),
        )
        has_moved |= unpack_cohorts(row.cohorts) != summary.cohorts
        row.cohorts, row.remembered = _pack(summary.cohorts), _pack(remembered)
        row.nodes = sum(cohort.nodes for cohort in summary.cohorts)
        row.failing = sum(cohort.failing for cohort in summary.cohorts)
        row.digest, row.restarts, row.pods, row.born = (
            summary.digest,
            summary.restarts,
            summary.pods,
            summary.born,
        )
        row.ended_at = None if summary.cohorts else at
        row.save()
    now = {each.version: sum(cohort.nodes for cohort in each.cohorts) for each in versions}
    if _steps(now) != _steps(before):
        moment = int(at.timestamp())
        install.mixes.filter(until=None).update(until=moment)
        if now:
            VersionMix.objects.create(install=install, since=moment, nodes=msgspec.msgpack.encode(now))
    return has_moved


def _names(versions: Sequence[VersionSummary]) -> set[str]:
    return {each.version for each in versions}


def _pack(cohorts: tuple[Cohort, ...]) -> bytes:
    return msgspec.msgpack.encode(cohorts) if cohorts else b""


def _steps(nodes: Mapping[str, int]) -> dict[str, int]:
    total = sum(nodes.values())
    return {version: number * _STEPS // total for version, number in nodes.items()}
