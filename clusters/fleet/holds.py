"""Acknowledges or silences an incident once, for all of its findings."""

from collections.abc import Iterable
from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from clusters.fleet.incidents import findings_of
from clusters.models import AgentInstall, Cluster, Finding, IncidentHold
from clusters.models.grants import Role, reach_of
from clusters.models.prepared import Prepared

Kind = IncidentHold.Kind
_holds = Prepared(
    lambda pk: IncidentHold.objects.filter(
        incident__in=AgentInstall.objects.filter(cluster=pk).values("incident")
    )
)


@transaction.atomic
def hold(incident: str, kind: Kind, user: User, reason: str, until: datetime) -> None:
    IncidentHold.objects.filter(incident=incident, kind=kind, user=user).delete()
    row = IncidentHold.objects.create(
        incident=incident, kind=kind, user=user, reason=reason, expires_at=until
    )
    _give(row, findings_of(incident).visible_to(user, Role.OPERATOR))


@transaction.atomic
def release(incident: str, kind: Kind, user: User) -> None:
    holds = IncidentHold.objects.filter(incident=incident, kind=kind)
    # A cluster that has recovered meanwhile still has its silence.
    held = Finding.objects.filter(Q(pk__in=holds.values("findings")) | Q(pk__in=findings_of(incident)))
    for finding in held.visible_to(user, Role.OPERATOR):
        if kind == Kind.SILENCE:
            finding.silences().delete()
        elif finding.resolved_at is None:
            finding.unacknowledge()
    (holds if reach_of(user).everywhere(Role.OPERATOR) else holds.filter(user=user)).delete()


def extend_holds(cluster: Cluster) -> None:
    """To the findings of a cluster that an incident has spread to."""
    for row in _holds(cluster.pk):
        if row.expires_at <= timezone.now():
            continue
        if row.kind == Kind.ACKNOWLEDGEMENT and not row.findings.filter(resolved_at=None).exists():
            # Unlike a silence, it ends with the incident. This is a new one.
            row.delete()
        elif reach_of(row.user).allows(Role.OPERATOR, cluster.labels):
            _give(row, findings_of(row.incident).filter(cluster=cluster).exclude(pk__in=row.findings.all()))


def _give(row: IncidentHold, findings: Iterable[Finding]) -> None:
    findings = list(findings)
    for finding in findings:
        act = finding.silence if row.kind == Kind.SILENCE else finding.acknowledge
        act(row.user.get_username(), row.reason, row.expires_at)
    row.findings.add(*findings)
