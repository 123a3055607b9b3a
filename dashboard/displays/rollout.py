"""The picture of an agent's versions over time: one band for each value of a cluster label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from math import ceil
from typing import NamedTuple

import msgspec
from django.db.models import Q

from clusters.analysis.fleet.images import version_order
from clusters.fleet.overview import Overview
from clusters.fleet.sightings import Member
from clusters.models import VersionMix

COLUMNS = 120
PERIODS = {"day": 86400, "week": 7 * 86400, "month": 30 * 86400}
# Not a label's key, so that it cannot be taken for one.
BY_CLUSTER = "(cluster)"
_USUAL_KEYS = ("ring", "wave", "stage", "env", "environment", "tier")
_MOST_BANDS = 12
_COLOURS = 5
_OTHERS = "others"
_NODES = msgspec.msgpack.Decoder(dict[str, int])


class Layer(NamedTuple):
    version: str
    css_class: str
    # Of an SVG polygon, COLUMNS wide and 100 high.
    points: str


class Band(NamedTuple):
    name: str
    clusters: int
    layers: list[Layer]
    # Each version's nodes at the end, newest first.
    now: list[tuple[str, int]]


@dataclass(frozen=True)
class Picture:
    key: str
    keys: list[str]
    start: datetime
    end: datetime
    bands: list[Band]
    legend: list[tuple[str, str]]

    @property
    def middle(self) -> datetime:
        return self.start + (self.end - self.start) / 2


def colours(newest_first: Iterable[str]) -> dict[str, str]:
    return {version: f"version-{min(place, _COLOURS)}" for place, version in enumerate(newest_first)}


def picture_of(overview: Overview, key: str = "", period: str = "") -> Picture | None:
    """With no period, it begins a little before the latest rollout."""
    members = {each.pk: overview.directory.chosen[each.cluster] for each in overview.runs.installs}
    last_seen = {pk: int(each.observed_at.timestamp()) for pk, each in members.items() if each.observed_at}
    if not last_seen:
        return None
    keys = _keys(members.values())
    key = key if key in keys else keys[0]
    band_of = _bands(members.values(), key)
    mixes = VersionMix.objects.filter(install__agent=overview.agent.key)
    end = max(last_seen.values())
    recent = mixes.filter(Q(until=None) | Q(until__gt=end - PERIODS.get(period, PERIODS["month"])))
    rows = [row for row in recent.values_list("install", "since", "until", "nodes") if row[0] in last_seen]
    if not rows:
        return None
    end = max(end, max(row[1] for row in rows))
    steps = [(pk, since, until, _NODES.decode(packed)) for pk, since, until, packed in rows]
    start = end - PERIODS[period] if period in PERIODS else _lead_in(steps, overview.leading, end)

    current: dict[int, Counter[str]] = defaultdict(Counter)
    for run in overview.runs.runs:
        current[run.install.pk][run.version] += run.nodes
    scale = (COLUMNS - 1) / max(end - start, 1)
    changes: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0] * (COLUMNS + 1)))
    for pk, since, until, nodes in steps:
        member = members[pk]
        first = max(ceil((since - start) * scale), 0)
        if until is None and member.is_known:
            # A step notes only a large change, so the latest is drawn as things are now.
            last, nodes = COLUMNS, current.get(pk, nodes)
        else:
            last = max(ceil(((until or last_seen[pk]) - start) * scale), 0)
        for version, number in nodes.items():
            row = changes[band_of[member.pk]][overview.runs.tags.get(version, version)]
            row[min(first, last, COLUMNS)] += number
            row[min(last, COLUMNS)] -= number

    series = {band: _summed(own) for band, own in changes.items()}
    running = [line.version for line in overview.versions]
    past = {version for own in series.values() for version in own}.difference(running)
    classes = colours([*running, *sorted(past, key=version_order, reverse=True)])
    sizes = Counter(band_of.values())
    bands = [_band(name, sizes[name], series[name], classes) for name in sizes if name in series]
    bands.sort(key=lambda band: (band.name == _OTHERS, band.name))
    times = (datetime.fromtimestamp(moment, UTC) for moment in (start, end))
    return Picture(key, keys, next(times), next(times), bands, list(classes.items())[:_MOST_BANDS])


def _keys(members: Iterable[Member]) -> list[str]:
    """The labels to group by, the likeliest first."""
    values = defaultdict(set)
    for member in members:
        for key, value in member.labels.items():
            values[key].add(value)
    telling = [key for key in sorted(values) if len(values[key]) > 1]
    usual = [key for key in _USUAL_KEYS if key in telling]
    few = [key for key in telling if len(values[key]) <= _MOST_BANDS]
    return list(dict.fromkeys([*usual, *few, BY_CLUSTER, *telling]))


def _bands(members: Iterable[Member], key: str) -> dict[int, str]:
    """By cluster. Past a dozen bands, the smallest share one."""
    names = {
        each.pk: each.name
        if key == BY_CLUSTER
        else f"{key}={each.labels[key]}"
        if key in each.labels
        else f"no {key}"
        for each in members
    }
    sizes = Counter(sorted(names.values()))
    if len(sizes) <= _MOST_BANDS:
        return names
    kept = {name for name, _ in sizes.most_common(_MOST_BANDS - 1)}
    return {pk: name if name in kept else _OTHERS for pk, name in names.items()}


def _lead_in(steps: list[tuple[int, int, int | None, dict[str, int]]], leading: str, end: int) -> int:
    earliest = max(min(step[1] for step in steps), end - PERIODS["month"])
    arrived = min((since for _, since, _, nodes in steps if leading in nodes), default=earliest)
    return min(max(earliest, arrived - max((end - arrived) // 5, 600)), end - 1)


def _summed(changes: Mapping[str, list[int]]) -> dict[str, list[int]]:
    series = {version: list(accumulate(row[:COLUMNS])) for version, row in changes.items()}
    return {version: row for version, row in series.items() if any(row)}


def _band(name: str, clusters: int, series: Mapping[str, list[int]], classes: Mapping[str, str]) -> Band:
    """Stacked from the bottom, newest first, so that a rollout rises."""
    totals = [sum(column) for column in zip(*series.values(), strict=True)]
    newest_first = sorted(series, key=version_order, reverse=True)
    layers, below = [], [0] * COLUMNS
    for version in newest_first:
        above = [under + own for under, own in zip(below, series[version], strict=True)]
        outline = [*_edge(above, totals), *reversed(_edge(below, totals))]
        layers.append(Layer(version, classes[version], " ".join(outline)))
        below = above
    now = [(version, series[version][-1]) for version in newest_first if series[version][-1]]
    return Band(name, clusters, layers, now)


def _edge(heights: list[int], totals: list[int]) -> list[str]:
    levels = [
        round(100 - 100 * height / max(total, 1), 1) for height, total in zip(heights, totals, strict=True)
    ]
    points = [f"0,{levels[0]:g}"]
    for column, (before, level) in enumerate(pairwise(levels), start=1):
        if level != before:
            points += [f"{column},{before:g}", f"{column},{level:g}"]
    return [*points, f"{COLUMNS},{levels[-1]:g}"]
