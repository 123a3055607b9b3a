from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from clusters.models import Cluster
from clusters.models.cluster import ClusterQuerySet
from clusters.scheduling import request_poll
from dashboard.access import visible_or_404
from dashboard.displays.fleet import brief_lines, cluster_lines, complete, totals
from dashboard.displays.health import WORST_HEALTH_FIRST, daemonset_rows, with_health
from dashboard.displays.leading import leading_rows
from dashboard.forms.filters import FleetFilters
from dashboard.roles import Role, requires
from dashboard.selections import FindingSelection
from dashboard.views.listing import paginate
from dashboard.views.returning import redirect_back

_CLUSTERS_SHOWN = 25


@requires(Role.VIEWER)
def fleet(request: HttpRequest) -> HttpResponse:
    filters = FleetFilters.of(request)
    clusters = filters.clusters()
    lines = brief_lines(clusters)
    page = paginate(request, lines, _CLUSTERS_SHOWN)
    complete(page)
    context = {
        "filters": filters,
        "selector": filters.chosen.get("selector"),
        "page": page,
        "totals": totals(lines),
        **_leading_findings(clusters),
    }
    return render(request, "fleet/fleet.html", context)


@requires(Role.VIEWER)
def cluster_detail(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=pk)
    daemonsets = with_health(cluster.daemonsets.current()).order_by(WORST_HEALTH_FIRST, "namespace", "name")
    context = {
        "cluster": cluster,
        "line": cluster_lines([cluster])[0],
        "page": paginate(request, daemonset_rows(daemonsets)),
        **_leading_findings(Cluster.objects.filter(pk=pk)),
    }
    return render(request, "fleet/cluster.html", context)


def _leading_findings(clusters: ClusterQuerySet) -> dict[str, object]:
    selection = FindingSelection(clusters, silenced=False)
    rows, number = leading_rows(selection.stored(), selection.unrecorded())
    return {
        "findings": rows,
        "finding_count": number,
        "silenced_count": FindingSelection(clusters, silenced=True).stored().count(),
    }


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def poll_now(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=pk)
    if cluster.is_polled:
        request_poll(cluster)
    elif cluster.is_pushed:
        messages.warning(request, "A pushed cluster is not polled. Its pusher sends each change.")
    else:
        messages.warning(request, "An imported dump cannot be polled. Upload a newer one instead.")
    return redirect_back(request.POST.get("next", ""), "cluster", pk)
