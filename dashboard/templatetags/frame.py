"""What base.html puts around every page."""

from typing import NamedTuple

from django import template
from django.template import RequestContext

from clusters import liveness
from clusters.models import Cluster
from clusters.models.grants import Person
from dashboard.displays.fleet import oldest_of

register = template.Library()


class Link(NamedTuple):
    label: str
    url_name: str
    icon: str
    # The link is marked as current on pages whose URL name contains one of these.
    marks: tuple[str, ...] = ()
    for_admins: bool = False


_GROUPS = {
    "": [
        Link("Fleet", "fleet", "fleet", ("cluster",)),
        Link("Findings", "findings", "flag", ("finding", "incident")),
        Link("Agents", "agents", "layers", ("agent", "daemonset", "tolerations")),
        Link("Coverage", "coverage", "matrix"),
        Link("Nodes", "nodes", "node", ("node",)),
        Link("Inventory", "inventory", "bars"),
    ],
    "Manage": [
        Link("Required agents", "requirements", "shield", ("requirement", "waiver")),
        Link("Pools", "pools", "pool", ("pool",)),
        Link("Changes", "changes", "change", ("change",)),
        Link("Reports", "reports", "report", ("report", "schedule")),
        Link("Alerts", "alerts", "bell", ("alert", "channel")),
    ],
    "Set up": [
        Link("Connect a cluster", "connect", "plus", ("connect",), for_admins=True),
        Link("Upload a dump", "upload_dump", "upload", for_admins=True),
        Link("API tokens", "tokens", "key", ("token",)),
        Link("Status", "status", "pulse"),
        Link("Admin", "admin:index", "sliders", for_admins=True),
    ],
}


@register.inclusion_tag("partials/navigation.html", takes_context=True)
def navigation(context: RequestContext) -> dict[str, object]:
    groups = {
        heading: [link for link in links if context["is_admin"] or not link.for_admins]
        for heading, links in _GROUPS.items()
    }
    match = context.request.resolver_match
    page = match.view_name if match else ""
    links = [link for links in groups.values() for link in links]
    exact = [link for link in links if link.url_name == page]
    related = [link for link in reversed(links) if any(mark in page for mark in link.marks)]
    return {"groups": groups.items(), "current": next(iter(exact + related), None)}


@register.inclusion_tag("partials/polling_banner.html")
def polling_banner(only_if_stopped: bool = False) -> dict[str, object]:
    condition = liveness.condition()
    return {"stopped": condition == "stopped", "behind": condition == "behind" and not only_if_stopped}


@register.inclusion_tag("partials/data_age.html", takes_context=True, name="data_age")
def visible_data_age(context: RequestContext, cluster: object, live: bool = False) -> dict[str, object]:
    return data_age(cluster, live, None if isinstance(cluster, Cluster) else context.request.user)


def data_age(cluster: object, live: bool = False, user: Person | None = None) -> dict[str, object]:
    """The age of one cluster's data or, given none, of the fleet's oldest."""
    if isinstance(cluster, Cluster):
        oldest, number, unknown = cluster if cluster.observed_at else None, 1, int(cluster.is_unknown)
    else:
        oldest, number, unknown = oldest_of(Cluster.objects.visible_to(user))
    tone = "warn" if unknown else "ok" if oldest and oldest.goes_stale else "quiet"
    return {"oldest": oldest, "several": number > 1, "unknown": unknown, "tone": tone, "live": live}
