"""Each required agent, with where it must run and where it does not."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.utils import timezone

from clusters.analysis.vocabulary import Code
from clusters.models import Cluster, Finding, Requirement
from clusters.models.grants import Person
from dashboard.displays.health import finding_rows


class RequirementRow(NamedTuple):
    requirement: Requirement
    scope: list[Cluster]
    unmet: list[Finding]
    unknown_clusters: int
    is_waived: bool


def requirement_rows(requirements: Sequence[Requirement], user: Person | None = None) -> list[RequirementRow]:
    names = [requirement.name for requirement in requirements]
    findings = (
        Finding.objects.visible_to(user).open().filter(code=Code.REQUIRED_AGENT_MISSING, subject__in=names)
    )
    unmet = defaultdict(list)
    for finding in finding_rows(findings.order_by("-node_count", "pk")):
        unmet[finding.subject].append(finding)
    fleet, now = list(Cluster.objects.visible_to(user)), timezone.now()
    rows = []
    for requirement in requirements:
        scope = requirement.chosen_among(fleet)
        unknown = sum(cluster.is_unknown for cluster in scope)
        is_waived = any(waiver.expires_at > now for waiver in requirement.waivers.all())
        rows.append(RequirementRow(requirement, scope, unmet[requirement.name], unknown, is_waived))
    return rows
