from django.db.models import F, FloatField
from django.db.models.functions import Cast, Coalesce, NullIf
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters.analysis.selectors import parse_int64
from clusters.history.causes import changes_before
from clusters.history.rollouts import estimated_finish
from clusters.models import DaemonSet, Finding, Node, NodeState, Rollout
from clusters.pools.tolerations import describe_toleration
from clusters.recording.excluded import states_of
from dashboard.access import visible_or_404
from dashboard.displays import definition
from dashboard.displays.causes import cause_panels, hint_lines, restart_figures
from dashboard.displays.health import WORST_HEALTH_FIRST, daemonset_rows, finding_rows
from dashboard.displays.node_map import NodeMap, node_map
from dashboard.displays.requirements import unmet_for
from dashboard.displays.timeline import event_rows
from dashboard.forms.filters import DaemonSetFilters
from dashboard.roles import Role, requires
from dashboard.views.listing import chosen_sort, in_order, paginate

_ORDERS = {
    "health": WORST_HEALTH_FIRST,
    "name": F("name"),
    "cluster": F("cluster__name"),
    "coverage": Coalesce(
        Cast("covered", FloatField()) / NullIf("eligible", 0), 1.0, output_field=FloatField()
    ),
}
_BLOCKERS_SHOWN = 5
_CHANGES_SHOWN = 8


@requires(Role.VIEWER)
def daemonset_list(request: HttpRequest) -> HttpResponse:
    filters = DaemonSetFilters.of(request)
    sort = chosen_sort(request, _ORDERS, "health")
    rows = in_order(
        daemonset_rows(filters.daemonsets()),
        sort,
        _ORDERS,
        F("covered") - F("eligible"),
        "namespace",
        "name",
        "pk",
    )
    context = {
        "filters": filters,
        "cluster": filters.chosen.get("cluster"),
        "sort": sort,
        "page": paginate(request, rows),
    }
    return render(request, "daemonsets/list.html", context)


@requires(Role.VIEWER)
def daemonset_detail(request: HttpRequest, pk: int) -> HttpResponse:
    daemonset = visible_or_404(request, DaemonSet.objects.select_related("cluster"), pk=pk)
    states = daemonset.node_states.select_related("node")
    drawn = node_map(daemonset)
    context = {
        "daemonset": daemonset,
        "cluster": daemonset.cluster,
        "map": drawn,
        "picked": _picked_state(request, daemonset, drawn),
        "blockers": states.filter(node__name__in=daemonset.blocking_nodes[:_BLOCKERS_SHOWN]),
        "suspects": definition.suspect_lines(daemonset),
        "causes": cause_panels(daemonset),
        "shown_fixes": [cause["fix"] for cause in daemonset.causes],
        "hints": hint_lines(daemonset),
        "restarts": restart_figures(daemonset),
        "changes": event_rows(changes_before(daemonset))[:_CHANGES_SHOWN],
        "findings": finding_rows(Finding.objects.open().filter(daemonset=daemonset).worst_first()),
        "unmet": [] if daemonset.removed_at else unmet_for(daemonset),
        **_running_rollout(daemonset),
        **_definition(daemonset),
    }
    return render(request, "daemonsets/detail.html", context)


def _picked_state(request: HttpRequest, daemonset: DaemonSet, drawn: NodeMap) -> NodeState | None:
    """The node that was clicked or, until then, the worst."""
    node_id = parse_int64(request.GET.get("node", ""))
    if node_id is None and drawn.rows and drawn.rows[0].cells:
        node_id = drawn.rows[0].cells[0].node_id
    return next(iter(states_of(daemonset, Node.objects.filter(pk=node_id or 0))), None)


def _running_rollout(daemonset: DaemonSet) -> dict[str, object]:
    rollout = daemonset.rollouts.filter(outcome=Rollout.Outcome.RUNNING).first()
    return {"rollout": rollout, "finish": estimated_finish(rollout) if rollout else None}


def _definition(daemonset: DaemonSet) -> dict[str, object]:
    spec = daemonset.spec
    return {
        "spec": spec,
        "status_fields": definition.status_fields(daemonset),
        "revisions": definition.revisions(daemonset),
        "affinity": definition.affinity_terms(spec.scheduling),
        "tolerations": [describe_toleration(each) for each in spec.scheduling.tolerations],
    }
