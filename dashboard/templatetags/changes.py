"""Tags for previews and changes, and the ways into them from a DaemonSet's pages."""

from django import template
from django.template import RequestContext

from clusters.analysis.forecast.documents import cost_document
from clusters.analysis.forecast.shapes import Preview
from clusters.models import Change, DaemonSet
from clusters.previews import summary
from dashboard.displays import changes as display
from dashboard.templatetags.ui import badge

register = template.Library()
register.filter(display.moves)
register.filter(display.headline)


@register.filter
def cost_rows(preview: Preview) -> list[summary.CostRow]:
    return summary.cost_rows(map(cost_document, preview.costs))


@register.filter
def change_tone(change: Change) -> str:
    return display.TONES[change.status]


@register.simple_tag
def change_badge(change: Change) -> str:
    return badge(change.get_status_display(), change_tone(change))


@register.inclusion_tag("changes/daemonset_actions.html", takes_context=True)
def daemonset_actions(context: RequestContext, daemonset: DaemonSet) -> dict[str, object]:
    return {"daemonset": daemonset, "shown": context["is_operator"] and not daemonset.removed_at}


@register.inclusion_tag("changes/gap_fixes.html", takes_context=True)
def gap_fixes(context: RequestContext, daemonset: DaemonSet) -> dict[str, object]:
    return {"daemonset": daemonset, "gaps": display.gaps(daemonset) if context["is_operator"] else []}
