"""An incident is one alert. Clusters that join it later are told of as its spread, and resolve with it."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from clusters.analysis.vocabulary import HEALTH_CODES, Severity
from clusters.fleet.incidents import Incident, incidents_among
from clusters.models import Finding
from dashboard.models import Alert, Channel, Notification
from dashboard.reports.alerts.following import Told

# The least time between two messages about one incident, unless it becomes more severe.
QUIET_SPELL = timedelta(minutes=5)


class Spread(NamedTuple):
    # With only the findings that the channel was told of, or is about to be.
    incident: Incident
    news: list[Finding]
    # The alerts that it already has, oldest first.
    alerts: list[Alert]

    @property
    def new_clusters(self) -> list[str]:
        told = {alert.cluster_id for alert in self.alerts}
        return sorted({part.cluster_name for part in self.incident.parts if part.cluster not in told})

    @property
    def is_more_severe(self) -> bool:
        return not any(
            alert.severity in Severity(self.incident.severity).and_worse() for alert in self.alerts
        )


def incidents_of(findings: Iterable[Finding]) -> list[Incident]:
    ids = [finding.pk for finding in findings if finding.code in HEALTH_CODES]
    return incidents_among(Finding.objects.filter(pk__in=ids)) if len(ids) > 1 else []


def spreads_among(due: Sequence[Finding], told: Told) -> list[Spread]:
    alerts = sorted((alert for own in told.values() for alert in own), key=lambda alert: alert.pk)
    still_open = [alert.finding for alert in alerts if alert.finding and not alert.finding.resolved_at]
    spreads = []
    for incident in incidents_of([*due, *still_open]) if still_open else ():
        ids = {part.finding for part in incident.parts}
        news = [finding for finding in due if finding.pk in ids]
        earlier = [alert for alert in alerts if alert.finding_id in ids]
        if news and earlier:
            spreads.append(Spread(incident, news, earlier))
    return spreads


def must_wait(spread: Spread, channel: Channel, now: datetime) -> bool:
    recent = channel.notifications.filter(kind=Notification.Kind.FIRING, created_at__gt=now - QUIET_SPELL)
    keys = {item.get("incident") for items in recent.values_list("items", flat=True) for item in items}
    return spread.incident.key in keys and not spread.is_more_severe
