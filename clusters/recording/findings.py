"""Opens, rewords and resolves findings."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from clusters import liveness
from clusters.analysis import verdicts
from clusters.analysis.endings import Ending, Endings, Outcome
from clusters.analysis.node_findings import cluster_unreachable
from clusters.analysis.persistence import Absence, follow_nodes
from clusters.analysis.vocabulary import Code, Severity, SubjectKind, same_problem
from clusters.models import Cluster, Finding, Silence
from clusters.models.prepared import Prepared, assign, save_changes, update_rows

_judged_findings = Prepared(
    lambda pk: Finding.objects.open().filter(cluster=pk).exclude(code=Code.CLUSTER_UNREACHABLE)
)


def record_findings(
    cluster: Cluster,
    found: Iterable[verdicts.Finding],
    daemonset_ids: Mapping[str, int],
    at: datetime,
    endings: Endings | None = None,
) -> None:
    """Leaves `cluster-unreachable` alone: no observation can tell of that.

    With no `endings` to judge them, the open findings that are not among `found` have recovered.
    """
    rows = {_key(row): row for row in _judged_findings(cluster.pk)}
    unseen = {key for key, row in rows.items() if endings and endings.unseen(_as_judged(row))}
    told_of = {name for key in unseen for name in rows[key].requirements}
    requirement_ids = (
        {agent.name: agent.requirement_id for agent in endings.policy.required} if endings else {}
    )
    absent, opened = dict(rows), []
    for finding in found:
        key = _key(finding)
        if key in unseen or (finding.code is Code.REQUIRED_AGENT_MISSING and finding.subject in told_of):
            continue
        links = _links(finding, daemonset_ids, requirement_ids)
        if row := absent.pop(key, None):
            save_changes(row, **_wording(row, finding, at), **links)
        else:
            rows[key] = _new(cluster, finding, at, **links)
            opened.append(rows[key])
    Finding.objects.bulk_create(opened)
    for row in absent.values():
        ending = endings.of(_as_judged(row)) if endings else Ending(Outcome.RECOVERED)
        if ending.outcome is Outcome.UNCONFIRMED:
            last_seen = row.unconfirmed_since or max(cluster.observed_at or at, row.opened_at)
            save_changes(row, unconfirmed_since=last_seen, note=ending.note)
            continue
        successor = rows.get(_key(ending.successor)) if ending.successor else None
        save_changes(
            row,
            resolved_at=max(at, row.opened_at),
            unconfirmed_since=None,
            outcome=ending.outcome.value,
            note=ending.note,
            successor_id=successor.pk if successor else None,
        )


def _key(finding: verdicts.Finding | Finding) -> tuple[str, str, str]:
    """What makes two findings of one cluster the same."""
    return same_problem(finding.code)[0], str(finding.subject_kind), finding.subject


def _as_judged(row: Finding) -> verdicts.Finding:
    code, severity, kind = Code(row.code), Severity(row.severity), SubjectKind(row.subject_kind)
    return verdicts.Finding(code, severity, kind, row.subject, row.message, row.fix, tuple(row.nodes))


def _links(
    finding: verdicts.Finding, daemonset_ids: Mapping[str, int], requirement_ids: Mapping[str, int | None]
) -> dict[str, int | None]:
    if finding.subject_kind is SubjectKind.DAEMONSET:
        return {"daemonset_id": daemonset_ids[finding.subject]}
    if finding.subject_kind in (SubjectKind.REQUIREMENT, SubjectKind.WAIVER):
        return {"requirement_id": requirement_ids.get(finding.subject)}
    return {}


def _new(cluster: Cluster, finding: verdicts.Finding, at: datetime, **links: int | None) -> Finding:
    kind = finding.subject_kind.value
    row = Finding(cluster=cluster, subject_kind=kind, subject=finding.subject, opened_at=at)
    assign(row, **_wording(row, finding, at), **links)
    return row


def _wording(row: Finding, finding: verdicts.Finding, at: datetime) -> dict[str, object]:
    stays = follow_nodes(
        dict(zip(row.nodes, row.node_times, strict=True)),
        {name: Absence(*absence) for name, absence in row.absences.items()},
        finding.nodes,
        int(at.timestamp()),
    )
    longest = datetime.fromtimestamp(min(stays.times), UTC) if stays.times else row.opened_at
    return {
        "code": finding.code.value,
        "severity": finding.severity.value,
        "message": finding.message,
        "fix": finding.fix,
        "nodes": list(finding.nodes),
        "node_count": len(finding.nodes),
        "node_times": stays.times,
        "absences": {name: list(absence) for name, absence in stays.absences.items()},
        "requirements": list(finding.requirements),
        "persisting_since": max(longest, row.opened_at),
        "unconfirmed_since": None,
        "note": "",
    }


def mark_unreachable(cluster: Cluster, since: datetime) -> None:
    """The caller holds the lock on the cluster's row."""
    finding = cluster_unreachable(cluster.name, cluster.unknown_reason, cluster.is_pushed)
    if row := cluster.findings.open().filter(code=finding.code).first():
        save_changes(row, **_wording(row, finding, since))
    else:
        _new(cluster, finding, since).save()


def mark_reachable(cluster: Cluster) -> None:
    still_open = {"cluster": cluster.pk, "code": Code.CLUSTER_UNREACHABLE, "resolved_at": None}
    note = "New data has arrived from the cluster."
    update_rows(Finding, still_open, resolved_at=timezone.now(), outcome=Outcome.RECOVERED, note=note)


def open_unreachable_findings() -> None:
    """Data goes stale without any poll to record it, so a worker calls this every few seconds."""
    for pk in _unmarked(Cluster.objects.all()).values_list("pk", flat=True):
        with transaction.atomic():
            cluster = Cluster.objects.locked(pk)
            if cluster and cluster.is_unreachable:
                mark_unreachable(cluster, _unreachable_since(cluster))


def unrecorded_findings(clusters: QuerySet[Cluster]) -> list[tuple[Finding, bool]]:
    """What `open_unreachable_findings` would write, each with whether it is silenced. Writes nothing.

    Readers add these to the stored findings, so that a dead worker leaves nothing green.
    """
    # Most pages ask, and building the whole question takes longer than answering this one.
    if not _unreachable(clusters).exists():
        return []
    silences = Silence.objects.filter(
        cluster=OuterRef("pk"), code=Code.CLUSTER_UNREACHABLE, expires_at__gt=timezone.now()
    )
    found = []
    for cluster in _unmarked(clusters).annotate(is_silenced=Exists(silences)):
        finding = cluster_unreachable(cluster.name, cluster.unknown_reason, cluster.is_pushed)
        found.append((_new(cluster, finding, _unreachable_since(cluster)), cluster.is_silenced))
    return found


def _unreachable(clusters: QuerySet[Cluster]) -> QuerySet[Cluster]:
    return clusters.exclude(source=Cluster.Source.DUMP).filter(liveness.stale() | ~Q(error=""))


def _unmarked(clusters: QuerySet[Cluster]) -> QuerySet[Cluster]:
    marked = Finding.objects.open().filter(cluster=OuterRef("pk"), code=Code.CLUSTER_UNREACHABLE)
    unreachable = _unreachable(clusters).filter(~Exists(marked))
    # These are unknown too, but through no fault of theirs. Pages and alerts say once that polling is behind.
    return unreachable.exclude(pk__in=Cluster.objects.filter(liveness.kept_waiting()).values("pk"))


def _unreachable_since(cluster: Cluster) -> datetime:
    return min(cluster.stale_at, timezone.now())
