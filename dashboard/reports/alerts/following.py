"""Keeps an alert on its problem, as that is renamed, comes back, or goes on as another finding."""

from collections import defaultdict
from collections.abc import Iterable

from clusters.models import Finding
from dashboard.models import Alert, Channel
from dashboard.reports.alerts.rules import Problem, problem_of

Told = dict[Problem, list[Alert]]

_LONG_FIELDS = ("nodes", "node_times", "absences", "message", "fix")


def told_to(channel: Channel, cluster_ids: Iterable[int]) -> Told:
    """The channel's alerts, oldest first, by the problem that each is about now."""
    rows = Alert.objects.filter(notification__channel=channel, cluster__in=cluster_ids)
    rows = rows.select_related("finding").defer(*(f"finding__{name}" for name in _LONG_FIELDS))
    alerts = list(rows.order_by("pk"))
    _adopt_latest_spells(_by_problem(alerts))
    return _by_problem(alerts)


def _by_problem(alerts: list[Alert]) -> Told:
    told = defaultdict(list)
    for alert in alerts:
        _follow(alert)
        told[problem_of(alert.finding or alert)].append(alert)
    return dict(told)


def _follow(alert: Alert) -> None:
    while alert.finding and alert.finding.successor:
        alert.finding = alert.finding.successor
        alert.save(update_fields=["finding"])
    finding = alert.finding
    if finding and finding.subject_kind == alert.subject_kind and finding.subject != alert.subject:
        alert.subject = finding.subject
        alert.save(update_fields=["subject"])


def _adopt_latest_spells(told: Told) -> None:
    loose = {
        problem: alerts
        for problem, alerts in told.items()
        if any(alert.finding is None or alert.finding.resolved_at for alert in alerts)
    }
    if not loose:
        return
    oldest = min(alert.finding_id or 0 for alerts in loose.values() for alert in alerts)
    spells = Finding.objects.filter(cluster__in={problem.cluster_id for problem in loose}, pk__gte=oldest)
    latest = {problem_of(row): row for row in spells.defer(*_LONG_FIELDS).order_by("pk")}
    for problem, alerts in loose.items():
        for alert in alerts:
            if (row := latest.get(problem)) and row.pk != alert.finding_id:
                alert.finding = row
                alert.save(update_fields=["finding"])
