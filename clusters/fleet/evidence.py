"""Adds up the record of coverage: how well one requirement was met over a period."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from clusters.analysis.evidence.standing import Entry, Terms
from clusters.analysis.evidence.tally import Outage, Tally, Unseen, tally
from clusters.analysis.wording import listing
from clusters.errors import InputError
from clusters.models import Ledger, LedgerOutage, LedgerPage, Requirement
from clusters.models.grants import Person, Role, reach_of
from clusters.models.ledgers import unpack_entries

NO_POLL = "No reading of the cluster was recorded."
NO_RECORD = "Nothing is on record, so even the number of nodes is unknown."
_EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)


class NoSuchRequirementError(InputError):
    pass


class _Ledger(NamedTuple):
    pk: int
    requirement_name: str
    is_open: bool
    cluster_name: str
    is_removed: bool
    observed_at: datetime | None
    # Unix time. For a ledger with no pages, when its requirement was deleted.
    noted_at: int


class ClusterRecord(NamedTuple):
    name: str
    is_removed: bool
    tally: Tally


@dataclass(frozen=True)
class Evidence:
    requirement: str
    since: datetime
    until: datetime
    made_at: datetime
    # Whether the reader's grants may have left clusters out.
    is_partial: bool
    clusters: list[ClusterRecord]

    @property
    def total(self) -> Tally:
        tallies = [cluster.tally for cluster in self.clusters]
        spells = [spell for each in tallies for spell in each.spells]
        unseen = [part for each in tallies for part in each.unseen]
        return Tally(sum(each.required for each in tallies), spells, unseen, [])

    @property
    def wordings(self) -> list[tuple[int, int, Terms]]:
        """Each form that the requirement took, with when it first and last applied."""
        periods: dict[Terms, list[int]] = defaultdict(list)
        for cluster in self.clusters:
            for since, until, terms in cluster.tally.terms:
                periods[terms] += [since, until]
        found = [(min(times), max(times), terms) for terms, times in periods.items()]
        return sorted(found, key=lambda each: each[:2])


def parse_time(text: str, name: str) -> datetime:
    """A date is its first moment. With no offset, a time is in the current time zone."""
    try:
        moment = datetime.fromisoformat(text.strip())
        return (moment if moment.tzinfo else timezone.make_aware(moment)).astimezone(UTC)
    except (ValueError, OverflowError):
        example = "2026-07-01 or 2026-07-01T09:00:00Z"
        raise InputError(f"{name} needs a date or time such as {example}, not “{text}”.") from None


def gather_evidence(name: str, since: datetime, until: datetime, user: Person | None = None) -> Evidence:
    """A period that ends in the future is cut at the present."""
    now = timezone.now()
    if since >= min(until, now):
        raise InputError("The period must begin before it ends, and in the past.")
    if since < _EARLIEST:
        raise InputError(f"The period cannot begin before {_EARLIEST.year}.")
    since, until = since.replace(microsecond=0), min(until, now).replace(microsecond=0)
    start, end = int(since.timestamp()), int(until.timestamp())
    requirement, ledgers = _find(name, user)
    ids = [ledger.pk for ledger in ledgers]
    pages, outages = _pages(ids, start, end), _outages(ids, start, end)
    records = []
    for ledger in ledgers:
        if ledger.is_open and ledger.observed_at:
            outages[ledger.pk].append(Outage(int(ledger.observed_at.timestamp()), end, NO_POLL))
        own = tally(pages[ledger.pk], outages[ledger.pk], start, end)
        if own.terms or own.unseen:
            records.append(ClusterRecord(ledger.cluster_name, ledger.is_removed, own))
    # By name and whether it is removed: until when nothing is on record.
    unrecorded = {
        (ledger.cluster_name, ledger.is_removed): min(ledger.noted_at, end)
        for ledger in ledgers
        if not pages[ledger.pk] and ledger.noted_at > start
    }
    if requirement:
        unread = requirement.chosen_clusters().visible_to(user).exclude(ledgers__requirement=requirement)
        unrecorded |= {(each, False): end for each in unread.values_list("name", flat=True)}
    for cluster, last in unrecorded.items():
        records.append(ClusterRecord(*cluster, Tally(0, [], [Unseen(start, last, NO_RECORD, 0)], [])))
    records.sort(key=lambda record: (record.name, record.is_removed))
    return Evidence(name, since, until, now, not _sees_all(user), records)


def recorded_names(user: Person | None) -> list[str]:
    """The requirements of today, and deleted ones that are still on record."""
    deleted = _visible(Ledger.objects.filter(requirement=None), user)
    current = Requirement.objects.visible_to(user).values_list("name", flat=True)
    return sorted({*current, *(ledger.requirement_name for ledger in deleted)})


def record_began(name: str, user: Person | None) -> datetime | None:
    pages = LedgerPage.objects.filter(
        ledger__in=Ledger.objects.visible_to(user).filter(requirement__name=name)
    )
    began = pages.aggregate(began=Min("since"))["began"]
    return None if began is None else datetime.fromtimestamp(began, UTC)


def _find(name: str, user: Person | None) -> tuple[Requirement | None, list[_Ledger]]:
    own = Q(requirement__name=name) | Q(requirement=None, requirement_name=name)
    ledgers = _visible(Ledger.objects.filter(own), user)
    requirement = Requirement.objects.visible_to(user).filter(name=name).first()
    if requirement is None and not ledgers:
        known = listing(recorded_names(user), 20) or "none"
        raise NoSuchRequirementError(f"No requirement is named “{name}”. Known requirements: {known}.")
    return requirement, ledgers


def _sees_all(user: Person | None) -> bool:
    return user is None or reach_of(user).everywhere(Role.VIEWER)


def _visible(ledgers: QuerySet[Ledger], user: Person | None) -> list[_Ledger]:
    """A removed cluster is judged by the labels that it last had."""
    present = ("cluster__name", "cluster__labels", "cluster__observed_at")
    rows = ledgers.values_list(
        "pk", "requirement_name", "is_open", "cluster_name", "cluster_labels", "noted_at", *present
    )
    reach = None if user is None else reach_of(user)
    return [
        _Ledger(pk, requirement, is_open, name or last_name, name is None, observed_at, noted_at)
        for pk, requirement, is_open, last_name, last_labels, noted_at, name, labels, observed_at in rows
        if reach is None or reach.allows(Role.VIEWER, last_labels if name is None else labels)
    ]


def _pages(ledgers: Sequence[int], since: int, until: int) -> dict[int, list[list[Entry]]]:
    rows = LedgerPage.objects.filter(Q(until=None) | Q(until__gt=since), ledger__in=ledgers)
    pages = _by_ledger(rows.filter(since__lt=until))
    # Where the record begins after the period, its first page at least says how many nodes there were.
    if later := [ledger for ledger in ledgers if ledger not in pages]:
        firsts = rows.filter(ledger__in=later).values("ledger").annotate(first=Min("pk")).values("first")
        pages |= _by_ledger(LedgerPage.objects.filter(pk__in=firsts))
    return pages


def _by_ledger(rows: QuerySet[LedgerPage]) -> dict[int, list[list[Entry]]]:
    pages = defaultdict(list)
    for ledger, packed in rows.order_by("pk").values_list("ledger", "entries"):
        pages[ledger].append(unpack_entries(packed))
    return pages


def _outages(ledgers: Sequence[int], since: int, until: int) -> dict[int, list[Outage]]:
    outages = defaultdict(list)
    rows = LedgerOutage.objects.filter(ledger__in=ledgers, until__gt=since, since__lt=until)
    for ledger, start, end in rows.values_list("ledger", "since", "until"):
        outages[ledger].append(Outage(start, end, NO_POLL))
    return outages
