"""Records how each requirement stands in a cluster, and finds those that match no node anywhere."""

from collections.abc import Iterator
from typing import cast

from django.db.models import F
from django.utils import timezone

from clusters.analysis import verdicts
from clusters.analysis.endings import Outcome
from clusters.analysis.policy import Policy, RequiredAgent
from clusters.analysis.requirement_findings import matches_nothing
from clusters.analysis.selectors import parse_selector, selects
from clusters.analysis.standings import standing_of
from clusters.analysis.vocabulary import Code, SubjectKind
from clusters.kube.observation import Observation
from clusters.models import Cluster, Finding, Node, Requirement, RequirementStanding
from clusters.models.findings import FindingQuerySet
from clusters.models.prepared import Prepared

_standings = Prepared(lambda pk: RequirementStanding.objects.filter(cluster=pk))


def record_standings(
    cluster: Cluster, policy: Policy, observation: Observation, assessment: verdicts.Assessment
) -> list[verdicts.Finding]:
    """Gives the `requirement-matches-nothing` findings that this cluster is to hold."""
    known: dict[int | None, RequirementStanding] = {row.requirement_id: row for row in _standings(cluster.pk)}
    rows = [(agent, known.pop(agent.requirement_id, None)) for agent in policy.required]
    if known:
        cluster.standings.filter(requirement__in=known).delete()
    if "nodes" in observation.missing:
        return []
    unmatched = []
    for agent, row in rows:
        standing = standing_of(agent, observation, assessment)
        values = {"node_selector": agent.node_selector, **standing._asdict()}
        if row is None or any(getattr(row, name) != value for name, value in values.items()):
            _write(cluster, agent, values)
        if agent.node_selector.strip() and observation.nodes and not standing.matching:
            unmatched.append(agent)
    return list(_matching_nothing(cluster, unmatched))


def _write(cluster: Cluster, agent: RequiredAgent, values: dict[str, object]) -> None:
    cluster.standings.update_or_create(requirement_id=cast(int, agent.requirement_id), defaults=values)
    if values["matching"]:
        # The cluster that holds the finding may be a dump, which no poll comes to.
        _held_elsewhere(cluster, agent).update(
            resolved_at=timezone.now(),
            outcome=Outcome.RECOVERED,
            note="Its node selector matches nodes now.",
            unconfirmed_since=None,
        )


def _matching_nothing(cluster: Cluster, unmatched: list[RequiredAgent]) -> Iterator[verdicts.Finding]:
    """One typo is one finding, so the first cluster to notice holds it for all."""
    for agent in unmatched:
        if not _matches_elsewhere(cluster, agent) and not _held_elsewhere(cluster, agent).exists():
            yield matches_nothing(agent.name, agent.node_selector)


def _held_elsewhere(cluster: Cluster, agent: RequiredAgent) -> FindingQuerySet:
    rows = Finding.objects.open().filter(
        requirement=agent.requirement_id, code=Code.REQUIREMENT_MATCHES_NOTHING
    )
    return rows.filter(subject_kind=SubjectKind.REQUIREMENT).exclude(cluster=cluster)


def _matches_elsewhere(cluster: Cluster, agent: RequiredAgent) -> bool:
    counted = RequirementStanding.objects.filter(
        requirement=agent.requirement_id, node_selector=agent.node_selector
    )
    if counted.filter(matching__gt=0).exists():
        return True
    scope = Requirement.objects.get(pk=agent.requirement_id or 0).chosen_clusters()
    uncounted = scope.exclude(pk=cluster.pk).exclude(pk__in=counted.values("cluster"))
    selector = parse_selector(agent.node_selector)
    labels = Node.objects.current().filter(cluster__in=uncounted).values_list("labels", flat=True)
    return any(selects(selector, each) for each in labels.iterator())


def follow_renames(cluster: Cluster) -> None:
    """A renamed requirement keeps its findings, past ones too, and their silences."""
    outdated = cluster.findings.filter(requirement__isnull=False).exclude(subject=F("requirement__name"))
    renames = set(outdated.values_list("requirement", "subject", "requirement__name"))
    if not renames:
        return
    new_names = {old: new for _, old, new in renames}
    codes = (Code.REQUIRED_AGENT_MISSING, Code.REQUIREMENT_MATCHES_NOTHING)
    for silence in list(cluster.silences.filter(code__in=codes, subject__in=new_names)):
        cluster.silences.filter(pk=silence.pk).update(subject=new_names[silence.subject])
    # The new name may still be taken, by a requirement that was deleted or that swapped names with this one.
    cluster.findings.open().filter(code__in=codes, requirement=None, subject__in=new_names.values()).update(
        resolved_at=timezone.now(), outcome=Outcome.WITHDRAWN, note="The requirement was deleted."
    )
    for pk, _, _ in renames:
        cluster.findings.filter(requirement=pk).update(subject=f"\n{pk}")
    for pk, _, name in renames:
        cluster.findings.filter(requirement=pk).update(subject=name)
