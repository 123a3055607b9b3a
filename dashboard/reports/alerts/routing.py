"""Compares what a channel was told with what is open, and queues the difference."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from clusters.analysis.vocabulary import Severity
from clusters.models import Cluster, Finding
from dashboard.models import Alert, Channel, Delivery, Notification
from dashboard.reports.alerts import messages, rules
from dashboard.reports.alerts.rules import Problem, problem_of

Told = Mapping[Problem, list[Alert]]


def evaluate(channel_pk: int) -> None:
    with Channel.claim(channel_pk, Q(enabled=True)) as channel:
        if channel is None:
            return
        now = timezone.now()
        since = rules.watched_since(channel, now)
        Channel.objects.filter(pk=channel_pk).update(watched_since=since, watched_until=now)
        clusters = Cluster.objects.in_bulk()
        told = defaultdict(list)
        alerts = Alert.objects.filter(notification__channel=channel, cluster__in=clusters)
        for alert in alerts.order_by("pk"):
            told[problem_of(alert)].append(alert)
        if over := _recovered(channel, told, clusters, now):
            _resolve(channel, {problem: told[problem] for problem in over}, clusters)
        news = [
            row
            for row in _routed(channel, clusters)
            if rules.is_news(row, told.get(problem_of(row), []))
            and not rules.awaits_first_poll(row, clusters[row.cluster_id], now - since)
        ]
        if due := rules.due_together(news, clusters, timedelta(minutes=channel.hold_minutes), now):
            _fire(channel, due, clusters)


@transaction.atomic
def send_test(channel: Channel) -> None:
    """A worker sends it, since that is the way that real alerts go."""
    notification = messages.test(channel)
    notification.save()
    _queue(notification)


def _queue(notification: Notification) -> None:
    channel = notification.channel
    # This message waits behind any that are backing off, so they get another try at once.
    waiting = Delivery.objects.filter(notification__channel=channel, status=Delivery.Status.PENDING)
    waiting.update(next_attempt_at=timezone.now())
    addresses = channel.addresses if channel.kind == Channel.Kind.EMAIL else [""]
    Delivery.objects.bulk_create(Delivery(notification=notification, address=to) for to in addresses)


def _routed(channel: Channel, clusters: Mapping[int, Cluster]) -> list[Finding]:
    findings = Finding.objects.open().unsilenced().filter(cluster__in=clusters)
    findings = findings.filter(
        cluster__in=channel.chosen_clusters(), severity__in=Severity(channel.min_severity).and_worse()
    )
    if channel.codes:
        findings = findings.filter(code__in=channel.codes)
    return list(findings.defer("nodes", "node_times").worst_first())


def _recovered(channel: Channel, told: Told, clusters: Mapping[int, Cluster], now: datetime) -> list[Problem]:
    if not told:
        return []
    still_open = {Problem(*row) for row in Finding.objects.open().values_list(*Problem._fields)}
    closed = [problem for problem in told if problem not in still_open]
    if not closed:
        return []
    recovery = timedelta(minutes=channel.recovery_minutes)
    ended = _ends_since(now - max(recovery, rules.FLAP_RECOVERY) - rules.FLAP_WINDOW)
    return [
        problem
        for problem in closed
        if (seen := rules.known_until(clusters[problem.cluster_id], problem.code, now))
        and rules.has_recovered(ended.get(problem, []), recovery, seen)
    ]


def _ends_since(start: datetime) -> dict[Problem, list[datetime]]:
    ended = defaultdict(list)
    for finding in Finding.objects.filter(resolved_at__gte=start).only(*Problem._fields, "resolved_at"):
        if finding.resolved_at:
            ended[problem_of(finding)].append(finding.resolved_at)
    return ended


@transaction.atomic
def _fire(channel: Channel, findings: list[Finding], clusters: Mapping[int, Cluster]) -> None:
    notification = messages.firing(channel, findings, clusters)
    notification.save()
    Alert.objects.bulk_create(
        Alert(notification=notification, severity=finding.severity, **problem_of(finding)._asdict())
        for finding in findings
    )
    _queue(notification)
    expired = timezone.now() - timedelta(days=settings.RETENTION_DAYS)
    channel.notifications.filter(created_at__lt=expired, alerts=None).delete()


@transaction.atomic
def _resolve(channel: Channel, over: Told, clusters: Mapping[int, Cluster]) -> None:
    alerts = [alert for told in over.values() for alert in told]
    Alert.objects.filter(pk__in=[alert.pk for alert in alerts]).delete()
    finished = Notification.objects.filter(pk__in={alert.notification_id for alert in alerts}, alerts=None)
    notification = messages.resolved(channel, [told[-1] for told in over.values()], clusters)
    notification.closes = [str(incident) for incident in finished.values_list("incident", flat=True)]
    notification.save()
    # An incident stays open until the last of its findings is over.
    if notification.closes or not channel.tracks_incidents:
        _queue(notification)
