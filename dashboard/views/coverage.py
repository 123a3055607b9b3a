from django.core.paginator import Paginator
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters.models import Cluster, DaemonSet, Finding
from clusters.models.cluster import ClusterQuerySet
from dashboard.displays import matrix
from dashboard.displays.fleet import brief_lines
from dashboard.displays.health import finding_rows
from dashboard.forms.filters import CoverageFilters, daemonsets_named
from dashboard.roles import Role, requires
from dashboard.views.listing import paginate

_AGENTS_SHOWN = 10
_ROWS_SHOWN = 20
_FINDINGS_SHOWN = 3


@requires(Role.VIEWER)
def coverage(request: HttpRequest) -> HttpResponse:
    filters = CoverageFilters.of(request)
    cluster, scope = filters.chosen.get("cluster"), filters.exactly("cluster")
    daemonsets = DaemonSet.objects.current().filter(scope, daemonsets_named(filters.chosen.get("q", "")))
    unmet = Finding.objects.open().filter(scope).unmet_requirements()
    context = {
        "filters": filters,
        "cluster": cluster,
        "findings": finding_rows(unmet.worst_first())[:_FINDINGS_SHOWN],
        **(
            _by_pool(request, daemonsets) if cluster else _by_cluster(request, daemonsets, filters.clusters())
        ),
    }
    return render(request, "coverage/matrix.html", context)


def _by_pool(request: HttpRequest, daemonsets: QuerySet[DaemonSet]) -> dict[str, object]:
    ordered = daemonsets.select_related("cluster").order_by("namespace", "name")
    agents = Paginator(ordered, _AGENTS_SHOWN).get_page(request.GET.get("agents"))
    page = paginate(request, matrix.pools_worst_first(agents), _ROWS_SHOWN)
    return {"agents": agents, "page": page, "rows": matrix.pool_rows(page, list(agents))}


def _by_cluster(
    request: HttpRequest, daemonsets: QuerySet[DaemonSet], clusters: ClusterQuerySet
) -> dict[str, object]:
    named = daemonsets.values("namespace", "name").annotate(clusters=Count("pk"))
    commonest = list(named.order_by("-clusters", "namespace", "name"))
    agents = Paginator(commonest, _AGENTS_SHOWN).get_page(request.GET.get("agents"))
    page = paginate(request, [line.cluster.pk for line in brief_lines(clusters)], _ROWS_SHOWN)
    loaded = Cluster.objects.in_bulk(list(page))
    shown = [loaded[pk] for pk in page if pk in loaded]
    rows = matrix.cluster_rows(shown, [(agent["namespace"], agent["name"]) for agent in agents])
    return {"agents": agents, "page": page, "rows": rows}
