"""Adds up one cluster's entries over a period. Times are in Unix seconds, and amounts in node-seconds."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from clusters.analysis.evidence.standing import Entry, Excuse, Lack, Terms

BEFORE_THE_RECORD = "The record had not begun."

Period = tuple[int, int]


class Outage(NamedTuple):
    since: int
    until: int
    reason: str


class Spell(NamedTuple):
    """Nodes that lacked the agent, for the same reason and at the same time."""

    since: int
    until: int
    lack: Lack
    nodes: tuple[str, ...]

    @property
    def amount(self) -> int:
        return (self.until - self.since) * len(self.nodes)


class Unseen(NamedTuple):
    since: int
    until: int
    reason: str
    # By the number of nodes that was last known.
    amount: int


class Tally(NamedTuple):
    required: int
    spells: list[Spell]
    unseen: list[Unseen]
    terms: list[tuple[int, int, Terms]]

    @property
    def waived(self) -> int:
        return sum(spell.amount for spell in self.spells if isinstance(spell.lack, Excuse))

    @property
    def uncovered(self) -> int:
        return sum(spell.amount for spell in self.spells) - self.waived

    @property
    def unobserved(self) -> int:
        return sum(each.amount for each in self.unseen)

    @property
    def covered(self) -> int:
        return self.required - self.waived - self.uncovered - self.unobserved


def tally(pages: Sequence[Sequence[Entry]], outages: Iterable[Outage], since: int, until: int) -> Tally:
    """Each page's first entry is complete. The first page is the last that begins by `since`, if any does."""
    entries = [entry for page in pages for entry in page]
    if not entries:
        return Tally(0, [], [], [])
    blind = _disjoint(outages)
    required = 0
    observed: list[Period] = []
    unseen: list[Unseen] = []
    terms: list[tuple[int, int, Terms]] = []
    first = entries[0]
    if first.terms and since < first.at:
        end = min(first.at, until)
        required += (end - since) * first.nodes
        unseen.append(Unseen(since, end, BEFORE_THE_RECORD, (end - since) * first.nodes))
    for entry, next_at in zip(entries, [*(entry.at for entry in entries[1:]), until], strict=True):
        start, end = max(entry.at, since), min(next_at, until)
        if start >= end or entry.terms is None:
            continue
        required += (end - start) * entry.nodes
        _add_terms(terms, start, end, entry.terms)
        for part in _parts(start, end, blind):
            if reason := part.reason or entry.unseen:
                _add_unseen(
                    unseen, Unseen(part.since, part.until, reason, (part.until - part.since) * entry.nodes)
                )
            elif observed and observed[-1][1] == part.since:
                observed[-1] = (observed[-1][0], part.until)
            else:
                observed.append((part.since, part.until))
    # An outage begins at a reading. One with no observed time before it stands alone, as a dump does.
    alone = {each.since for each in blind if since <= each.since < until} - {end for _, end in observed}
    return Tally(required, _spells(pages, observed, sorted(alone), until), unseen, terms)


def _disjoint(outages: Iterable[Outage]) -> list[Outage]:
    result: list[Outage] = []
    for outage in sorted(outages):
        since = max(outage.since, result[-1].until) if result else outage.since
        if since < outage.until:
            result.append(outage._replace(since=since))
    return result


def _parts(start: int, end: int, outages: Sequence[Outage]) -> Iterator[Outage]:
    """Cuts the time at the outages' edges. A part that was observed has no reason."""
    for position in range(bisect_right(outages, start, key=lambda outage: outage.until), len(outages)):
        outage = outages[position]
        if outage.since >= end:
            break
        if start < outage.since:
            yield Outage(start, outage.since, "")
        yield Outage(max(start, outage.since), min(end, outage.until), outage.reason)
        start = outage.until
    if start < end:
        yield Outage(start, end, "")


def _add_terms(history: list[tuple[int, int, Terms]], since: int, until: int, terms: Terms) -> None:
    if history and history[-1][1:] == (since, terms):
        since = history.pop()[0]
    history.append((since, until, terms))


def _add_unseen(history: list[Unseen], part: Unseen) -> None:
    if history and (history[-1].until, history[-1].reason) == (part.since, part.reason):
        last = history.pop()
        part = part._replace(since=last.since, amount=last.amount + part.amount)
    history.append(part)


def _spells(
    pages: Sequence[Sequence[Entry]], observed: Sequence[Period], lone_readings: Sequence[int], until: int
) -> list[Spell]:
    """What a lone reading shows is a spell of no length: it adds no hours, but an auditor must see it."""
    together: dict[tuple[int, int, Lack], list[str]] = defaultdict(list)
    for name, lack, start, end in _node_spells(pages, until):
        for position in range(bisect_right(observed, start, key=lambda period: period[1]), len(observed)):
            seen_from, seen_to = observed[position]
            if max(start, seen_from) >= end:
                break
            together[max(start, seen_from), min(end, seen_to), lack].append(name)
        for moment in lone_readings[bisect_left(lone_readings, start) : bisect_left(lone_readings, end)]:
            together[moment, moment, lack].append(name)
    spells = [Spell(*key, tuple(sorted(names))) for key, names in together.items()]
    return sorted(spells, key=lambda spell: (spell.since, spell.until, spell.nodes))


def _node_spells(pages: Sequence[Sequence[Entry]], until: int) -> Iterator[tuple[str, Lack, int, int]]:
    running: dict[str, tuple[Lack, int]] = {}
    for page in pages:
        for entry in page:
            stated = {name: lack for lack, names in entry.lacking for name in names}
            ended = running.keys() - stated.keys() if entry is page[0] else set(entry.no_longer_lacking)
            ended |= {name for name, lack in stated.items() if name in running and running[name][0] != lack}
            for name in ended:
                yield name, *running.pop(name), entry.at
            for name, lack in stated.items():
                running.setdefault(name, (lack, entry.at))
    for name, (lack, start) in running.items():
        yield name, lack, start, until
