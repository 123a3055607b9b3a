"""When to alert, and when to say that it is over. The time is an argument."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from clusters.analysis.persistence import FLAP_GAP
from clusters.analysis.persistence import FLAP_SPELLS as FLAP_SPELLS
from clusters.analysis.vocabulary import Code, Severity, same_problem
from clusters.models import Cluster, Finding
from dashboard.models import Alert, Channel

# Findings that begin this close together share a message.
GROUP_WINDOW = timedelta(minutes=1)
# A longer pause between ticks means that Everynode was down. Its pollers then get a while to catch up.
DOWNTIME = timedelta(seconds=90)
CATCH_UP = timedelta(minutes=1)
FLAP_WINDOW = timedelta(hours=1)
FLAP_RECOVERY = FLAP_GAP
# How long a resolution waits for the other findings of its message.
SIBLING_WAIT = timedelta(minutes=30)


class Problem(NamedTuple):
    """What the successive rows of a flapping finding have in common."""

    cluster_id: int
    code: str
    subject_kind: str
    subject: str


def problem_of(row: Finding | Alert) -> Problem:
    return Problem(row.cluster_id, same_problem(row.code)[0], row.subject_kind, row.subject)


def known_until(cluster: Cluster, code: str, now: datetime) -> datetime | None:
    """Up to when we know whether such a finding is open; None while the cluster's findings are stale."""
    if code == Code.CLUSTER_UNREACHABLE or not cluster.goes_stale:
        return now
    return None if cluster.is_unknown else cluster.recorded_at


def watched_since(channel: Channel, now: datetime) -> datetime:
    since, until = channel.watched_since, channel.watched_until
    return since if since and until and now - until <= DOWNTIME else now


def awaits_first_poll(finding: Finding, cluster: Cluster, watched_for: timedelta) -> bool:
    """Stale only because Everynode itself was down, which is over by now."""
    return finding.code == Code.CLUSTER_UNREACHABLE and not cluster.error and watched_for < CATCH_UP


def is_news(finding: Finding, told: Iterable[Alert]) -> bool:
    """A problem is told once, and again only if it becomes more severe."""
    return not any(alert.severity in Severity(finding.severity).and_worse() for alert in told)


def due_together(
    findings: Iterable[Finding], clusters: Mapping[int, Cluster], hold: timedelta, now: datetime
) -> list[Finding]:
    """Those seen to outlast the hold time; or none yet, if a short wait would make one message of two."""
    due: list[Finding] = []
    holding: list[Finding] = []
    for finding in findings:
        if seen := known_until(clusters[finding.cluster_id], finding.code, now):
            seen = finding.unconfirmed_since or seen
            (due if not hold or seen - finding.persisting_since >= hold else holding).append(finding)
    if not due:
        return []
    window_end = min(finding.persisting_since for finding in due) + GROUP_WINDOW
    others_coming = any(finding.persisting_since <= window_end for finding in holding)
    # Wait two windows: one for related findings to open, and one for a poll to confirm the last.
    return [] if others_coming and now < window_end + hold + GROUP_WINDOW else due


def has_recovered(ended: Sequence[datetime], recovery: timedelta, seen: datetime) -> bool:
    """`ended` is when each spell of a problem ended."""
    away = _time_away_needed(ended, recovery)
    return not ended or not away or seen - max(ended) >= away


def has_waited_for_siblings(ended: Sequence[datetime], recovery: timedelta, now: datetime) -> bool:
    return not ended or now - max(ended) >= _time_away_needed(ended, recovery) + SIBLING_WAIT


def _time_away_needed(ended: Sequence[datetime], recovery: timedelta) -> timedelta:
    """One that keeps coming back must stay away longer."""
    last = max(ended, default=None)
    is_flapping = last and sum(last - moment <= FLAP_WINDOW for moment in ended) >= FLAP_SPELLS
    return max(recovery, FLAP_RECOVERY) if is_flapping else recovery
