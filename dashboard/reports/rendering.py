from collections.abc import Mapping
from functools import cache

from django.conf import settings
from django.template.loader import render_to_string

from clusters.analysis.wording import printable
from dashboard.reports.links import link


def render(template: str, context: Mapping[str, object]) -> str:
    links = {name: link(name) for name in ("fleet", "findings", "daemonsets", "alerts")}
    html = render_to_string(template, {"links": links, **context})
    return "\n".join(map(printable, html.split("\n")))


def html_document(title: str, body: str) -> str:
    """Styles go in the head, not on each element, where they would push a report past Gmail's size limit."""
    return render_to_string("mail/document.html", {"title": title, "body": body, "styles": _styles()})


@cache
def _styles() -> str:
    styles: str = (settings.ASSETS_DIR / "static/css/mail.css").read_text()
    return styles
