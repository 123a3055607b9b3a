"""The wording of notifications."""

from collections.abc import Mapping, Sequence

import msgspec
from django.core.mail import EmailMultiAlternatives
from django.utils import timezone
from django.utils.text import Truncator
from msgspec.structs import replace

from clusters.analysis.vocabulary import Severity
from clusters.analysis.wording import count, listing
from clusters.fleet.incidents import Incident
from clusters.models import Cluster, Finding
from dashboard.models import Alert, Channel, Notification
from dashboard.reports import mail
from dashboard.reports.alerts.spreading import Spread, incidents_of
from dashboard.reports.formats import section_lines
from dashboard.reports.links import link
from dashboard.reports.outline import SEVERITY_TONES, Entry, Section, ending_badge
from dashboard.reports.plain import inert, one_line
from dashboard.reports.rendering import html_document, render

ITEMS_KEPT = 50
# With its title and last line, a message then stays under the 2,000 characters that Discord takes.
_CHAT_LENGTH = 1600
_SENTENCE_LENGTH = 600
_INCIDENT_LENGTH = 1100
_CLUSTERS_NAMED = 40
_TEST_TEXT = "Alerts from Everynode will arrive here."


class Item(msgspec.Struct, frozen=True):
    cluster: str
    code: str
    subject: str
    severity: str
    url: str
    message: str = ""
    fix: str = ""
    cluster_id: int = 0
    # In a resolution: an `Outcome`. The message then says how it ended.
    outcome: str = ""
    # For an incident: its key, its title and all of its clusters. The fields above are of its first finding.
    incident: str = ""
    title: str = ""
    clusters: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        if self.title:
            return self.title
        where = self.cluster if self.subject == self.cluster else f"{self.subject} in {self.cluster}"
        return f"{self.code}: {where}"


def firing(channel: Channel, worst_first: Sequence[Finding], clusters: Mapping[int, Cluster]) -> Notification:
    items = [
        _item(row, clusters, link("finding", row.pk), _shortened(row.message), _shortened(row.fix))
        for row in worst_first
    ]
    prefix = items[0].severity.capitalize()
    return _notification(channel, Notification.Kind.FIRING, prefix, items, _folded(items, worst_first))


def spreading(channel: Channel, spread: Spread, clusters: Mapping[int, Cluster]) -> Notification:
    incident, first = spread.incident, spread.news[0]
    item = _of_incident(_item(first, clusters, "", fix=_shortened(first.fix)), incident)
    prefix = incident.severity.capitalize()
    if spread.new_clusters:
        news = f"It has spread to {listing(spread.new_clusters, _CLUSTERS_NAMED)}."
        item = replace(item, message=f"{one_line(news)} {item.message}")
        prefix = f"{prefix}, spreading"
    notification = _notification(channel, Notification.Kind.FIRING, prefix, [item], [item])
    notification.cluster_ids = sorted({part.cluster for part in incident.parts})
    return notification


def _folded(items: list[Item], findings: Sequence[Finding | None]) -> list[Item]:
    """The findings of an incident become one item, in the place of the first. Each ending has its own."""
    ids = [finding.pk if finding else None for finding in findings]
    shown = dict(enumerate(items))
    for outcome in {item.outcome for item in items}:
        alike = [row for row, item in zip(findings, items, strict=True) if row and item.outcome == outcome]
        for incident in incidents_of(alike):
            members = {part.finding for part in incident.parts}
            first, *others = (place for place, pk in enumerate(ids) if pk in members)
            shown[first] = _of_incident(items[first], incident)
            for place in others:
                del shown[place]
    return list(shown.values())


def _of_incident(first: Item, incident: Incident) -> Item:
    names = tuple(map(one_line, incident.clusters))
    title, message = incident.title, incident.sentence(_CLUSTERS_NAMED)
    if first.outcome:
        title = f"{incident.agent} in {count(len(names), 'cluster')}"
        message = f"In {listing(names, _CLUSTERS_NAMED)}. {first.message}"
    return replace(
        first,
        severity=incident.severity,
        url=link("incident", incident.key),
        message=Truncator(one_line(message)).chars(_INCIDENT_LENGTH),
        incident=incident.key,
        title=_shortened(title),
        clusters=names,
    )


def resolved(channel: Channel, alerts: Sequence[Alert], clusters: Mapping[int, Cluster]) -> Notification:
    items = [_ended(alert, clusters) for alert in alerts]
    shown = _folded(items, [alert.finding for alert in alerts])
    return _notification(channel, Notification.Kind.RESOLVED, "Resolved", items, shown)


def _ended(alert: Alert, clusters: Mapping[int, Cluster]) -> Item:
    finding = alert.finding
    if finding is None:
        return _item(alert, clusters, link("cluster", alert.cluster_id))
    item = _item(alert, clusters, link("finding", finding.pk), _shortened(finding.note))
    return replace(item, outcome=finding.outcome)


def test(channel: Channel) -> Notification:
    title = f"Test of the channel “{channel.name}”"
    return Notification(channel=channel, kind=Notification.Kind.TEST, severity=Severity.INFO, title=title)


def email_of(notification: Notification) -> EmailMultiAlternatives:
    is_over = notification.kind == Notification.Kind.RESOLVED
    entries = [_entry(item, is_over) for item in _items_of(notification)]
    heading = "No longer open" if is_over else "Needs action" if entries else "This is a test"
    section = Section(heading, entries, _TEST_TEXT, link("findings"), notification.omitted)
    html = render("mail/alert.html", {"notification": notification, "section": section})
    text = "\n".join([one_line(notification.title), "", *section_lines(section)])
    title = notification.title
    return mail.compose(str(notification.incident), title, text, html_document(title, html))


def _entry(item: Item, is_over: bool) -> Entry:
    label, tone = ending_badge(item.outcome) if is_over else (item.severity, SEVERITY_TONES[item.severity])
    context = item.code if item.incident else f"{item.cluster} · {item.code}"
    return Entry(item.title or item.subject, item.url, context, item.message, item.fix, label, tone)


def chat_body(notification: Notification, markdown: bool = False) -> str:
    """As many of the worst findings as fit. The links are the only markup."""

    def linked(url: str) -> str:
        return f"[Open in Everynode]({url})" if markdown else url

    items = _items_of(notification)
    if not items:
        return f"{_TEST_TEXT} {linked(link('alerts'))}"
    paragraphs: list[str] = []
    for item in items:
        paragraph = "\n".join([*_chat_lines(item, alone=len(items) == 1), linked(item.url)])
        if paragraphs and sum(map(len, paragraphs)) + len(paragraph) > _CHAT_LENGTH:
            break
        paragraphs.append(paragraph)
    if more := len(items) - len(paragraphs) + notification.omitted:
        paragraphs.append(f"And {more:,} more: {linked(link('findings'))}")
    return "\n\n".join(paragraphs)


def _chat_lines(item: Item, alone: bool) -> list[str]:
    """A lone finding's heading is the title already, and it has room for its fix."""
    lines = [item.message, item.fix and f"Fix: {item.fix}"] if alone else [item.heading, item.message]
    return [inert(line) for line in lines if line]


def _items_of(notification: Notification) -> list[Item]:
    return msgspec.convert(notification.items, list[Item])


def _item(
    row: Finding | Alert, clusters: Mapping[int, Cluster], url: str, message: str = "", fix: str = ""
) -> Item:
    cluster = one_line(clusters[row.cluster_id].name)
    return Item(cluster, row.code, _shortened(row.subject), row.severity, url, message, fix, row.cluster_id)


def _shortened(text: str) -> str:
    return Truncator(one_line(text)).chars(_SENTENCE_LENGTH)


def _notification(
    channel: Channel, kind: str, prefix: str, items: list[Item], shown: list[Item]
) -> Notification:
    """`items` has one for each finding, and `shown` one for each incident."""
    where = listing(dict.fromkeys(item.cluster for item in items))
    what = shown[0].heading if len(shown) == 1 else f"{count(len(items), 'finding')} in {where}"
    return Notification(
        channel=channel,
        kind=kind,
        severity=min((Severity(item.severity) for item in items), key=list(Severity).index),
        title=f"[{prefix}] {what}",
        items=msgspec.to_builtins(shown[:ITEMS_KEPT]),
        omitted=len(shown[ITEMS_KEPT:]),
        created_at=timezone.now(),
        cluster_ids=sorted({item.cluster_id for item in items}),
    )
