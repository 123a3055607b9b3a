"""Adds up the spells of a problem that keeps coming back, so that it outlasts the hold time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from clusters.analysis.persistence import FLAP_GAP, FLAP_SPELLS
from clusters.models import Finding
from dashboard.reports.alerts.rules import problem_of

# Beyond the hold time. A problem that needs longer to add up to that is hardly ever there.
_LOOK_BACK = timedelta(days=1)


def count_earlier_spells(findings: Sequence[Finding], hold: timedelta, now: datetime) -> None:
    """Moves `persisting_since` back by the earlier spells, and says so in the message. Saves nothing."""
    if not findings or not hold:
        return
    ended = Finding.objects.filter(
        cluster__in={finding.cluster_id for finding in findings}, resolved_at__gte=now - 2 * hold - _LOOK_BACK
    )
    earlier = defaultdict(list)
    for row in ended.defer("nodes", "node_times", "absences", "message", "fix").order_by("-resolved_at"):
        earlier[problem_of(row)].append(row)
    runs = {finding: _unbroken(finding, earlier[problem_of(finding)]) for finding in findings}
    runs = {finding: run for finding, run in runs.items() if len(run) + 1 >= FLAP_SPELLS}
    if not runs:
        return
    ids = [row.pk for finding, run in runs.items() for row in (finding, *run)]
    with_nodes = Finding.objects.only("nodes").in_bulk(ids)
    for finding, run in runs.items():
        if same := _on_the_same_node(finding, run, {pk: row.nodes for pk, row in with_nodes.items()}):
            finding.persisting_since -= sum(map(_length, same), timedelta())
            finding.message += f" It keeps coming back: this is spell {len(same) + 1:,} in a row."


def _unbroken(finding: Finding, newest_first: list[Finding]) -> list[Finding]:
    run, began = [], finding.opened_at
    for spell in newest_first:
        if spell.resolved_at is None or began - spell.resolved_at > FLAP_GAP:
            break
        run.append(spell)
        began = spell.opened_at
    return run


def _on_the_same_node(finding: Finding, run: list[Finding], nodes: dict[int, list[str]]) -> list[Finding]:
    """Nodes that fail in turn, as when they reboot one by one, are not a problem that flaps."""
    present = set(nodes[finding.pk])
    if not present:
        return run
    times = Counter(name for spell in run for name in present.intersection(nodes[spell.pk]))
    for name, spells in times.most_common(1):
        if spells + 1 >= FLAP_SPELLS:
            return [spell for spell in run if name in nodes[spell.pk]]
    return []


def _length(spell: Finding) -> timedelta:
    return (spell.resolved_at or spell.persisting_since) - spell.persisting_since
