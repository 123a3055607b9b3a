"""The small parts that every page uses: badges, icons, times and sorting."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import pairwise

from django import template
from django.template import RequestContext
from django.template.defaulttags import querystring
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe

from clusters.analysis.wording import count

register = template.Library()

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_MINUTE = timedelta(minutes=1)
_NOTHING = "—"


@register.filter
def words(code: str) -> str:
    return code.replace("_", " ").replace("-", " ")


@register.filter
def counted(number: int, noun: str) -> str:
    return count(number, noun)


@register.filter
def with_code(text: str) -> str:
    """Sets what stands between backticks as code."""
    return mark_safe(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def pairs(labels: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in sorted(labels.items())]


@register.simple_tag(takes_context=True)
def tab(context: RequestContext, label: str, url_name: str, *args: int, **query: int) -> str:
    path = reverse(url_name, args=args)
    current = mark_safe(' aria-current="page"') if path == context.request.path else ""
    return format_html('<a href="{}"{}>{}</a>', reverse(url_name, args=args, query=query), current, label)


@register.simple_tag
def badge(value: str, tone: str = "") -> str:
    """A state, health or severity. Anything else needs a tone: ok, bad, warn, gap, busy or quiet."""
    return format_html('<span class="tag is-{}">{}</span>', tone or value, value if tone else words(value))


@register.simple_tag
def icon(name: str) -> str:
    sprite = static("img/icons.svg")
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name)


@register.filter
def duration(length: timedelta | None) -> str:
    """Gives "14 min" or "2 h 5 min": the second unit only while it still matters."""
    if not isinstance(length, timedelta):
        return _NOTHING
    seconds = max(0, int(length.total_seconds()))
    for (unit, size), (next_unit, next_size) in pairwise(_UNITS):
        whole, rest = divmod(seconds, size)
        if whole and whole < 10 and rest >= next_size:
            return f"{whole} {unit} {rest // next_size} {next_unit}"
        if whole:
            return f"{whole} {unit}"
    return f"{seconds} s"


def _time(at: datetime, text: str) -> str:
    local = timezone.localtime(at)
    exact = f"{local:%Y-%m-%d %H:%M:%S %Z}"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', local.isoformat("T", "seconds"), exact, text
    )


@register.filter
def ago(at: datetime | None) -> str:
    """Gives "14 min ago" or "in 2 h", with the exact time on hover."""
    if not at:
        return _NOTHING
    age = timezone.now() - at
    # Past a minute, ticking seconds only distract.
    length = duration(abs(age) // _MINUTE * _MINUTE or abs(age))
    return _time(at, f"in {length}" if age < -timedelta(seconds=1) else f"{length} ago")


@register.filter
def moment(at: datetime | None) -> str:
    """The date and time in the viewer's zone."""
    if not at:
        return _NOTHING
    local = timezone.localtime(at)
    year = "" if local.year == timezone.localtime().year else f" {local.year}"
    return _time(at, f"{local.day} {local:%b}{year}, {local:%H:%M}")


@register.simple_tag(takes_context=True)
def sort_header(context: RequestContext, label: str, key: str, css_class: str = "") -> str:
    """A column heading that sorts by `key`. The context's `sort` is the present order, if it has a choice."""
    if "sort" not in context:
        return format_html('<th class="{}">{}</th>', css_class, label)
    direction = {key: "ascending", f"-{key}": "descending"}.get(context["sort"])
    href = querystring(context, sort=f"-{key}" if direction == "ascending" else key, page=None)
    sorted_by = format_html(' aria-sort="{}"', direction) if direction else ""
    return format_html('<th class="{}"{}><a href="{}">{}</a></th>', css_class, sorted_by, href, label)


@register.simple_tag(takes_context=True)
def page_url(context: RequestContext, parameter: str, number: int) -> str:
    return querystring(context, None, **{parameter or "page": number})
