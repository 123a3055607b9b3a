"""What each filter means, for the pages and the API alike. None means that a filter was not given."""

import operator
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from typing import Literal, TypeVar, overload

from django.db.models import F, Model, Q, QuerySet
from django.utils import timezone

from clusters.analysis.vocabulary import Health
from clusters.models import Change, DaemonSet, Finding, Node, TimelineEvent
from clusters.models.cluster import ClusterQuerySet
from clusters.models.findings import FindingQuerySet
from clusters.recording.findings import unrecorded_findings
from dashboard.displays.health import with_health

_Row = TypeVar("_Row", bound=Model)
_WORDS_SEARCHED = 10
ANY_REQUIREMENT = "*"


def narrowed(rows: QuerySet[_Row], **lookups: object) -> QuerySet[_Row]:
    """Applies the filters that were given."""
    return rows.filter(**{lookup: value for lookup, value in lookups.items() if value is not None})


def containing(text: str, *columns: str) -> Q:
    """Every word of the text is in one column or another."""
    words = text.split()[:_WORDS_SEARCHED]
    return Q(*(_in_any(word, columns) for word in words))


def _in_any(word: str, columns: Sequence[str]) -> Q:
    return reduce(operator.or_, (Q(**{f"{column}__icontains": word}) for column in columns))


def daemonsets_named(text: str) -> Q:
    return containing(text.replace("/", " "), "namespace", "name")


def daemonsets(
    clusters: ClusterQuerySet,
    *,
    text: str = "",
    namespace: str | None = None,
    name: str | None = None,
    healths: Collection[str] | None = None,
    complete: bool | None = None,
) -> QuerySet[DaemonSet]:
    rows = with_health(DaemonSet.objects.current().filter(cluster__in=clusters))
    rows = rows.filter(daemonsets_named(text) | containing(text, "images"))
    if complete is not None:
        covers_all = Q(covered=F("eligible")) & ~Q(present_health=Health.UNKNOWN)
        rows = rows.filter(covers_all if complete else ~covers_all)
    return narrowed(rows, namespace=namespace, name=name, present_health__in=healths)


def nodes(
    clusters: ClusterQuerySet, *, text: str = "", searched: Sequence[str] = ("name",), **exact: object
) -> QuerySet[Node]:
    rows = Node.objects.current().filter(containing(text, *searched), cluster__in=clusters)
    return narrowed(rows, **exact)


def events(clusters: ClusterQuerySet, *, text: str = "", **exact: object) -> QuerySet[TimelineEvent]:
    found = containing(text, "message", "node__name", "daemonset__name")
    return narrowed(TimelineEvent.objects.filter(found, cluster__in=clusters), **exact)


def changes(rows: QuerySet[Change], *, text: str = "", **exact: object) -> QuerySet[Change]:
    """Starts from changes and not from clusters, because a change outlives its cluster."""
    columns = ("title", "cluster_name", "reason", "proposed_by", "approved_by", "applied_by")
    return narrowed(rows.filter(containing(text, *columns)), **exact)


@dataclass(frozen=True)
class FindingSelection:
    clusters: ClusterQuerySet
    text: str = ""
    status: Literal["open", "resolved", "all"] = "open"
    severities: Collection[str] | None = None
    code: str | None = None
    subject: str | None = None
    silenced: bool | None = None
    only_unacknowledged: bool = False
    # The name of a requirement that they leave unmet, or ANY_REQUIREMENT.
    requirement: str | None = None

    def stored(self) -> FindingQuerySet:
        rows = Finding.objects.filter(containing(self.text, "subject", "message"), cluster__in=self.clusters)
        if self.status != "all":
            rows = rows.filter(resolved_at__isnull=self.status == "open")
        if self.silenced is not None:
            rows = rows.silenced() if self.silenced else rows.unsilenced()
        if self.only_unacknowledged:
            rows = rows.filter(Q(acknowledged_at=None) | Q(acknowledged_until__lte=timezone.now()))
        if self.requirement is not None:
            rows = rows.unmet_requirements()
        if self.requirement not in (None, ANY_REQUIREMENT):
            named = rows.only("code", "subject", "requirements")
            rows = rows.filter(pk__in=[row.pk for row in named if self.requirement in row.unmet_requirements])
        given = {"severity__in": self.severities, "code": self.code, "subject": self.subject}
        return rows.filter(**{lookup: value for lookup, value in given.items() if value is not None})

    def unrecorded(self) -> list[Finding]:
        """Those that a stopped worker has not written yet."""
        if self.status == "resolved" or self.requirement is not None:
            return []
        found = unrecorded_findings(self.clusters)
        return [row for row, silenced in found if self.silenced in (None, silenced) and self._matches(row)]

    def _matches(self, row: Finding) -> bool:
        said = f"{row.subject} {row.message}".casefold()
        return (
            (self.severities is None or row.severity in self.severities)
            and self.code in (None, row.code)
            and self.subject in (None, row.subject)
            and all(word in said for word in self.text.casefold().split())
        )


class FindingList(Sequence[Finding]):
    """Unrecorded findings and then stored ones, paged as one list without loading them all."""

    def __init__(self, unrecorded: list[Finding], stored: QuerySet[Finding]) -> None:
        self.unrecorded = unrecorded
        self.stored = stored

    def __len__(self) -> int:
        return len(self.unrecorded) + self.stored.count()

    def __iter__(self) -> Iterator[Finding]:
        return chain(self.unrecorded, self.stored)

    @overload
    def __getitem__(self, place: int) -> Finding: ...

    @overload
    def __getitem__(self, place: slice) -> list[Finding]: ...

    def __getitem__(self, place: int | slice) -> Finding | list[Finding]:
        if isinstance(place, int):
            return self[place : place + 1][0]
        ahead = len(self.unrecorded)
        start = max((place.start or 0) - ahead, 0)
        stop = None if place.stop is None else max(place.stop - ahead, 0)
        return [*self.unrecorded[place], *self.stored[start:stop]]
