"""Rows for tests that are about telling people, not about judging clusters."""

from django.utils import timezone

from clusters.models import Cluster, Finding
from clusters.secrets import seal
from dashboard.models import Channel
from dashboard.reports.alerts.services import service_name


def polled_cluster(name="prod"):
    now = timezone.now()
    return Cluster.objects.create(name=name, source="kubeconfig", observed_at=now, recorded_at=now)


def open_finding(cluster, subject="agents/log-shipper", **fields):
    now = timezone.now()
    usual = {
        "code": "daemonset-degraded",
        "severity": "warning",
        "subject_kind": "daemonset",
        "message": "Failing on node-1.",
        "fix": "Read its log.",
        "opened_at": now,
        "persisting_since": now,
    }
    return Finding.objects.create(cluster=cluster, subject=subject, **usual | fields)


def resolve(finding):
    Finding.objects.filter(pk=finding.pk).update(resolved_at=timezone.now())


def channel_to(url, name="on-call", **fields):
    sealed = {"sealed_url": seal(url.encode()), "service": service_name(url)}
    return Channel.objects.create(name=name, kind="apprise", **sealed, **fields)
