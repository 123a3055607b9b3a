"""Tags for the pages about one agent across the fleet, and for the evidence."""

from collections.abc import Sequence

from django import template
from django.utils.html import format_html, format_html_join

from dashboard.displays.rollout import colours
from dashboard.evidence.formats import utc
from dashboard.evidence.statement import hours_text

register = template.Library()
register.filter("hours", hours_text)
register.filter(utc)


@register.filter
def failing_percent(share: float) -> str:
    """One failing node in 5,000 must not read as 0%."""
    return "<0.1%" if 0 < share < 0.001 else f"{round(share * 100, 1):g}%"


@register.filter
def first_rows(rows: Sequence[object], limit: int | None) -> Sequence[object]:
    return rows[: limit or None]


@register.simple_tag
def version_bar(versions: Sequence[tuple[str, int]]) -> str:
    classes = colours(version for version, _ in versions)
    total = sum(nodes for _, nodes in versions)
    segments, start = [], 0.0
    for version, nodes in versions:
        width = 100 * nodes / total
        segments.append((classes[version], f"{start:.1f}", f"{width:.1f}"))
        start += width
    shapes = format_html_join("", '<rect class="{}" x="{}%" width="{}%" height="100%"/>', segments)
    return format_html('<svg class="bar" aria-hidden="true">{}</svg>', shapes)
