"""The few open findings that a page leads with. Those of one incident make one row."""

from clusters.analysis.vocabulary import Code, Severity
from clusters.fleet.incidents import Incident, incidents_among, late_warnings
from clusters.models import Finding
from clusters.models.findings import FindingQuerySet
from dashboard.displays.health import finding_rows
from dashboard.selections import FindingList

_ROWS_SHOWN = 6


def leading_rows(stored: FindingQuerySet, unrecorded: list[Finding]) -> tuple[list[Finding | Incident], int]:
    """Also gives the number of findings in all."""
    incidents = incidents_among(stored)
    folded = [part.finding for incident in incidents for part in incident.parts]
    if any(incident.pairs for incident in incidents):
        folded += stored.filter(pk__in=late_warnings()).values_list("pk", flat=True)
    findings = FindingList(unrecorded, finding_rows(stored.exclude(pk__in=folded).worst_first()))
    rows: list[Finding | Incident] = [*incidents, *findings[:_ROWS_SHOWN]]
    return sorted(rows, key=_urgency)[:_ROWS_SHOWN], len(findings) + len(folded)


def _urgency(row: Finding | Incident) -> tuple[int, bool, int]:
    """The order of `worst_first`."""
    is_unreachable = isinstance(row, Finding) and row.code == Code.CLUSTER_UNREACHABLE
    return list(Severity).index(Severity(row.severity)), not is_unreachable, -row.node_count
