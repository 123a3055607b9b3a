"""Judges an Observation and records it: in one transaction, or not at all."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from clusters import right_of_way
from clusters.analysis.endings import Endings
from clusters.kube.observation import Cursor, Observation
from clusters.models import Cluster, ObservedSpan
from clusters.models.prepared import Prepared, save_changes, update_rows
from clusters.recording import kept, store
from clusters.recording.daemonsets import record_changed_daemonsets
from clusters.recording.drafts import Draft, make_draft
from clusters.recording.findings import mark_reachable, mark_unreachable, record_findings
from clusters.recording.fleet import record_fleet
from clusters.recording.ledgers import record_outage
from clusters.recording.nodes import record_nodes
from clusters.recording.pairs import quick_to_review, review_agents
from clusters.recording.pools import record_pool_objects
from clusters.recording.requirements import follow_renames, record_standings
from clusters.recording.states import record_states

# Threads gain nothing by overlapping here; and on SQLite, each would hold the write lock for as long as all
# of them took.
_one_at_a_time = threading.RLock()
_locked_cluster = Prepared(lambda pk: Cluster.objects.select_for_update().filter(pk=pk).order_by())


@contextmanager
def _locked(cluster: Cluster) -> Iterator[Cluster | None]:
    """The cluster as it is now, or None if it was deleted or pointed at another server meanwhile."""
    with _one_at_a_time, transaction.atomic():
        current = _locked_cluster.first(cluster.pk)
        with right_of_way.taken():
            yield current if current and store.identity(current) == store.identity(cluster) else None
    if current:
        for field in Cluster._meta.concrete_fields:
            setattr(cluster, field.attname, getattr(current, field.attname))


# For a change that must be recorded in one piece with an observation.
locked = _locked


def record(
    cluster: Cluster,
    observation: Observation,
    cursor: Cursor | None = None,
    stored: store.Stored | None = None,
) -> bool:
    """False if the cluster is gone, or a newer observation is already recorded.

    A caller that has loaded what is `stored` can pass it on. It need not be current.
    """
    draft = make_draft(cluster, observation, stored or store.load(cluster))
    with _locked(cluster) as current:
        if current is None or _has_newer_than(current, observation.observed_at):
            return False
        has_new_pools = record_pool_objects(current, observation, draft.stored.observation)
        if has_new_pools or not draft.holds_for(current):
            draft = make_draft(current, observation, store.load(current))
        summarised, assessment = current.summary_checksum, draft.judgement.assessment
        written = _write(current, draft, cursor, observation.observed_at)
        _extend_span(current, observation.observed_at)
        mark_reachable(current)
        now = timezone.now()
        counts = {"node_count": len(observation.nodes), "down_count": len(assessment.down_nodes)}
        save_changes(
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
    if current.goes_stale:
        kept.put(current.pk, written)
    if current.summary_checksum != summarised and (agents := quick_to_review(current)):
        review_pairs(agents)
    return True


def record_failure(cluster: Cluster, started_at: datetime, kind: str, message: str) -> None:
    """Keeps the last data, and makes its health unknown."""
    with _locked(cluster) as current:
        if current and not _has_newer_than(current, started_at):
            now = timezone.now()
            save_changes(
                current, attempted_at=now, failures=current.failures + 1, error_kind=kind, error=message
            )
            mark_unreachable(current, now)


def rejudge(cluster: Cluster) -> None:
    """Judges the stored observation again, after a requirement, waiver or pool label has changed."""
    draft = _draft_again(cluster)
    with _locked(cluster) as current:
        if current and not (draft and draft.holds_for(current)):
            draft = _draft_again(current)
        if current and draft:
            at = timezone.now() if current.goes_stale else draft.judgement.observation.observed_at
            _write(current, draft, draft.stored.cursor, at)


def _draft_again(cluster: Cluster) -> Draft | None:
    stored = store.load(cluster)
    return make_draft(cluster, stored.observation, stored, must_write=True) if stored.observation else None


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
    # Data from the future means that some clock is wrong. It must not shut out all later ones.
    return moment < cluster.observed_at and cluster.observed_at <= timezone.now()


def _write(cluster: Cluster, draft: Draft, cursor: Cursor | None, judged_at: datetime) -> kept.Kept:
    judgement, before = draft.judgement, draft.stored.kept
    rows = before.rows if before and draft.is_recorded else _write_verdicts(cluster, draft, judged_at)
    memory, is_news = judgement.assessment.memory, not draft.is_recorded
    version = store.save(cluster, judgement.observation, cursor, memory, draft.stored, draft.packing, is_news)
    return kept.Kept(version, judgement, rows, draft.packing)


def _write_verdicts(cluster: Cluster, draft: Draft, judged_at: datetime) -> kept.Rows:
    observation, assessment, policy = draft.judgement.observation, draft.judgement.assessment, draft.policy
    at, first, before = observation.observed_at, draft.stored.observation is None, draft.stored.kept
    node_ids = {}
    if "nodes" not in observation.missing:
        node_ids = record_nodes(cluster, observation.nodes, assessment.pools, at, first, before)
    ids = record_changed_daemonsets(cluster, draft.judgement, first, before)
    verdicts = dict(zip(ids, assessment.daemonsets, strict=True))
    states = {pk: verdict.nodes for pk, verdict in verdicts.items()}
    record_states(cluster, states, node_ids, at, before.rows if before else None)
    daemonset_ids = {verdict.daemonset.subject: pk for pk, verdict in verdicts.items()}
    if policy.required:
        follow_renames(cluster)
    found = (*assessment.findings, *record_standings(cluster, policy, observation, assessment))
    endings = Endings(observation, assessment, policy, observation is not draft.stored.observation)
    record_findings(cluster, found, daemonset_ids, judged_at, endings)
    summaries = draft.summaries or ()
    record_fleet(cluster, draft.judgement, summaries, daemonset_ids, judged_at)
    return kept.Rows(node_ids, states, summaries, at)


def _extend_span(cluster: Cluster, at: datetime) -> None:
    last = cluster.observed_at
    if last and cluster.is_watched_until(at):
        update_rows(ObservedSpan, {"cluster": cluster.pk, "ended_at": last}, ended_at=at)
    else:
        cluster.spans.create(started_at=at, ended_at=at)
        if last is not None:
            record_outage(cluster, last, at)
