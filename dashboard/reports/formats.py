"""One report as HTML, text, CSV or JSON."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

from django.utils import timezone

from clusters import documents
from clusters.analysis.wording import listing
from clusters.fleet.documents import agent as agent_document
from clusters.models import Finding, Node
from dashboard.reports.contents import Contents, ReportedAgent
from dashboard.reports.links import link
from dashboard.reports.outline import Section
from dashboard.reports.plain import one_line
from dashboard.reports.rendering import render
from dashboard.spreadsheets import csv_text
from dashboard.wording import percent, percent_text

CSV_COLUMNS = (
    *("record", "cluster", "subject", "health", "severity", "code", "summary", "fix", "silenced"),
    *("node_count", "nodes", "covered", "eligible", "down"),
    *("period_observed_percent", "period_healthy_percent", "period_coverage_percent", "observed_at"),
)
# A spreadsheet's cell holds 32,767 characters, and a node's name up to 253.
_NODES_IN_A_CELL = 100
_WIDTH = 78


def as_html(contents: Contents, url: str = "") -> str:
    """A fragment, for the site or for `rendering.html_document`."""
    return render("mail/report.html", {"contents": contents, "period": _period(contents), "url": url})


def as_text(contents: Contents, url: str = "") -> str:
    head = [contents.name, contents.headline, f"{_period(contents)}. {contents.extent}.", url]
    parts = [
        filter(None, map(one_line, head)),
        *map(section_lines, [contents.urgent, *contents.before_agents]),
        _agent_lines(contents),
        *map(section_lines, contents.after_agents),
    ]
    return "\n\n".join(filter(None, ("\n".join(lines).rstrip() for lines in parts))) + "\n"


def as_csv(contents: Contents) -> str:
    """One table, in which `record` says whether a row is a cluster, a finding or a DaemonSet."""
    rows = ([_cell(record.get(name)) for name in CSV_COLUMNS] for record in _records(contents))
    return csv_text([CSV_COLUMNS, *rows])


def _cell(value: object) -> object:
    return one_line(value) if isinstance(value, str) else value


def as_json(contents: Contents) -> dict[str, object]:
    clusters = contents.scope.clusters
    lists: dict[tuple[int, str], list[dict[str, object]]] = defaultdict(list)
    for agent in sorted(contents.agents, key=lambda agent: (agent.daemonset.namespace, agent.daemonset.name)):
        lists[agent.daemonset.cluster_id, "daemonsets"].append(documents.daemonset(agent.daemonset))
    nodes = Node.objects.current().filter(cluster__in=clusters).defer("labels", "taints", "conditions")
    for node in nodes.order_by("name"):
        lists[node.cluster_id, "nodes"].append(documents.node(node))
    for finding in contents.findings:
        lists[finding.cluster_id, "findings"].append(
            documents.finding(finding, finding.pk in contents.silenced)
        )
    return {
        "clusters": [
            documents.cluster(cluster) | {key: lists[pk, key] for key in ("daemonsets", "nodes", "findings")}
            for pk, cluster in clusters.items()
        ],
        "agents": [agent_document(overview) for overview in contents.across_the_fleet],
    }


def _period(contents: Contents) -> str:
    start, end = (timezone.localtime(at) for at in (contents.scope.start, contents.scope.end))
    zone = timezone.get_current_timezone_name()
    return f"{start.day} {start:%b %Y %H:%M} to {end.day} {end:%b %Y %H:%M} ({zone})"


def _wrapped(*paragraphs: str) -> Iterator[str]:
    indent = " " * 4
    wrapper = textwrap.TextWrapper(_WIDTH, indent, indent, break_long_words=False, break_on_hyphens=False)
    for paragraph in paragraphs:
        yield from wrapper.wrap(one_line(paragraph))


def _heading(title: str, total: int) -> Iterator[str]:
    line = f"{title} ({total:,})" if total else title
    yield from (line, "-" * len(line))


def section_lines(section: Section) -> Iterator[str]:
    if not section.entries and not section.if_empty:
        return
    yield from _heading(section.title, section.total)
    for entry in section.entries:
        yield one_line(f"[{entry.label}] {entry.title}" if entry.label else entry.title)
        yield from _wrapped(entry.context, entry.text, entry.fix and f"Fix: {entry.fix}", entry.url)
        yield ""
    if section.omitted:
        yield f"And {section.omitted:,} more: {section.url}"
    if not section.entries:
        yield section.if_empty


def _agent_lines(contents: Contents) -> Iterator[str]:
    yield from _heading("Agents", len(contents.agents) + contents.omitted_agents)
    for agent in contents.agents:
        daemonset = agent.daemonset
        yield one_line(f"[{agent.health}] {daemonset.subject} in {daemonset.cluster}")
        yield from _wrapped(daemonset.current_summary, _figures(agent))
    if contents.omitted_agents:
        yield f"And {contents.omitted_agents:,} more: {link('daemonsets')}"
    yield "\nUnobserved time never counts as healthy." if contents.agents else "None was found."


def _figures(agent: ReportedAgent) -> str:
    daemonset, period = agent.daemonset, agent.period
    covers = "Last covered" if agent.health == "unknown" else "Covers"
    now = f"{covers} {daemonset.covered:,} of {daemonset.eligible:,} nodes, with {daemonset.down:,} down."
    if not period.observed:
        return f"{now} Not observed in this period."
    healthy, observed = percent_text(period.healthy), percent_text(period.observed)
    times = f"Healthy for {healthy} of the period, observed for {observed}."
    coverage = "" if period.coverage is None else f"Coverage while observed: {percent_text(period.coverage)}."
    return f"{now} {times} {coverage}"


def _records(contents: Contents) -> Iterator[dict[str, object]]:
    clusters = contents.scope.clusters
    for cluster in clusters.values():
        yield {
            "record": "cluster",
            "cluster": cluster.name,
            "health": "unknown" if cluster.is_unknown else "",
            "summary": cluster.unknown_reason,
            "node_count": cluster.node_count,
            "down": cluster.down_count,
            "observed_at": documents.timestamp(cluster.observed_at),
        }
    for finding in contents.findings:
        yield _finding_record(finding, clusters[finding.cluster_id].name, finding.pk in contents.silenced)
    yield from map(_agent_record, contents.agents)


def _finding_record(finding: Finding, cluster: str, silenced: bool) -> dict[str, object]:
    return documents.finding(finding, silenced) | {
        "record": "finding",
        "cluster": cluster,
        "summary": finding.message,
        "silenced": "yes" if silenced else "no",
        "node_count": finding.node_count,
        "nodes": listing(finding.nodes, _NODES_IN_A_CELL),
    }


def _agent_record(agent: ReportedAgent) -> dict[str, object]:
    daemonset = agent.daemonset
    return {
        "record": "daemonset",
        "cluster": daemonset.cluster.name,
        "subject": daemonset.subject,
        "health": agent.health,
        "summary": daemonset.current_summary,
        **documents.coverage(daemonset),
        "period_observed_percent": percent(agent.period.observed),
        "period_healthy_percent": percent(agent.period.healthy),
        "period_coverage_percent": percent(agent.period.coverage),
        "observed_at": documents.timestamp(daemonset.cluster.observed_at),
    }
