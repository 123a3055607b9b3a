"""Brings the DaemonSet rows up to an Assessment, with a snapshot and events for each change."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

import msgspec

from clusters.analysis.endings import why_left_out
from clusters.analysis.health import coverage_of
from clusters.analysis.reassessing import Judgement
from clusters.analysis.verdicts import Assessment, DaemonSetVerdict
from clusters.analysis.vocabulary import EventKind, Health, State
from clusters.analysis.wording import listing
from clusters.kube.observation import Observation
from clusters.models import Cluster, DaemonSet, DaemonSetSnapshot, Rollout, TimelineEvent
from clusters.models.prepared import Prepared, save_changes
from clusters.recording.kept import Kept
from clusters.recording.rollouts import end_rollout, follow_rollout

Values = dict[str, Any]

# In `pool_counts`, before a revision's hash: the nodes that it still serves during a surge.
SERVED_BY = "served_by:"
_daemonset = Prepared(lambda pk: DaemonSet.objects.filter(pk=pk))
_running_rollouts = Prepared(
    lambda pk: Rollout.objects.filter(daemonset__cluster=pk, outcome=Rollout.Outcome.RUNNING)
)


def record_daemonsets(
    cluster: Cluster, assessment: Assessment, observation: Observation, first: bool
) -> list[DaemonSet]:
    """Gives the rows in the assessment's order. The DaemonSets of a `first` observation are not new."""
    at = observation.observed_at
    known = {row.uid: row for row in cluster.daemonsets.current()}
    rollouts = {rollout.daemonset_id: rollout for rollout in _running_rollouts(cluster.pk)}
    rows = []
    for verdict in assessment.daemonsets:
        row = known.pop(verdict.daemonset.uid, None) or _add(cluster, verdict, at, announce=not first)
        _record(row, rollouts.get(row.pk), verdict, assessment.pools, observation)
        rows.append(row)
    for row in known.values():
        is_replaced = any(each.subject == row.subject for each in rows)
        if not is_replaced and (reason := why_left_out(observation, row.subject)):
            _mark_unseen(row, reason, cluster.observed_at or at, at)
        else:
            _update(row, {}, {"removed_at": at}, at)
            _note(row, at, EventKind.DAEMONSET_REMOVED, "Was deleted.")
            end_rollout(rollouts.get(row.pk), Rollout.Outcome.REMOVED, at)
    return rows


def record_changed_daemonsets(
    cluster: Cluster, judgement: Judgement, first: bool, before: Kept | None
) -> list[int]:
    """Gives the row IDs in the assessment's order. Given `before`, only the rows that differ are read."""
    assessment, observation = judgement.assessment, judgement.observation
    if before is None or _surroundings(before.judgement) != _surroundings(judgement):
        return [row.pk for row in record_daemonsets(cluster, assessment, observation, first)]
    ids = list(before.rows.states)
    rollouts = {rollout.daemonset_id: rollout for rollout in _running_rollouts(cluster.pk)}
    for pk, old, new in zip(ids, before.judgement.assessment.daemonsets, assessment.daemonsets, strict=True):
        if new != old:
            _record(_daemonset(pk)[0], rollouts.get(pk), new, assessment.pools, observation)
    return ids


def _surroundings(judgement: Judgement) -> tuple[object, ...]:
    """All that the rows depend on, but for each one's verdict."""
    observation = judgement.observation
    left_out = observation.missing, observation.skipped_daemonsets, observation.only_namespaces
    return [each.uid for each in observation.daemonsets], judgement.assessment.pools, left_out


def _record(
    row: DaemonSet,
    rollout: Rollout | None,
    verdict: DaemonSetVerdict,
    pools: Mapping[str, str],
    observation: Observation,
) -> None:
    at = observation.observed_at
    follow_rollout(row, rollout, verdict, observation)
    _note_revision(row, verdict, at)
    _update(row, _facts(verdict), _details(verdict, pools) | _note_health(row, verdict, at), at)


def _mark_unseen(row: DaemonSet, reason: str, last_seen: datetime, at: datetime) -> None:
    if row.judged_health != Health.UNKNOWN:
        was = f"It was {row.judged_health} when last seen, at {last_seen.astimezone(UTC):%Y-%m-%d %H:%M} UTC."
        _update(row, {"judged_health": Health.UNKNOWN.value, "summary": f"{reason} {was}"}, {}, at)


def _add(cluster: Cluster, verdict: DaemonSetVerdict, at: datetime, announce: bool) -> DaemonSet:
    daemonset = verdict.daemonset
    # A restored etcd can bring back one that was deleted.
    row, _ = cluster.daemonsets.update_or_create(
        uid=daemonset.uid,
        defaults={
            "namespace": daemonset.namespace,
            "name": daemonset.name,
            "health_since": at,
            "removed_at": None,
        },
    )
    if announce:
        _note(
            row,
            at,
            EventKind.DAEMONSET_ADDED,
            f"Was created, with {listing(daemonset.images) or 'no image'}.",
        )
    return row


def _update(row: DaemonSet, facts: Values, details: Values, at: datetime) -> None:
    has_new_health = facts.get("judged_health", row.judged_health) != row.judged_health
    changed = save_changes(row, **facts, **details, **({"health_since": at} if has_new_health else {}))
    # The wording of a crash loop changes at every poll, while nothing else does.
    if changed.keys() & (facts.keys() - {"summary"}):
        fields = [
            field.name
            for field in DaemonSetSnapshot._meta.fields
            if field.name not in ("id", "at", "daemonset")
        ]
        row.snapshots.create(at=at, **{name: getattr(row, name) for name in fields})


def _as_json(value: object) -> Any:
    """The form in which a JSON column reads back, so that an unchanged value compares equal."""
    return msgspec.json.decode(msgspec.json.encode(value))


def _facts(verdict: DaemonSetVerdict) -> Values:
    progress = verdict.progress
    facts: Values = _as_json(
        {
            "judged_health": verdict.health,
            "summary": verdict.summary,
            **msgspec.structs.asdict(verdict.coverage),
            "desired": progress.desired,
            "updated": progress.updated,
            "available": progress.available,
            "state_counts": Counter(map(attrgetter("state"), verdict.nodes.values())),
            "revision_hash": verdict.revision_hash,
            "images": verdict.daemonset.images,
            **msgspec.structs.asdict(verdict.daemonset.status),
        }
    )
    return facts


def _details(verdict: DaemonSetVerdict, pools: Mapping[str, str]) -> Values:
    details: Values = _as_json(
        {
            # Only in a dump that was edited can these change under one UID.
            "namespace": verdict.daemonset.namespace,
            "name": verdict.daemonset.name,
            "definition": verdict.daemonset,
            "revisions": verdict.revisions,
            "suspects": verdict.suspects,
            "hints": verdict.hints,
            "causes": verdict.causes,
            "blocking_nodes": verdict.blocking_nodes,
            "notes": verdict.notes,
            "pool_counts": _pool_counts(verdict, pools),
        }
    )
    if verdict.health is not Health.UNKNOWN:
        details["last_known_health"] = verdict.health.value
    return details


def _pool_counts(verdict: DaemonSetVerdict, pools: Mapping[str, str]) -> dict[str, dict[str, int]]:
    states: dict[str, Counter[State]] = defaultdict(Counter)
    covered: Counter[str] = Counter()
    served: dict[str, Counter[str]] = defaultdict(Counter)
    facts = map(attrgetter("state", "covered", "served_by"), verdict.nodes.values())
    alike = Counter(zip(map(pools.get, verdict.nodes), facts, strict=True))
    for (pool, (state, is_covered, served_by)), number in alike.items():
        states[pool or ""][state] += number
        covered[pool or ""] += number * is_covered
        if served_by and is_covered:
            served[pool or ""][SERVED_BY + served_by] += number
    return {
        pool: {
            **{state.value: number for state, number in counts.items()},
            **served[pool],
            "covered": covered[pool],
            "eligible": coverage_of(counts, covered[pool]).eligible,
        }
        for pool, counts in states.items()
    }


def _note(row: DaemonSet, at: datetime, kind: EventKind, message: str) -> None:
    TimelineEvent.objects.create(cluster_id=row.cluster_id, daemonset=row, at=at, kind=kind, message=message)


def _note_revision(row: DaemonSet, verdict: DaemonSetVerdict, at: datetime) -> None:
    if row.revision_hash and verdict.revision_hash not in ("", row.revision_hash):
        name = f"Revision {verdict.revisions[0].number}" if verdict.revisions else "A new revision"
        _note(row, at, EventKind.REVISION, f"{name}, with {listing(verdict.daemonset.images) or 'no image'}.")


def _note_health(row: DaemonSet, verdict: DaemonSetVerdict, at: datetime) -> Values:
    # Under an autoscaler, every new node would otherwise add two events for each agent.
    only_starting = verdict.health is Health.PROGRESSING and not verdict.progress.old
    if verdict.health == row.noted_health or (only_starting and row.noted_health == Health.HEALTHY):
        return {}
    if row.noted_health:
        _note(
            row, at, EventKind.HEALTH, f"Went from {row.noted_health} to {verdict.health}. {verdict.summary}"
        )
    return {"noted_health": verdict.health.value}
