"""Judges an Observation and records it: in one transaction, or not at all."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from clusters.analysis.assessment import assess
from clusters.analysis.endings import Endings
from clusters.analysis.verdicts import Assessment
from clusters.kube.observation import Cursor, Observation
from clusters.models import Cluster
from clusters.recording import store
from clusters.recording.daemonsets import record_daemonsets
from clusters.recording.findings import mark_reachable, mark_unreachable, record_findings
from clusters.recording.fleet import record_fleet
from clusters.recording.ledgers import record_outage
from clusters.recording.nodes import record_nodes
from clusters.recording.pairs import quick_to_review, review_agents
from clusters.recording.policy import policy_for
from clusters.recording.requirements import follow_renames, record_standings
from clusters.recording.states import record_states

# Recording is all computation, so threads gain nothing by overlapping; and on SQLite, each would hold
# the write lock for as long as all of them took.
_one_at_a_time = threading.RLock()


@contextmanager
def _locked(cluster: Cluster) -> Iterator[Cluster | None]:
    """The cluster as it is now, or None if it was deleted or pointed at another server meanwhile."""
    with _one_at_a_time, transaction.atomic():
        current = Cluster.objects.locked(cluster.pk)
        yield current if current and store.identity(current) == store.identity(cluster) else None
    if current:
        for field in Cluster._meta.concrete_fields:
            setattr(cluster, field.attname, getattr(current, field.attname))


def record(cluster: Cluster, observation: Observation, cursor: Cursor | None = None) -> bool:
    """False if the cluster is gone, or a newer observation is already recorded."""
    with _locked(cluster) as current:
        if current is None or _has_newer_than(current, observation.observed_at):
            return False
        summarised = current.summary_checksum
        assessment = _judge(current, observation, cursor, store.load(current), observation.observed_at)
        _extend_span(current, observation.observed_at)
        mark_reachable(current)
        now = timezone.now()
        counts = {"node_count": len(observation.nodes), "down_count": len(assessment.down_nodes)}
        _set(
            current,
            observed_at=observation.observed_at,
            recorded_at=now,
            attempted_at=now,
            failures=0,
            error_kind="",
            error="",
            server_version=observation.server_version,
            missing=list(observation.missing),
            **({} if "nodes" in observation.missing else counts),
        )
    if current.summary_checksum != summarised:
        review_pairs(quick_to_review(current))
    return True


def record_failure(cluster: Cluster, started_at: datetime, kind: str, message: str) -> None:
    """Keeps the last data, and makes its health unknown."""
    with _locked(cluster) as current:
        if current and not _has_newer_than(current, started_at):
            now = timezone.now()
            _set(current, attempted_at=now, failures=current.failures + 1, error_kind=kind, error=message)
            mark_unreachable(current, now)


def rejudge(cluster: Cluster) -> None:
    """Judges the stored observation again, after a requirement, waiver or pool label has changed."""
    with _locked(cluster) as current:
        if current and (stored := store.load(current)).observation:
            at = timezone.now() if current.goes_stale else stored.observation.observed_at
            _judge(current, stored.observation, stored.cursor, stored, at)


def review_pairs(agents: Collection[str] | None = None) -> None:
    """Looks for the bad pairs of agents that have changed, and warns the clusters that are in their way."""
    for cluster in Cluster.objects.filter(pk__in=review_agents(agents)):
        rejudge(cluster)


def rejudge_lapsed_waivers() -> None:
    """No poll comes to an imported cluster to notice that a waiver has expired."""
    lapsed = {"waivers__expires_at__gt": F("stored__judged_at"), "waivers__expires_at__lte": timezone.now()}
    for cluster in Cluster.objects.filter(source=Cluster.Source.DUMP, **lapsed).distinct():
        rejudge(cluster)


def _has_newer_than(cluster: Cluster, moment: datetime) -> bool:
    if cluster.observed_at is None:
        return False
    # A poll from the future means that our clock was set back. It must not shut out all later ones.
    return moment < cluster.observed_at and not (cluster.goes_stale and cluster.observed_at > timezone.now())


def _judge(
    cluster: Cluster,
    observation: Observation,
    cursor: Cursor | None,
    stored: store.Stored,
    judged_at: datetime,
) -> Assessment:
    policy = policy_for(cluster)
    assessment = assess(observation, policy, stored.memory, stored.observation)
    at, first = observation.observed_at, stored.observation is None
    node_ids = {}
    if "nodes" not in observation.missing:
        node_ids = record_nodes(cluster, observation.nodes, assessment.pools, at, first)
    rows = record_daemonsets(cluster, assessment, observation, first)
    states = {row.pk: verdict.nodes for row, verdict in zip(rows, assessment.daemonsets, strict=True)}
    record_states(cluster, states, node_ids, at)
    daemonset_ids = {row.subject: row.pk for row in rows}
    if policy.required:
        follow_renames(cluster)
    found = (*assessment.findings, *record_standings(cluster, policy, observation, assessment))
    record_findings(cluster, found, daemonset_ids, judged_at, Endings(observation, assessment, policy))
    record_fleet(cluster, observation, assessment, policy, daemonset_ids, judged_at)
    store.save(cluster, observation, cursor, assessment.memory, stored)
    return assessment


def _extend_span(cluster: Cluster, at: datetime) -> None:
    last = cluster.observed_at
    if cluster.is_watched_until(at):
        cluster.spans.filter(ended_at=last).update(ended_at=at)
    else:
        cluster.spans.create(started_at=at, ended_at=at)
        if last is not None:
            record_outage(cluster, last, at)


def _set(cluster: Cluster, **values: object) -> None:
    for name, value in values.items():
        setattr(cluster, name, value)
    cluster.save(update_fields=values)
