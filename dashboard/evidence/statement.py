"""The evidence as one document. Every format is made from it, so that they cannot disagree."""

from datetime import UTC, datetime

from msgspec.structs import asdict
from pydantic import BaseModel, Field

from clusters.analysis.evidence.standing import Excuse, Gap
from clusters.analysis.evidence.tally import Tally
from clusters.analysis.wording import agree, count
from clusters.fleet.evidence import NO_RECORD, Evidence
from dashboard.wording import percent_text


class NodeHours(BaseModel):
    required: float = Field(description="The sum of the other four.")
    covered: float
    waived: float
    unobserved: float
    uncovered: float


class ClusterCoverage(BaseModel):
    name: str
    removed: bool
    node_hours: NodeHours


class Stretch(BaseModel):
    cluster: str
    since: datetime
    until: datetime
    node_hours: float


class CoverageGap(Stretch):
    nodes: list[str]
    state: str
    cause: str


class WaivedStretch(Stretch):
    nodes: list[str]
    owner: str
    reason: str
    node_selector: str
    expires_at: datetime | None


class UnobservedStretch(Stretch):
    reason: str


class Wording(BaseModel):
    since: datetime
    until: datetime
    name: str
    daemonsets: list[str]
    node_selector: str


class Statement(BaseModel):
    requirement: str
    since: datetime
    until: datetime
    made_at: datetime
    summary: str
    partial: bool = Field(description="Whether the reader's grants may have left clusters out.")
    node_hours: NodeHours
    clusters: list[ClusterCoverage]
    gaps: list[CoverageGap]
    waivers: list[WaivedStretch]
    unobserved: list[UnobservedStretch]
    wordings: list[Wording] = Field(description="The requirement as it stood, each time that it was changed.")


def statement_of(evidence: Evidence) -> Statement:
    gaps, waivers, unobserved = [], [], []
    for name, _, tally in evidence.clusters:
        for spell in tally.spells:
            common = _stretch(name, spell.since, spell.until, spell.amount) | {"nodes": spell.nodes}
            match spell.lack:
                case Gap(state, cause):
                    gaps.append(common | {"state": state, "cause": cause})
                case Excuse(owner, reason, selector, expires_at):
                    waiver = {"owner": owner, "reason": reason, "node_selector": selector}
                    waivers.append(common | waiver | {"expires_at": expires_at})
        for part in tally.unseen:
            unobserved.append(_stretch(name, part.since, part.until, part.amount) | {"reason": part.reason})
    total = evidence.total
    return Statement.model_validate(
        {
            "requirement": evidence.requirement,
            "since": evidence.since,
            "until": evidence.until,
            "made_at": evidence.made_at.replace(microsecond=0),
            "summary": _summary(evidence, total),
            "partial": evidence.is_partial,
            "node_hours": _node_hours(total),
            "clusters": [
                {"name": name, "removed": is_removed, "node_hours": _node_hours(tally)}
                for name, is_removed, tally in evidence.clusters
            ],
            "gaps": gaps,
            "waivers": waivers,
            "unobserved": unobserved,
            "wordings": [
                {"since": since, "until": until, **asdict(terms)} for since, until, terms in evidence.wordings
            ],
        }
    )


def _stretch(cluster: str, since: int, until: int, amount: int) -> dict[str, object]:
    start, end = (datetime.fromtimestamp(moment, UTC) for moment in (since, until))
    return {"cluster": cluster, "since": start, "until": end, "node_hours": _hours(amount)}


def _node_hours(tally: Tally) -> dict[str, float]:
    return {name: _hours(getattr(tally, name)) for name in NodeHours.model_fields}


def _hours(seconds: int) -> float:
    return round(seconds / 3600, 4)


def hours_text(hours: float) -> str:
    """Only nothing at all is written as 0."""
    return "<0.01" if 0 < hours < 0.01 else f"{hours:,.2f}".rstrip("0").rstrip(".")


def _summary(evidence: Evidence, total: Tally) -> str:
    unrecorded = sum(part.reason == NO_RECORD for part in total.unseen)
    caveat = (
        f" {count(unrecorded, 'cluster')} {agree(unrecorded, 'has', 'have')} no record." if unrecorded else ""
    )
    if not total.required:
        return f"No node is on record as needing {evidence.requirement} in this period.{caveat}"
    amounts = {"in gaps": total.uncovered, "waived": total.waived, "unobserved": total.unobserved}
    rest = ", ".join(f"{hours_text(_hours(amount))} {word}" for word, amount in amounts.items() if amount)
    share, clusters = percent_text(total.covered / total.required), len(evidence.clusters) - unrecorded
    met = (
        f"{share} of {hours_text(_hours(total.required))} required node-hours in {count(clusters, 'cluster')}"
    )
    return f"{evidence.requirement} covered {met}.{rest and f' The rest: {rest}.'}{caveat}"
