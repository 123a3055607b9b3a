"""Compares what a channel was told with what is open, and queues the difference."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from clusters.analysis.vocabulary import Code, Severity
from clusters.fleet.incidents import late_warnings
from clusters.models import Cluster, Finding
from dashboard.models import Alert, Channel, Delivery, Notification
from dashboard.reports.alerts import messages, rules, spreading
from dashboard.reports.alerts.behind import news_of_lag
from dashboard.reports.alerts.flapping import count_earlier_spells
from dashboard.reports.alerts.following import Told, told_to
from dashboard.reports.alerts.rules import Problem, problem_of


def evaluate(channel_pk: int) -> None:
    with Channel.claim(channel_pk, Q(enabled=True)) as channel:
        if channel is None:
            return
        now = timezone.now()
        since = rules.watched_since(channel, now)
        Channel.objects.filter(pk=channel_pk).update(watched_since=since, watched_until=now)
        with transaction.atomic():
            if lag := news_of_lag(channel, now):
                _queue(lag)
        clusters = Cluster.objects.in_bulk()
        told = told_to(channel, clusters)
        if over := _recovered(channel, told, clusters, now):
            _resolve(channel, {problem: told[problem] for problem in over}, clusters)
        news = [
            row
            for row in _routed(channel, clusters)
            if rules.is_news(row, told.get(problem_of(row), []))
            and not rules.awaits_first_poll(row, clusters[row.cluster_id], now - since)
        ]
        hold = timedelta(minutes=channel.hold_minutes)
        count_earlier_spells(news, hold, now)
        if due := rules.due_together(news, clusters, hold, now):
            _tell(channel, due, told, clusters, now)


def _tell(
    channel: Channel, due: list[Finding], told: Told, clusters: Mapping[int, Cluster], now: datetime
) -> None:
    spreads = spreading.spreads_among(due, told)
    for spread in spreads:
        if not spreading.must_wait(spread, channel, now):
            _fire_spread(channel, spread, clusters)
    taken = {finding.pk for spread in spreads for finding in spread.news}
    if rest := [finding for finding in due if finding.pk not in taken]:
        _fire(channel, rest, clusters)


@transaction.atomic
def send_test(channel: Channel) -> None:
    """A worker sends it, since that is the way that real alerts go."""
    tests = Delivery.objects.filter(notification__channel=channel, notification__kind=Notification.Kind.TEST)
    if tests.filter(status=Delivery.Status.PENDING, attempts=0).exists():
        return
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
        wanted = Q(code__in=channel.codes)
        if Code.REQUIRED_AGENT_MISSING in channel.codes:
            wanted |= ~Q(requirements=[])
        findings = findings.filter(wanted)
    rows = list(findings.defer("nodes", "node_times", "absences").worst_first())
    if channel.codes or not any(row.code == Code.BAD_PAIR_AHEAD for row in rows):
        return rows
    late = set(late_warnings().values_list("pk", flat=True))
    return [row for row in rows if row.pk not in late]


def _recovered(channel: Channel, told: Told, clusters: Mapping[int, Cluster], now: datetime) -> list[Problem]:
    closed = [
        problem
        for problem, alerts in told.items()
        if all(alert.finding is None or alert.finding.resolved_at for alert in alerts)
    ]
    if not closed:
        return []
    recovery = timedelta(minutes=channel.recovery_minutes)
    ended = _ends_since(now - max(recovery, rules.FLAP_RECOVERY) - rules.FLAP_WINDOW - rules.SIBLING_WAIT)
    over = [
        problem
        for problem in closed
        if (seen := rules.known_until(clusters[problem.cluster_id], problem.code, now))
        and rules.has_recovered(ended.get(problem, []), recovery, seen)
    ]
    if channel.tracks_incidents:
        return over
    # What fired in one message resolves in one, unless the rest is long in coming.
    unfinished = _messages(told, told.keys() - set(over))
    impatient = [each for each in over if rules.has_waited_for_siblings(ended.get(each, []), recovery, now)]
    waiting = unfinished - _messages(told, impatient)
    return [problem for problem in over if waiting.isdisjoint(_messages(told, [problem]))]


def _messages(told: Told, problems: Iterable[Problem]) -> set[int]:
    return {alert.notification_id for problem in problems for alert in told[problem]}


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
    _note_told(notification, findings)
    _queue(notification)
    expired = timezone.now() - timedelta(days=settings.RETENTION_DAYS)
    channel.notifications.filter(created_at__lt=expired, alerts=None).delete()


@transaction.atomic
def _fire_spread(channel: Channel, spread: spreading.Spread, clusters: Mapping[int, Cluster]) -> None:
    first = spread.alerts[0].notification
    notification = messages.spreading(channel, spread, clusters)
    if channel.tracks_incidents:
        notification.incident = first.incident
    notification.save()
    _note_told(first, spread.news)
    _queue(notification)


def _note_told(notification: Notification, findings: list[Finding]) -> None:
    Alert.objects.bulk_create(
        Alert(
            notification=notification,
            finding=finding,
            severity=finding.severity,
            **problem_of(finding)._replace(code=finding.code)._asdict(),
        )
        for finding in findings
    )


@transaction.atomic
def _resolve(channel: Channel, over: Told, clusters: Mapping[int, Cluster]) -> None:
    alerts = [alert for told in over.values() for alert in told]
    Alert.objects.filter(pk__in=[alert.pk for alert in alerts]).delete()
    finished = Notification.objects.filter(pk__in={alert.notification_id for alert in alerts}, alerts=None)
    as_told = {problem_of(alert): alert for alert in alerts}
    notification = messages.resolved(channel, list(as_told.values()), clusters)
    notification.closes = [str(incident) for incident in finished.values_list("incident", flat=True)]
    notification.save()
    # An incident stays open until the last of its findings is over.
    if notification.closes or not channel.tracks_incidents:
        _queue(notification)
