"""The report's section on each agent across its clusters."""

from clusters.analysis.wording import count, listing
from clusters.fleet.overview import Overview
from dashboard.reports.links import link
from dashboard.reports.outline import Entry, Section

_TONES = {"critical": "bad"}
_VERSIONS_SHOWN = 4


def versions_section(overviews: list[Overview], clusters: int) -> Section:
    """A report on one cluster has its agents' table, and needs this only for a warning from elsewhere."""
    shown = [each for each in overviews if clusters > 1 or each.pairs or each.at_risk]
    shown.sort(key=lambda each: (not each.pairs, not each.at_risk, -each.failing, -len(each.versions)))
    return Section("Versions across the fleet", [_entry(each) for each in shown], "", link("agents"))


def _entry(overview: Overview) -> Entry:
    versions = [
        f"{line.version}: {count(line.nodes, 'node')} in {count(len(line.clusters), 'cluster')}, "
        f"{line.failing:,} failing, {line.restarts_per_node_day:,g} restarts per node-day"
        for line in overview.versions[:_VERSIONS_SHOWN]
    ]
    groups = {
        "At risk": [line.member for line in overview.at_risk],
        "Behind": [line.member for line in overview.lagging],
        "Without it": overview.lacking,
    }
    lists = [
        f"{title}: {listing(dict.fromkeys(member.name for member in members), 5)}."
        for title, members in groups.items()
        if members
    ]
    name, tone = overview.agent.name, _TONES.get(overview.tone, overview.tone)
    text = " ".join([overview.sentence, *lists])
    return Entry(name, link("agent", name), " · ".join(versions), text, "", overview.standing.lower(), tone)
