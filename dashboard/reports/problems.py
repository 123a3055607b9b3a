"""The sections of a report that are about findings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from clusters.analysis.endings import Outcome
from clusters.analysis.vocabulary import Code, Severity
from clusters.models import Cluster, DaemonSet, Finding, Requirement
from dashboard.reports.alerts.rules import problem_of
from dashboard.reports.links import link
from dashboard.reports.outline import SEVERITY_TONES, Entry, Scope, Section, ending_badge
from dashboard.wording import local_time

_ENDING_FIELDS = ("cluster_id", "code", "subject_kind", "subject", "resolved_at", "outcome", "note")


def open_sections(
    scope: Scope,
    findings: Sequence[Finding],
    silenced: set[int],
    unknown: Iterable[DaemonSet] = (),
    idle: Iterable[Requirement] = (),
) -> tuple[Section, Section]:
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
    explained = {finding.daemonset_id for finding in findings}
    urgent += [
        _unjudged(each) for each in unknown if not each.cluster.is_unknown and each.pk not in explained
    ]
    urgent += map(_idle, idle)
    nothing = (
        "Nothing needs action." if scope.clusters else "This report covers no clusters, so it checks nothing."
    )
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
    ended = Finding.objects.filter(cluster__in=scope.clusters, **scope.during("resolved_at"))
    spells = defaultdict(list)
    for row in ended.only(*_ENDING_FIELDS).order_by("-resolved_at", "subject"):
        # One that went on as another finding is told of there.
        if problem_of(row) not in still_open and row.outcome != Outcome.CONTINUED:
            spells[problem_of(row)].append(row)
    entries = [_ended(rows[0], len(rows), scope) for rows in spells.values()]
    return Section("Resolved in this period", entries, "Nothing was resolved.", link("findings"))


def _ended(last: Finding, times: int, scope: Scope) -> Entry:
    when = local_time(last.resolved_at or scope.end)
    when = when if times == 1 else f"{times:,} times, last on {when}"
    context = f"{scope.clusters[last.cluster_id]} · {last.code} · {when}"
    label, tone = ending_badge(last.outcome)
    text = "" if tone == "ok" else last.note
    return Entry(last.subject, link("finding", last.pk), context, text, label=label, tone=tone)


def _unknown(cluster: Cluster) -> Entry:
    last = f"last seen {local_time(cluster.observed_at)}" if cluster.observed_at else "never seen"
    context = f"{Code.CLUSTER_UNREACHABLE} · {last}"
    url = link("cluster", cluster.pk)
    return Entry(cluster.name, url, context, cluster.unknown_reason, label=Severity.CRITICAL, tone="bad")


def _unjudged(daemonset: DaemonSet) -> Entry:
    url, context = link("daemonset", daemonset.pk), f"{daemonset.cluster} · unknown"
    return Entry(
        daemonset.subject, url, context, daemonset.current_summary, label=Severity.WARNING, tone="warn"
    )


def idle_requirements(fleet: list[Cluster]) -> list[Requirement]:
    """Those whose cluster selector matches nothing. A finding belongs to a cluster, so they have none."""
    selecting = Requirement.objects.filter(all_clusters=False).exclude(cluster_selector="")
    return [each for each in selecting.prefetch_related("clusters") if not each.chosen_among(fleet)]


def _idle(requirement: Requirement) -> Entry:
    return Entry(
        requirement.name,
        link("requirements"),
        Code.REQUIREMENT_MATCHES_NOTHING,
        f"No cluster's labels match {requirement.cluster_selector}, so it checks nothing.",
        "Correct its cluster selector, or label the clusters.",
        Severity.WARNING,
        "warn",
    )


def _open(finding: Finding, scope: Scope) -> Entry:
    cluster = scope.clusters[finding.cluster_id]
    context = [cluster.name, finding.code, f"since {local_time(finding.opened_at)}"]
    if finding.is_acknowledged:
        context.append(f"acknowledged by {finding.acknowledged_by}")
    if cluster.is_unknown and finding.code != Code.CLUSTER_UNREACHABLE:
        context.append("as last seen")
    elif finding.unconfirmed_since:
        context.append(f"last seen {local_time(finding.unconfirmed_since)}")
    elif cluster.is_old_dump:
        context.append(f"in a dump of {local_time(cluster.observed_at or scope.end)}")
    return Entry(
        title=finding.subject,
        url=link("finding", finding.pk) if finding.pk > 0 else link("cluster", finding.cluster_id),
        context=" · ".join(context),
        text=finding.message,
        fix=finding.fix,
        label=finding.severity,
        tone=SEVERITY_TONES[finding.severity],
    )
