"""Each required agent, with where it must run and where it does not."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.utils import timezone

from clusters.analysis.vocabulary import Code
from clusters.models import Cluster, Finding, Requirement
from dashboard.displays.health import finding_rows


class RequirementRow(NamedTuple):
    requirement: Requirement
    scope: list[Cluster]
    unmet: list[Finding]
    unknown_clusters: int
    is_waived: bool


def requirement_rows(requirements: Sequence[Requirement]) -> list[RequirementRow]:
    names = [requirement.name for requirement in requirements]
    findings = Finding.objects.open().filter(code=Code.REQUIRED_AGENT_MISSING, subject__in=names)
    unmet = defaultdict(list)
    for finding in finding_rows(findings.order_by("-node_count", "pk")):
        unmet[finding.subject].append(finding)
    fleet, now = list(Cluster.objects.all()), timezone.now()
    rows = []
    for requirement in requirements:
        scope = fleet if requirement.all_clusters else list(requirement.clusters.all())
        unknown = sum(cluster.is_unknown for cluster in scope)
        is_waived = any(waiver.expires_at > now for waiver in requirement.waivers.all())
        rows.append(RequirementRow(requirement, scope, unmet[requirement.name], unknown, is_waived))
    return rows
