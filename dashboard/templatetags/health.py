"""Tags for the pages about DaemonSets and nodes."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from urllib.parse import urlencode

from django import template
from django.template import RequestContext
from django.template.defaulttags import querystring
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe

from clusters.analysis.vocabulary import EventKind, State
from clusters.kube.observation import Taint
from clusters.models import Cluster, DaemonSet, Finding
from dashboard.displays.matrix import image_version
from dashboard.displays.node_map import Cell, by_state
from dashboard.displays.periods import latest_moment
from dashboard.reports.outline import ending_badge
from dashboard.templatetags.ui import badge
from dashboard.wording import words

register = template.Library()
register.filter(by_state)
register.filter(image_version)

_EVENT_ICONS: dict[str, str] = {
    EventKind.DAEMONSET_ADDED: "plus",
    EventKind.DAEMONSET_REMOVED: "exit",
    EventKind.REVISION: "layers",
    EventKind.HEALTH: "pulse",
    EventKind.NODE_JOINED: "plus",
    EventKind.NODE_LEFT: "exit",
    EventKind.REBOOT: "refresh",
    EventKind.UPGRADE: "upload",
    EventKind.LABELS: "sliders",
    EventKind.TAINTS: "sliders",
}


@register.simple_tag
def nodes_url(**filters: object) -> str:
    return f"{reverse('nodes')}?{urlencode({name: value for name, value in filters.items() if value})}"


@register.simple_tag(takes_context=True)
def narrowed_nodes_url(context: RequestContext, attribute: str, value: str) -> str:
    """The nodes that this page is about, and that also have this value."""
    return reverse("nodes") + querystring(context, None, **{attribute: value})


@register.simple_tag
def state_bar(counts: Mapping[str, int]) -> str:
    """Fills from the left as nodes become ready. Excluded nodes are not part of it."""
    parts = [(state, number) for state, number in reversed(by_state(counts)) if state != State.EXCLUDED]
    total = sum(number for _, number in parts)
    segments, start = [], 0.0
    for state, number in parts:
        # One bad node in 5,000 must still show.
        width = 100 * (number + total / 100) / (total + len(parts) * total / 100)
        segments.append((state, f"{start:.1f}", f"{width:.1f}"))
        start += width
    label = ", ".join(f"{number:,} {words(state)}" for state, number in parts) or "No nodes"
    shapes = format_html_join("", '<rect class="is-{}" x="{}%" width="{}%" height="100%"/>', segments)
    return format_html('<svg class="bar" role="img"><title>{}</title>{}</svg>', label, shapes)


@register.simple_tag
def map_cells(cells: Sequence[Cell], picked: int | None) -> str:
    """Tab stops at a pool's first cell and at the picked one. The arrow keys reach the rest."""

    def focus(cell: Cell) -> str:
        if cell.node_id == picked:
            return mark_safe(' aria-current="true"')
        return "" if cell is cells[0] else mark_safe(' tabindex="-1"')

    rows = ((cell.node_id, cell.state, cell.name[:120], words(cell.state), focus(cell)) for cell in cells)
    return format_html_join("", '<a id="n{0}" class="is-{1}" href="?node={0}" title="{2}: {3}"{4}></a>', rows)


@register.simple_tag
def share_bar(part: int, whole: int, tone: str = "plain") -> str:
    width = f"{max(100 * part / whole, 0.8) if part and whole else 0:.1f}"
    return format_html(
        '<svg class="bar" aria-hidden="true"><rect class="is-{}" width="{}%" height="100%"/></svg>',
        tone,
        width,
    )


@register.filter
def health_lasted(daemonset: DaemonSet) -> timedelta | None:
    if daemonset.cluster.is_unknown:
        return None
    lasted = latest_moment(daemonset.cluster) - daemonset.health_since
    return lasted if lasted >= timedelta(minutes=1) else None


@register.filter
def poll_progress(cluster: Cluster) -> str:
    now = timezone.now()
    if cluster.lease_until and cluster.lease_until > now:
        return "Polling…"
    return "Poll queued" if cluster.next_poll_at <= now else ""


@register.filter
def finding_title(code: str) -> str:
    return words(code).capitalize().replace("Daemonset", "DaemonSet").replace("machine id", "machine ID")


@register.filter
def event_icon(kind: str) -> str:
    return _EVENT_ICONS.get(kind, "node")


@register.filter
def taint(stored: Mapping[str, str]) -> str:
    return str(Taint(**stored))


@register.simple_tag(name="ending_badge")
def badge_of_ending(finding: Finding) -> str:
    return badge(*ending_badge(finding.outcome))


@register.filter
def ending_tone(finding: Finding) -> str:
    return ending_badge(finding.outcome)[1]
