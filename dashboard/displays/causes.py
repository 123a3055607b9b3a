"""A DaemonSet's causes, hints and restarts, as its page shows them."""

from itertools import groupby
from typing import NamedTuple

import msgspec
from django.db.models import Count, Sum

from clusters.analysis.causes.contrast import phrase_of
from clusters.analysis.verdicts import Cause, Evidence, Suspect
from clusters.analysis.wording import agree, count
from clusters.models import DaemonSet


class Source(NamedTuple):
    name: str
    quotes: list[Evidence]


class CausePanel(NamedTuple):
    cause: Cause
    sources: list[Source]
    # The summary above it is this very sentence.
    is_said: bool


def cause_panels(daemonset: DaemonSet) -> list[CausePanel]:
    causes = msgspec.convert(daemonset.causes, list[Cause])
    return [
        CausePanel(
            cause,
            [
                Source(name, list(quotes))
                for name, quotes in groupby(cause.evidence, lambda each: each.source)
            ],
            is_said=len(causes) == 1 and cause.sentence in daemonset.current_summary,
        )
        for cause in causes
    ]


def hint_lines(daemonset: DaemonSet) -> list[str]:
    return [
        f"It fails on the {count(hint.total_with, 'node')} {phrase_of(hint.attribute, hint.value)}, "
        f"and works on the {agree(hint.total_without, 'other', f'{hint.total_without:,} others')}."
        for hint in msgspec.convert(daemonset.hints, list[Suspect])
    ]


def restart_figures(daemonset: DaemonSet) -> dict[str, int]:
    """`total` and `nodes`, of the pods that are there now."""
    restarted = daemonset.node_states.filter(restarts__gt=0)
    return restarted.aggregate(total=Sum("restarts", default=0), nodes=Count("*"))
