"""The small parts that every page uses: badges, icons, times and sorting."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from django import template
from django.template import RequestContext
from django.template.defaulttags import querystring
from django.templatetags.static import static
from django.urls import reverse
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe

from clusters.analysis.wording import NAMES_SHOWN, count, listing
from dashboard.wording import NOTHING, duration, words

register = template.Library()
register.filter(words)
register.filter(duration)

_MINUTE = timedelta(minutes=1)


@register.filter
def counted(number: int, noun: str) -> str:
    return count(number, noun)


@register.filter
def names(things: Iterable[object], shown: int = NAMES_SHOWN) -> str:
    return listing(list(map(str, things)), shown)


@register.filter(is_safe=True)
def shorten(value: object, length: int) -> str:
    """Django's truncatechars looks up every character, which makes it a tenth of a list page's time."""
    text = str(value)
    return text if len(text) <= length else f"{text[: length - 1]}…"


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
        return NOTHING
    age = timezone.now() - at
    # Past a minute, ticking seconds only distract.
    length = duration(abs(age) // _MINUTE * _MINUTE or abs(age))
    return _time(at, f"in {length}" if age < -timedelta(seconds=1) else f"{length} ago")


@register.filter
def moment(at: datetime | None) -> str:
    """The date and time in the viewer's zone."""
    if not at:
        return NOTHING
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
    """The present URL, with any `kept_parameters` that the view gives."""
    kept = context.get("kept_parameters") or {}
    return querystring(context, None, **kept, **{parameter or "page": number})
