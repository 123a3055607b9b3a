"""A statement as text, CSV, JSON or a page that stands alone."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from django.conf import settings
from django.template.loader import render_to_string

from clusters.analysis.wording import count, printable
from dashboard.evidence.statement import NodeHours, Statement, Stretch, hours_text
from dashboard.spreadsheets import csv_text

CSV_COLUMNS = (
    *("record", "cluster", "since", "until", "node_hours", "node_count", "nodes"),
    *("state", "cause", "owner", "reason", "node_selector", "expires_at", "daemonsets"),
)
# A spreadsheet's cell holds 32,767 characters, and a node's name up to 253.
_NODES_IN_A_ROW = 100


def utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


def as_json(statement: Statement) -> str:
    return statement.model_dump_json(indent=2, ensure_ascii=True)


def as_html(statement: Statement) -> str:
    styles = (settings.ASSETS_DIR / "static/css/evidence.css").read_text(encoding="utf-8")
    return render_to_string("evidence/document.html", {"statement": statement, "styles": styles})


def as_text(statement: Statement) -> str:
    return "\n".join(map(printable, _lines(statement)))


def _lines(statement: Statement) -> Iterator[str]:
    yield f"{statement.requirement}, from {utc(statement.since)} to {utc(statement.until)} UTC"
    yield statement.summary
    yield ""
    rows = [
        (f"{each.name} (removed)" if each.removed else each.name, each.node_hours)
        for each in statement.clusters
    ]
    rows.append(("Total", statement.node_hours))
    width = max(len("Node-hours"), *(len(name) for name, _ in rows))
    yield "Node-hours".ljust(width) + "".join(f"{name:>15}" for name in NodeHours.model_fields)
    for name, hours in rows:
        yield name.ljust(width) + "".join(f"{hours_text(amount):>15}" for _, amount in hours)
    yield from _heading("Gaps", statement.gaps, "none was seen")
    for gap in statement.gaps:
        yield from (_when(gap), f"    {gap.state}: {gap.cause}", _nodes(gap.nodes))
    yield from _heading("Waivers", statement.waivers)
    for waiver in statement.waivers:
        yield from (_when(waiver), f"    {waiver.owner}: {waiver.reason}", _nodes(waiver.nodes))
    yield from _heading("Unobserved", statement.unobserved)
    for part in statement.unobserved:
        yield from (_when(part), f"    {part.reason}")
    yield from _heading("The requirement as it stood", statement.wordings)
    for each in statement.wordings:
        nodes = f"nodes that match {each.node_selector}" if each.node_selector else "every node"
        yield f"  {utc(each.since)} to {utc(each.until)}: {' or '.join(each.daemonsets)} on {nodes}"


def _heading(title: str, rows: Sequence[object], if_empty: str = "none") -> tuple[str, str]:
    return "", f"{title} ({len(rows):,})" if rows else f"{title}: {if_empty}"


def _when(part: Stretch) -> str:
    if part.since == part.until:
        return f"  {part.cluster}, in the one reading at {utc(part.since)}"
    return (
        f"  {part.cluster}, {utc(part.since)} to {utc(part.until)}: {hours_text(part.node_hours)} node-hours"
    )


def _nodes(names: list[str]) -> str:
    return f"    {count(len(names), 'node')}: {', '.join(names)}"


def as_csv(statement: Statement) -> str:
    """One table, in which `record` says what a row is."""
    rows = ([_cell(record.get(name)) for name in CSV_COLUMNS] for record in _records(statement))
    return csv_text([CSV_COLUMNS, *rows])


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, list):
        value = " ".join(value)
    return printable(value) if isinstance(value, str) else value


def _records(statement: Statement) -> Iterator[dict[str, object]]:
    period = {"since": statement.since, "until": statement.until}
    for name, amount in statement.node_hours:
        yield {"record": f"total-{name}", "node_hours": amount, **period}
    for cluster in statement.clusters:
        for name, amount in cluster.node_hours:
            yield {"record": f"cluster-{name}", "cluster": cluster.name, "node_hours": amount, **period}
    for kind, spells in (("gap", statement.gaps), ("waiver", statement.waivers)):
        for spell in spells:
            for start in range(0, len(spell.nodes), _NODES_IN_A_ROW):
                nodes = spell.nodes[start : start + _NODES_IN_A_ROW]
                hours = round(spell.node_hours * len(nodes) / len(spell.nodes), 4)
                yield dict(spell, record=kind, nodes=nodes, node_count=len(nodes), node_hours=hours)
    yield from (dict(part, record="unobserved") for part in statement.unobserved)
    yield from (dict(each, record="wording") for each in statement.wordings)


FORMATS: dict[str, Callable[[Statement], str]] = {
    "text": as_text,
    "json": as_json,
    "csv": as_csv,
    "html": as_html,
}
