from collections.abc import Iterator

from django.db.models import F, QuerySet
from django.db.models.expressions import Combinable
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import render

from clusters.analysis.vocabulary import Code, State, SubjectKind
from clusters.models import Finding, Node
from clusters.recording.excluded import states_of, states_on, with_state
from dashboard.access import visible_or_404
from dashboard.displays.health import finding_rows
from dashboard.displays.inventory import ATTRIBUTES, IDENTIFIERS, spreads
from dashboard.displays.node import node_headline, system_facts
from dashboard.displays.node_map import WORST_STATE_FIRST
from dashboard.displays.timeline import with_gaps
from dashboard.forms.node_filters import InventoryFilters, NodeFilters
from dashboard.roles import Role, requires
from dashboard.spreadsheets import csv_text
from dashboard.views.listing import chosen_sort, in_order, paginate

_ORDERS: dict[str, Combinable] = {
    "status": F("ready"),
    "name": F("name"),
    "cluster": F("cluster__name"),
    **{name: F(name) for name in ATTRIBUTES},
}
_EXPORTED = ("name", "ready", "cordoned", *ATTRIBUTES, *IDENTIFIERS)
_INVENTORY_CODES = (Code.VERSION_SKEW, Code.POOL_DRIFT, Code.DUPLICATE_MACHINE_ID, Code.REBOOT_LOOP)
_FINDINGS_SHOWN = 10
_EVENTS_SHOWN = 20


@requires(Role.VIEWER)
def node_list(request: HttpRequest) -> HttpResponse:
    filters = NodeFilters.of(request)
    daemonset = filters.chosen.get("daemonset")
    nodes, orders = filters.nodes(), _ORDERS
    if daemonset:
        nodes, orders = with_state(nodes, daemonset), {**_ORDERS, "status": WORST_STATE_FIRST}
    sort = chosen_sort(request, orders, "status")
    page = paginate(request, in_order(nodes, sort, orders, "name", "pk").values_list("pk", flat=True))
    # Sorting ids, and then loading one page of nodes, keeps 5,000 sets of labels out of the sort.
    listed = (
        Node.objects.defer("labels", "taints", "conditions").prefetch_related("cluster").in_bulk(list(page))
    )
    states = (
        {s.node_id: s for s in states_of(daemonset, Node.objects.filter(pk__in=listed))} if daemonset else {}
    )
    context = {
        "filters": filters,
        "cluster": filters.one_cluster,
        "daemonset": daemonset,
        "sort": sort,
        "page": page,
        "rows": [(listed[pk], states.get(pk)) for pk in page if pk in listed],
    }
    return render(request, "nodes/list.html", context)


@requires(Role.VIEWER)
def node_export(request: HttpRequest) -> HttpResponse:
    filters = NodeFilters.of(request)
    if filters.errors:
        return HttpResponseBadRequest(filters.errors.as_text(), content_type="text/plain; charset=utf-8")
    return HttpResponse(
        csv_text(_exported_rows(filters.nodes())),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="nodes.csv"'},
    )


def _exported_rows(nodes: QuerySet[Node]) -> Iterator[tuple[object, ...]]:
    yield ("cluster", *_EXPORTED, "observed_at")
    rows = nodes.order_by("cluster__name", "name")
    yield from rows.values_list("cluster__name", *_EXPORTED, "cluster__observed_at").iterator()


@requires(Role.VIEWER)
def node_detail(request: HttpRequest, pk: int) -> HttpResponse:
    node = visible_or_404(request, Node.objects.select_related("cluster"), pk=pk)
    own = Finding.objects.open().filter(
        cluster=node.cluster, subject_kind=SubjectKind.NODE, subject=node.name
    )
    states = sorted(
        states_on(node), key=lambda each: (list(State).index(State(each.state)), each.daemonset.subject)
    )
    page = paginate(request, node.events.values_list("pk", flat=True), _EVENTS_SHOWN)
    context = {
        "node": node,
        "cluster": node.cluster,
        "states": states,
        "headline": node_headline(node, states),
        "facts": system_facts(node),
        "findings": [] if node.removed_at else finding_rows(own.worst_first()),
        "page": page,
        "events": with_gaps(node.cluster, page, node.first_seen_at, node.removed_at),
    }
    return render(request, "nodes/detail.html", context)


@requires(Role.VIEWER)
def inventory(request: HttpRequest) -> HttpResponse:
    filters = InventoryFilters.of(request)
    nodes = filters.nodes()
    findings = (
        Finding.objects.open().unsilenced().filter(filters.exactly("cluster"), code__in=_INVENTORY_CODES)
    )
    context = {
        "filters": filters,
        "cluster": filters.one_cluster,
        "spreads": spreads(nodes),
        "total": nodes.count(),
        "findings": finding_rows(findings.worst_first())[:_FINDINGS_SHOWN],
    }
    return render(request, "nodes/inventory.html", context)
