"""The parts of a report, as every format shows them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from django.db.models import QuerySet

from clusters.analysis.endings import Outcome
from clusters.models import Cluster

SEVERITY_TONES = {"critical": "bad", "warning": "warn", "info": "quiet"}


@dataclass(frozen=True)
class Scope:
    clusters: dict[int, Cluster]
    start: datetime
    end: datetime

    @classmethod
    def of(cls, clusters: QuerySet[Cluster], start: datetime, end: datetime) -> Self:
        return cls({cluster.pk: cluster for cluster in clusters}, start, end)

    def during(self, field: str) -> dict[str, datetime]:
        """Half open, so that a moment belongs to exactly one period."""
        return {f"{field}__gt": self.start, f"{field}__lte": self.end}


@dataclass(frozen=True)
class Entry:
    title: str
    url: str
    context: str = ""
    text: str = ""
    fix: str = ""
    label: str = ""
    # bad, warn, ok or quiet.
    tone: str = "quiet"


@dataclass(frozen=True)
class Section:
    title: str
    entries: Sequence[Entry]
    # Said in place of entries. With neither, the section is left out.
    if_empty: str
    # The page that has the rest.
    url: str
    omitted: int = 0

    @property
    def total(self) -> int:
        return len(self.entries) + self.omitted

    def cut_to(self, length: int) -> Self:
        return replace(self, entries=self.entries[:length], omitted=len(self.entries[length:]))


def ending_badge(outcome: str) -> tuple[str, str]:
    """The word and tone for a finding that is over. Only a recovery is good news."""
    return ("resolved", "ok") if outcome in ("", Outcome.RECOVERED) else (outcome, "quiet")
