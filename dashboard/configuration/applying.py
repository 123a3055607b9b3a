"""Makes the stored settings as the file says, in one transaction."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import connection, transaction

from clusters.models import Cluster
from clusters.models.managed import Managed
from clusters.recording.rejudging import request_rejudge
from clusters.removal import remove_cluster
from dashboard.audit.recording import FILE, by_way_of
from dashboard.configuration.entries import Configuration, Entry
from dashboard.configuration.outcome import Action, ApplyOutcome, ConfigurationChange
from dashboard.configuration.reading import Place, Source
from dashboard.configuration.references import Secrets
from dashboard.configuration.section import EntryError, Section
from dashboard.configuration.sections import SECTIONS

# Any number that no other user of PostgreSQL's advisory locks takes.
_APPLY_LOCK = 0x4556_4E41

AnySection = Section[Any, Any]


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    prune: bool = False
    delete_clusters: Collection[str] = ()


def apply(source: Source, configuration: Configuration, secrets: Secrets, options: Options) -> ApplyOutcome:
    """A dry run does the same work and rolls it back, so it finds the same errors."""
    run = _Run(source, options)
    with transaction.atomic(), by_way_of(FILE):
        _wait_for_other_applies()
        run.delete_clusters(configuration)
        for section in SECTIONS:
            run.apply(section(secrets), getattr(configuration, section.key))
        transaction.set_rollback(options.dry_run)
    if not options.dry_run:
        request_rejudge(Cluster.objects.filter(pk__in=run.to_judge).exclude(observed_at=None))
    return run.outcome


def _wait_for_other_applies() -> None:
    # SQLite has one writer at a time anyway.
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_APPLY_LOCK])


class _Run:
    def __init__(self, source: Source, options: Options) -> None:
        self.source = source
        self.options = options
        self.outcome = ApplyOutcome(dry_run=options.dry_run)
        self.to_judge: set[int] = set()

    def delete_clusters(self, configuration: Configuration) -> None:
        for number, entry in enumerate(configuration.clusters):
            if entry.name in self.options.delete_clusters:
                sentence = f"“{entry.name}” cannot be deleted while the file lists it."
                raise self.source.refusal([(("clusters", number), sentence)])
        for name in self.options.delete_clusters:
            if cluster := Cluster.objects.filter(name=name).first():
                remove_cluster(cluster)
                self._tell("delete", "cluster", f"“{name}”", ["with its credentials, waivers and history"])
            else:
                self.outcome.notes.append(f"There is no cluster named “{name}” to delete.")

    def apply(self, section: AnySection, entries: Sequence[Entry]) -> None:
        self._check_titles(section, entries)
        matches, unlisted = _matched(section, entries)
        problems: list[tuple[Place, str]] = []
        for number, (entry, row) in enumerate(zip(entries, matches, strict=True)):
            try:
                self._put(section, entry, row, (section.key, number))
            except EntryError as error:
                problems.append(((section.key, number, error.key), str(error)))
        if problems:
            raise self.source.refusal(problems)
        for row in unlisted:
            if row.managed_by_file:
                self._drop(section, row)

    def _check_titles(self, section: AnySection, entries: Sequence[Entry]) -> None:
        first: dict[str, int] = {}
        for number, title in enumerate(() if section.may_repeat else map(section.title, entries)):
            if first.setdefault(title, number) != number:
                line = self.source.line_of((section.key, first[title]))
                sentence = f"The {section.noun} {title} is already on line {line}."
                raise self.source.refusal([((section.key, number), sentence)])

    def _put(self, section: AnySection, entry: Entry, row: Managed | None, place: Place) -> None:
        action: Action
        if row is None:
            action, row = "create", section.model()
            differences = [
                f"{key}: {_shown(value)}" for key, value in entry.written().items() if key != "name"
            ]
        else:
            action, differences = "change", list(_differences(section, row, entry))
            if not differences:
                return
            self.to_judge.update(section.judged_clusters(row))
        section.write(row, entry)
        self.to_judge.update(section.judged_clusters(row))
        self._tell(action, section.noun, section.title(entry), differences)
        if caution := section.caution(row):
            self.outcome.notes.append(self.source.located(place, caution))

    def _drop(self, section: AnySection, row: Managed) -> None:
        title = section.title(section.entry_of(row))
        if not self.options.prune:
            fate = "stops managing" if isinstance(row, Cluster) else "deletes"
            self.outcome.notes.append(f"The {section.noun} {title} has left the file. --prune {fate} it.")
        elif isinstance(row, Cluster):
            row.managed_by_file = False
            row.save(update_fields=["managed_by_file"])
            self._tell("change", section.noun, title, ["no longer managed by the file"])
            self.outcome.notes.append(
                f"The cluster {title} stays, with its history. --delete-cluster deletes it."
            )
        else:
            self.to_judge.update(section.judged_clusters(row))
            self._tell("delete", section.noun, title, section.lost_with(row))
            row.delete()

    def _tell(self, action: Action, kind: str, title: str, differences: list[str]) -> None:
        change = ConfigurationChange(action=action, kind=kind, title=title, differences=differences)
        self.outcome.changes.append(change)


def _matched(section: AnySection, entries: Sequence[Entry]) -> tuple[list[Managed | None], list[Managed]]:
    """The stored row for each entry, and the rows that no entry is for."""
    waiting = defaultdict(list)
    for row in section.rows():
        stored = section.entry_of(row)
        waiting[section.title(stored)].append((stored, row))
    matches: list[Managed | None] = [None] * len(entries)
    # Among rows with one title, equal ones are paired first, so that the order of entries changes nothing.
    for only_equal in (True, False):
        for number, entry in enumerate(entries):
            candidates = waiting[section.title(entry)]
            fitting = [each for each in candidates if each[0] == entry or not only_equal]
            if matches[number] is None and fitting:
                best = max(fitting, key=lambda each: each[1].managed_by_file)
                candidates.remove(best)
                matches[number] = best[1]
    return matches, [row for rest in waiting.values() for _, row in rest]


def _differences(section: AnySection, row: Managed, entry: Entry) -> Iterator[str]:
    stored = section.entry_of(row)
    old, new = _spelt_out(stored), _spelt_out(section.completed(entry, stored))
    changed = [key for key in old if old[key] != new[key]]
    yield from (f"{key}: {_shown(old[key])} → {_shown(new[key])}" for key in changed)
    if key := section.replaced_secret(row, entry):
        yield f"{key}: the secret is replaced"
    if not row.managed_by_file:
        yield "now managed by the file"


def _spelt_out(entry: Entry) -> dict[str, object]:
    every = entry.model_dump(mode="json") | entry.written()
    return every | ({"clusters": "(every cluster)"} if every.get("clusters", "") is None else {})


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_shown(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return value if isinstance(value, str) and value else json.dumps(value).replace("null", "nothing")
