"""Opens a rollout when a DaemonSet's revision changes, and closes it with its outcome."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from clusters.analysis.index import latest
from clusters.analysis.verdicts import DaemonSetVerdict
from clusters.analysis.vocabulary import BROKEN_STATES, Health, State
from clusters.kube.observation import Observation
from clusters.models import DaemonSet, Rollout


def follow_rollout(
    before: DaemonSet, running: Rollout | None, verdict: DaemonSetVerdict, observation: Observation
) -> None:
    """`before` is the DaemonSet's row as the previous observation left it."""
    if not verdict.revision_hash:
        return
    if running and running.revision_hash != verdict.revision_hash:
        undone = verdict.revision_hash == running.previous_hash
        outcome = Rollout.Outcome.ROLLED_BACK if undone else Rollout.Outcome.SUPERSEDED
        end_rollout(running, outcome, observation.observed_at)
        running = _start(before, verdict, observation, running.unavailable_before)
    elif (
        verdict.revision_hash != before.revision_hash
        and not running
        and (before.revision_hash or verdict.progress.old)
    ):
        running = _start(before, verdict, observation, _unavailable(before.state_counts))
    if running is None:
        return
    if verdict.health is Health.STALLED and not running.ever_stalled:
        running.ever_stalled = True
        running.save(update_fields=["ever_stalled"])
    if _is_complete(running, verdict):
        end_rollout(running, Rollout.Outcome.COMPLETED, observation.observed_at)


def end_rollout(rollout: Rollout | None, outcome: Rollout.Outcome, at: datetime) -> None:
    if rollout:
        rollout.outcome, rollout.ended_at = outcome, at
        rollout.save(update_fields=["outcome", "ended_at"])


def _start(
    before: DaemonSet, verdict: DaemonSetVerdict, observation: Observation, unavailable: int
) -> Rollout:
    current, earlier = verdict.revisions[:1], verdict.revisions[1:2]
    return before.rollouts.create(
        revision_number=current[0].number if current else 0,
        revision_hash=verdict.revision_hash,
        images=(current and current[0].images) or verdict.daemonset.images,
        previous_hash=before.revision_hash or (earlier[0].hash if earlier else ""),
        previous_images=earlier[0].images if earlier else before.images,
        started_at=_started_at(verdict, observation),
        unavailable_before=unavailable,
    )


def _started_at(verdict: DaemonSetVerdict, observation: Observation) -> datetime:
    made_at = [revision.created_at for revision in verdict.revisions]
    # A rollback reuses an old revision, whose age says nothing of the rollout's.
    if not made_at or made_at[0] is None or made_at[0] < latest(*made_at):
        return observation.observed_at
    by_our_clock = made_at[0] + (observation.observed_at - observation.cluster_time)
    return min(by_our_clock, observation.observed_at)


def _unavailable(state_counts: Mapping[State, int]) -> int:
    return sum(state_counts.get(state, 0) for state in (*BROKEN_STATES, State.STARTING))


def _is_complete(rollout: Rollout, verdict: DaemonSetVerdict) -> bool:
    progress = verdict.progress
    if progress.old or verdict.health is Health.UNKNOWN:
        return False
    if not verdict.nodes:
        return progress.available >= progress.desired
    return _unavailable(Counter(node.state for node in verdict.nodes.values())) <= rollout.unavailable_before
