"""/metrics, read from the database at each scrape. No series names a node."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from clusters import liveness
from clusters.analysis.vocabulary import Health
from clusters.models import Cluster, DaemonSet, Finding, Heartbeat
from clusters.models.grants import Person
from clusters.recording.findings import unrecorded_findings
from dashboard.api.auth import CHALLENGE, NEEDS_TOKEN, Token
from dashboard.reports.alerts.rules import known_until
from dashboard.reports.delivery import unsent_counts

Samples = Mapping[tuple[str, ...], float]


@login_not_required
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if not Token()(request):
        return HttpResponse(NEEDS_TOKEN, "text/plain; charset=utf-8", status=401, headers=CHALLENGE)
    return HttpResponse(generate_latest(Fleet(request.user)), CONTENT_TYPE_PLAIN_0_0_4)


class Fleet(Collector):
    def __init__(self, user: Person | None = None) -> None:
        self.user = user

    def collect(self) -> Iterator[Metric]:
        clusters, now = Cluster.objects.visible_to(self.user).in_bulk(), timezone.now()
        yield from _clusters(list(clusters.values()), now)
        yield from _daemonsets(clusters)
        yield from _findings(clusters, now)
        yield from _processes(self.user)


def _gauge(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    gauge = GaugeMetricFamily(f"everynode_{name}", meaning, labels=labels.split())
    for values, value in samples.items():
        gauge.add_metric(values, value)
    return gauge


def _clusters(clusters: list[Cluster], now: datetime) -> Iterator[Metric]:
    unknown: Samples = {(each.name,): each.is_unknown for each in clusters}
    yield _gauge("cluster_unknown", "1 while nothing current is known of the cluster.", "cluster", unknown)
    ages: Samples = {
        (each.name,): (now - each.observed_at).total_seconds() for each in clusters if each.observed_at
    }
    yield _gauge("cluster_data_age_seconds", "The age of the cluster's latest data.", "cluster", ages)
    known = [each for each in clusters if not each.is_unknown]
    yield _gauge("cluster_nodes", "Nodes.", "cluster", {(each.name,): each.node_count for each in known})
    down: Samples = {(each.name,): each.down_count for each in known}
    yield _gauge("cluster_nodes_down", "Nodes that are not Ready.", "cluster", down)


def _daemonsets(clusters: Mapping[int, Cluster]) -> Iterator[Metric]:
    """While a cluster is unknown its counts are left out, since old ones would pass for current."""
    columns = ("cluster", "namespace", "name", "judged_health", "covered", "eligible", "down")
    rows = {}
    for row in DaemonSet.objects.current().filter(cluster__in=clusters).only(*columns):
        row.cluster = clusters[row.cluster_id]
        rows[row.cluster.name, row.namespace, row.name] = row, row.health
    labels = "cluster namespace daemonset"
    healths: Samples = {(*key, each): each == health for key, (_, health) in rows.items() for each in Health}
    yield _gauge(
        "daemonset_health", "1 for the DaemonSet's health, 0 for the others.", f"{labels} health", healths
    )
    known = {key: row for key, (row, _) in rows.items() if not row.cluster.is_unknown}
    for column, meaning in (
        ("covered", "Nodes that have an available pod."),
        ("eligible", "Nodes that are neither excluded nor down."),
        ("down", "Nodes that match but are down."),
    ):
        counts: Samples = {key: getattr(row, column) for key, row in known.items()}
        yield _gauge(f"daemonset_nodes_{column}", meaning, labels, counts)


def _findings(clusters: Mapping[int, Cluster], now: datetime) -> Iterator[Metric]:
    rows = Finding.objects.open().filter(cluster__in=clusters)
    totals: dict[tuple[str, ...], float] = {}
    ages: dict[tuple[str, ...], float] = {}
    for silenced, findings in (("false", rows.unsilenced()), ("true", rows.silenced())):
        groups = findings.values_list("cluster", "code", "severity")
        for pk, code, severity, total, since in groups.annotate(n=Count("pk"), since=Min("persisting_since")):
            key = clusters[pk].name, code, severity, silenced
            totals[key] = total
            if seen := known_until(clusters[pk], code, now):
                ages[key] = max(0, (seen - since).total_seconds())
    for row, is_silenced in unrecorded_findings(Cluster.objects.filter(pk__in=clusters)):
        key = row.cluster.name, row.code, row.severity, "true" if is_silenced else "false"
        totals[key], ages[key] = 1, (now - row.opened_at).total_seconds()
    labels = "cluster code severity silenced"
    yield _gauge("findings", "Open findings.", labels, totals)
    yield _gauge(
        "finding_persisting_seconds", "The longest that one node has had such a finding.", labels, ages
    )


def _processes(user: Person | None) -> Iterator[Metric]:
    beats: Samples = {(beat.name,): beat.seen_at.timestamp() for beat in Heartbeat.objects.all()}
    yield _gauge("heartbeat_timestamp_seconds", "When a background process was last alive.", "process", beats)
    latest = Cluster.objects.visible_to(user).polled().aggregate(at=Max("attempted_at"))["at"]
    polled: Samples = {(): latest.timestamp()} if latest else {}
    yield _gauge("last_poll_timestamp_seconds", "When the latest poll of any cluster ended.", "", polled)
    yield _gauge("polling_stopped", "1 if the poller has stopped.", "", {(): liveness.polling_stopped()})
    yield _gauge("poll_backlog", "Clusters whose poll is overdue.", "", {(): liveness.backlog(user)})
    unsent: Samples = {(status,): total for status, total in unsent_counts(user).items()}
    yield _gauge("deliveries", "Unsent reports and alerts. Failed ones count for a day.", "status", unsent)
