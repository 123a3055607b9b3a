"""Each required agent, with where it must run and where it does not."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import F
from django.utils import timezone

from clusters.analysis.vocabulary import Code
from clusters.models import Cluster, DaemonSet, Finding, Requirement, RequirementStanding
from clusters.models.grants import Person
from dashboard.displays.health import finding_rows

_JUDGED_FROM = frozenset({"nodes", "daemonsets", "pods"})


class RequirementRow(NamedTuple):
    requirement: Requirement
    scope: list[Cluster]
    unmet: list[Finding]
    unknown_clusters: int
    is_waived: bool
    reach: "Reach | None" = None

    @property
    def unjudged_clusters(self) -> int:
        """A worker has yet to judge these by the latest settings, so a lack of findings proves nothing."""
        return sum(cluster.rejudge_asked_at is not None for cluster in self.scope)


class Reach(NamedTuple):
    """A requirement's nodes, over the clusters that have been judged with its present selector."""

    clusters: int
    matching: int
    required: int
    waived: int
    missing: int


def reach_of(requirements: Sequence[Requirement], user: Person | None = None) -> dict[int, Reach]:
    rows = RequirementStanding.objects.visible_to(user).filter(
        requirement__in=requirements, node_selector=F("requirement__node_selector")
    )
    counts = defaultdict(list)
    for row in rows:
        counts[row.requirement_id].append(
            (1, row.matching, *map(row.total, ("required", "waived", "missing")))
        )
    return {pk: Reach(*map(sum, zip(*each, strict=True))) for pk, each in counts.items()}


def unmet_for(daemonset: DaemonSet) -> list[Finding]:
    """The gaps of the requirements that name the DaemonSet. Its health takes no account of them."""
    gaps = Finding.objects.open().filter(cluster=daemonset.cluster_id, code=Code.REQUIRED_AGENT_MISSING)
    rows = finding_rows(gaps.select_related("requirement").worst_first())
    return [row for row in rows if row.requirement and daemonset.subject in row.requirement.daemonsets]


def requirement_rows(requirements: Sequence[Requirement], user: Person | None = None) -> list[RequirementRow]:
    findings = Finding.objects.visible_to(user).open().unmet_requirements()
    unmet = defaultdict(list)
    for finding in finding_rows(findings.order_by("-node_count", "pk")):
        for name in finding.unmet_requirements:
            unmet[name].append(finding)
    reach = reach_of(requirements, user)
    fleet, now = list(Cluster.objects.visible_to(user)), timezone.now()
    rows = []
    for requirement in requirements:
        scope = requirement.chosen_among(fleet)
        unknown = sum(cluster.is_unknown or not _JUDGED_FROM.isdisjoint(cluster.missing) for cluster in scope)
        is_waived = any(waiver.expires_at > now for waiver in requirement.waivers.all())
        rows.append(
            RequirementRow(
                requirement, scope, unmet[requirement.name], unknown, is_waived, reach.get(requirement.pk)
            )
        )
    return rows
