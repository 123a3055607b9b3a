"""An incident: one agent failing for one cause, in several clusters. Each keeps its own finding."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from django.db.models import Exists, OuterRef
from django.utils import timezone

from clusters.analysis.fleet.identity import Signature, agent_name
from clusters.analysis.fleet.risk import known_to_fail
from clusters.analysis.vocabulary import HEALTH_CODES, Code, Severity
from clusters.analysis.wording import count, listing
from clusters.fleet.sightings import known_pair
from clusters.models import AgentInstall, BadPair, Finding
from clusters.models.findings import FindingQuerySet
from clusters.models.incidents import incident_key

_INSTALL = "daemonset__installs__"
_SEVERITIES = [severity.value for severity in Severity]


class Part(NamedTuple):
    """One finding of an incident."""

    finding: int
    cluster: int
    cluster_name: str
    subject: str
    severity: str
    nodes: int
    opened_at: datetime
    acknowledged_until: datetime | None
    cause: str
    chosen_name: str
    signature: Signature


@dataclass(frozen=True)
class Incident:
    key: str
    # Oldest first.
    parts: list[Part]
    # The bad pairs that have its cause, in words that tell of no cluster.
    pairs: str = ""

    @property
    def agent(self) -> str:
        signatures: dict[Signature, int] = defaultdict(int)
        for part in self.parts:
            signatures[part.signature] += 1
        return max(part.chosen_name for part in self.parts) or agent_name(signatures)

    @property
    def cause(self) -> str:
        return self.parts[0].cause

    @property
    def clusters(self) -> list[str]:
        return sorted({part.cluster_name for part in self.parts})

    @property
    def severity(self) -> str:
        return min((part.severity for part in self.parts), key=_SEVERITIES.index)

    @property
    def node_count(self) -> int:
        return sum(part.nodes for part in self.parts)

    @property
    def opened_at(self) -> datetime:
        return self.parts[0].opened_at

    @property
    def is_acknowledged(self) -> bool:
        now = timezone.now()
        return all(part.acknowledged_until and part.acknowledged_until > now for part in self.parts)

    @property
    def title(self) -> str:
        return f"{self.agent} fails in {count(len(self.clusters), 'cluster')}"

    def sentence(self, names_shown: int = 5) -> str:
        where = f"{count(self.node_count, 'node')} in {listing(self.clusters, names_shown)}"
        return " ".join(filter(None, (self.cause, self.pairs, f"It affects {where}.")))


def findings_of(incident: str) -> FindingQuerySet:
    return Finding.objects.open().filter(code__in=HEALTH_CODES, daemonset__installs__incident=incident)


def incident_of(finding: Finding, visible: FindingQuerySet) -> Incident | None:
    if finding.resolved_at or finding.code not in HEALTH_CODES:
        return None
    key = AgentInstall.objects.filter(daemonset=finding.daemonset_id).exclude(incident="").values("incident")
    return next(iter(incidents_among(visible.open().filter(daemonset__installs__incident__in=key))), None)


def incidents_among(findings: FindingQuerySet, fewest_clusters: int = 2) -> list[Incident]:
    """Worst first."""
    own: tuple[str, ...] = (
        "pk",
        "cluster",
        "cluster__name",
        "subject",
        "severity",
        "node_count",
        "opened_at",
    )
    own += ("acknowledged_until",)
    of_install = (f"{_INSTALL}{name}" for name in ("cause", "chosen_name", *Signature._fields, "incident"))
    rows = findings.filter(code__in=HEALTH_CODES).order_by("opened_at", "pk")
    parts = defaultdict(list)
    for *facts, name, app, repository, key in rows.values_list(*own, *of_install):
        if key:
            parts[key].append(Part._make([*facts, Signature(name, app, repository)]))
    incidents = [Incident(key, own_parts) for key, own_parts in parts.items()]
    wide = [incident for incident in incidents if len(incident.clusters) >= fewest_clusters]
    pairs = _pairs_by_incident() if wide else {}
    wide = [replace(incident, pairs=" ".join(pairs.get(incident.key, [])[:2])) for incident in wide]
    return sorted(wide, key=lambda incident: (_SEVERITIES.index(incident.severity), -incident.node_count))


def late_warnings() -> FindingQuerySet:
    """Each `bad-pair-ahead` where the agent already fails for the pair's cause, which an incident tells."""
    failing = Finding.objects.open().filter(code__in=HEALTH_CODES, daemonset=OuterRef("daemonset"))
    ahead = Finding.objects.open().filter(Exists(failing), code=Code.BAD_PAIR_AHEAD)
    return ahead.filter(daemonset__installs__incident__in=list(_pairs_by_incident()))


def _pairs_by_incident() -> dict[str, list[str]]:
    sentences = defaultdict(list)
    for row in BadPair.objects.filter(status=BadPair.Status.ACTIVE).order_by("-pk"):
        sentences[incident_key(row.agent, row.pair.shared_cause.key)].append(known_to_fail(known_pair(row)))
    return sentences
