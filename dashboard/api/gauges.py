"""What /metrics measures, read from the database at each scrape. No series names a node."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

from django.db.models import Max, QuerySet
from django.utils import timezone

from clusters import liveness
from clusters.analysis.vocabulary import Code, Health
from clusters.models import Cluster, DaemonSet, Finding, Heartbeat
from clusters.models.grants import Person
from clusters.recording.findings import unrecorded_findings
from dashboard.reports.alerts.rules import known_until
from dashboard.reports.delivery import unsent_counts

Key = tuple[str, ...]
Samples = Mapping[Key, float]


class _DaemonSet(NamedTuple):
    key: Key
    health: str
    # Empty while the cluster is unknown, since old counts would pass for current.
    counts: Mapping[str, int]


class Reading:
    """Reads each table at most once, and only if a gauge asks."""

    def __init__(self, chosen: QuerySet[Cluster], user: Person | None, only_current: bool = False) -> None:
        self.chosen, self.user, self.only_current, self.now = chosen, user, only_current, timezone.now()

    @cached_property
    def clusters(self) -> dict[int, Cluster]:
        columns = ("name", "source", "error", "created_at", "observed_at", "recorded_at")
        return self.chosen.only(*columns, "node_count", "down_count").in_bulk()

    @cached_property
    def known(self) -> dict[int, Cluster]:
        return {pk: cluster for pk, cluster in self.clusters.items() if not cluster.is_unknown}

    @cached_property
    def daemonsets(self) -> list[_DaemonSet]:
        columns = ("cluster", "namespace", "name", "judged_health", "covered", "eligible", "down")
        rows = DaemonSet.objects.current().filter(cluster__in=self.clusters).values_list(*columns)
        found = []
        for pk, namespace, name, health, covered, eligible, down in rows:
            key, counts = (self.clusters[pk].name, namespace, name), {}
            if pk in self.known:
                counts = {"covered": covered, "eligible": eligible, "down": down}
            found.append(_DaemonSet(key, health if counts else Health.UNKNOWN.value, counts))
        return found

    @cached_property
    def findings(self) -> tuple[Samples, Samples]:
        """How many are open, and for how long."""
        rows = Finding.objects.open().filter(cluster__in=self.clusters)
        totals: dict[Key, float] = {}
        ages: dict[Key, float] = {}
        columns = ("cluster", "code", "severity", "is_silenced", "persisting_since", "unconfirmed_since")
        for pk, code, severity, is_silenced, since, until, unmet in rows.with_silence().values_list(
            *columns, "requirements"
        ):
            name, silenced = self.clusters[pk].name, "true" if is_silenced else "false"
            totals[name, code, severity, silenced] = totals.get((name, code, severity, silenced), 0) + 1
            if seen := known_until(self.clusters[pk], code, self.now):
                # A rule about required agents must also fire for one that crashes.
                for each in (code, Code.REQUIRED_AGENT_MISSING.value) if unmet else (code,):
                    key: Key = name, each, severity, silenced
                    ages[key] = max(ages.get(key, 0), ((until or seen) - since).total_seconds())
        for row, is_silenced in unrecorded_findings(self.chosen):
            key = row.cluster.name, row.code, row.severity, "true" if is_silenced else "false"
            totals[key], ages[key] = 1, (self.now - row.opened_at).total_seconds()
        return totals, ages

    @cached_property
    def polling(self) -> str:
        return liveness.condition()


class Gauge(NamedTuple):
    name: str
    meaning: str
    labels: str
    read: Callable[[Reading], Samples]


def _data_ages(reading: Reading) -> Samples:
    observed = {each.name: each.observed_at for each in reading.clusters.values()}
    return {(name,): (reading.now - at).total_seconds() for name, at in observed.items() if at}


def _healths(reading: Reading) -> Samples:
    if reading.only_current:
        return {(*row.key, row.health): 1 for row in reading.daemonsets}
    healths = [each.value for each in Health]
    return {(*row.key, each): each == row.health for row in reading.daemonsets for each in healths}


def _node_counts(column: str, meaning: str) -> Gauge:
    def read(reading: Reading) -> Samples:
        return {row.key: row.counts[column] for row in reading.daemonsets if row.counts}

    return Gauge(f"daemonset_nodes_{column}", meaning, "cluster namespace daemonset", read)


def _last_poll(reading: Reading) -> Samples:
    latest = Cluster.objects.visible_to(reading.user).polled().aggregate(at=Max("attempted_at"))["at"]
    return {(): latest.timestamp()} if latest else {}


GAUGES = (
    Gauge(
        "cluster_unknown",
        "1 while nothing current is known of the cluster.",
        "cluster",
        lambda reading: {(each.name,): pk not in reading.known for pk, each in reading.clusters.items()},
    ),
    Gauge("cluster_data_age_seconds", "The age of the cluster's latest data.", "cluster", _data_ages),
    Gauge(
        "cluster_nodes",
        "Nodes.",
        "cluster",
        lambda reading: {(each.name,): each.node_count for each in reading.known.values()},
    ),
    Gauge(
        "cluster_nodes_down",
        "Nodes that are not Ready.",
        "cluster",
        lambda reading: {(each.name,): each.down_count for each in reading.known.values()},
    ),
    Gauge(
        "daemonset_health",
        "1 for the DaemonSet's health, 0 for the others.",
        "cluster namespace daemonset health",
        _healths,
    ),
    _node_counts("covered", "Nodes that have an available pod."),
    _node_counts("eligible", "Nodes that are neither excluded nor down."),
    _node_counts("down", "Nodes that match but are down."),
    Gauge(
        "findings", "Open findings.", "cluster code severity silenced", lambda reading: reading.findings[0]
    ),
    Gauge(
        "finding_persisting_seconds",
        "The longest that one node has had such a finding.",
        "cluster code severity silenced",
        lambda reading: reading.findings[1],
    ),
    Gauge(
        "heartbeat_timestamp_seconds",
        "When a background process was last alive.",
        "process",
        lambda _: {(beat.name,): beat.seen_at.timestamp() for beat in Heartbeat.objects.all()},
    ),
    Gauge("last_poll_timestamp_seconds", "When the latest poll of any cluster ended.", "", _last_poll),
    Gauge(
        "polling_stopped",
        "1 if the poller has stopped.",
        "",
        lambda reading: {(): reading.polling == "stopped"},
    ),
    Gauge(
        "polling_behind",
        "1 while a cluster is unknown only because the workers have not got to it.",
        "",
        lambda reading: {(): reading.polling == "behind"},
    ),
    Gauge(
        "poll_backlog",
        "Clusters whose poll is overdue.",
        "",
        lambda reading: {(): liveness.backlog(reading.user)},
    ),
    Gauge(
        "deliveries",
        "Unsent reports and alerts. Failed ones count for a day.",
        "status",
        lambda reading: {(status,): total for status, total in unsent_counts(reading.user).items()},
    ),
)
