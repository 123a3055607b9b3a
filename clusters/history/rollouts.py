"""When a running rollout should finish."""

from datetime import datetime, timedelta

from clusters.analysis.vocabulary import Health
from clusters.models import Rollout

# The pace of the recent past, so that a stall that has been cleared is soon forgotten.
_PACE_WINDOW = timedelta(minutes=30)


def estimated_finish(rollout: Rollout) -> datetime | None:
    """None unless it is moving."""
    daemonset = rollout.daemonset
    now = daemonset.cluster.observed_at
    if rollout.ended_at or now is None or daemonset.health is not Health.PROGRESSING:
        return None
    since, updated_then = rollout.started_at, 0
    earlier = daemonset.snapshots.filter(at__gte=since, at__lte=now - _PACE_WINDOW)
    if snapshot := earlier.filter(revision_hash=rollout.revision_hash).order_by("-at", "-pk").first():
        since, updated_then = now - _PACE_WINDOW, snapshot.updated
    gained = daemonset.updated - updated_then
    if gained <= 0 or now <= since:
        return None
    # The last pod, once made, still has to start.
    left = max(daemonset.desired - daemonset.down - daemonset.updated, 1)
    return now + (now - since) * left / gained
