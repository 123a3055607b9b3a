"""The sections of a report that are about findings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from django.db.models import Count, Max

from clusters.analysis.vocabulary import Code, Severity
from clusters.models import Cluster, Finding
from dashboard.reports.alerts.rules import Problem, problem_of
from dashboard.reports.links import link
from dashboard.reports.outline import SEVERITY_TONES, Entry, Scope, Section
from dashboard.wording import local_time


def open_sections(scope: Scope, findings: Sequence[Finding], silenced: set[int]) -> tuple[Section, Section]:
    """What needs action, and what else is open. A cluster of which nothing is known always needs action."""
    urgent = [_unknown(cluster) for cluster in scope.clusters.values() if cluster.is_unknown]
    others = []
    for finding in findings:
        if finding.code == Code.CLUSTER_UNREACHABLE and scope.clusters[finding.cluster_id].is_unknown:
            continue
        entry = _open(finding, scope)
        if finding.pk in silenced:
            others.append(replace(entry, label="silenced", tone="quiet"))
        else:
            (others if finding.severity == Severity.INFO else urgent).append(entry)
    nothing = "Nothing needs action." if scope.clusters else "This report covers no clusters."
    return (
        Section("Needs action", urgent, nothing, link("findings")),
        Section("Also open", others, "", link("findings")),
    )


def new_findings(scope: Scope, findings: Iterable[Finding]) -> Section:
    entries = [
        replace(_open(finding, scope), text="", fix="")
        for finding in findings
        if finding.opened_at > scope.start
    ]
    return Section("New in this period", entries, "No new finding is open.", link("findings"))


def resolved_findings(scope: Scope, findings: Iterable[Finding]) -> Section:
    """One entry for each problem however often it came and went, and none if it is back."""
    still_open = {problem_of(finding) for finding in findings}
    spells = (
        Finding.objects.filter(cluster__in=scope.clusters, **scope.during("resolved_at"))
        .values_list(*Problem._fields)
        .annotate(times=Count("pk"), last=Max("pk"), ended=Max("resolved_at"))
        .order_by("-ended", "subject")
    )
    entries = []
    for *key, times, last, ended in spells:
        if (problem := Problem(*key)) not in still_open:
            when = local_time(ended) if times == 1 else f"{times:,} times, last on {local_time(ended)}"
            context = f"{scope.clusters[problem.cluster_id]} · {problem.code} · {when}"
            entries.append(
                Entry(problem.subject, link("finding", last), context, label="resolved", tone="ok")
            )
    return Section("Resolved in this period", entries, "Nothing was resolved.", link("findings"))


def _unknown(cluster: Cluster) -> Entry:
    last = f"last seen {local_time(cluster.observed_at)}" if cluster.observed_at else "never seen"
    context = f"{Code.CLUSTER_UNREACHABLE} · {last}"
    url = link("cluster", cluster.pk)
    return Entry(cluster.name, url, context, cluster.unknown_reason, label=Severity.CRITICAL, tone="bad")


def _open(finding: Finding, scope: Scope) -> Entry:
    cluster = scope.clusters[finding.cluster_id]
    context = [cluster.name, finding.code, f"since {local_time(finding.opened_at)}"]
    if finding.is_acknowledged:
        context.append(f"acknowledged by {finding.acknowledged_by}")
    if cluster.is_unknown and finding.code != Code.CLUSTER_UNREACHABLE:
        context.append("as last seen")
    return Entry(
        title=finding.subject,
        url=link("finding", finding.pk) if finding.pk > 0 else link("cluster", finding.cluster_id),
        context=" · ".join(context),
        text=finding.message,
        fix=finding.fix,
        label=finding.severity,
        tone=SEVERITY_TONES[finding.severity],
    )
