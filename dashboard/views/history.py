from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters.analysis.selectors import parse_int64
from clusters.history.compare import Comparison, compare
from clusters.history.rollouts import estimated_finish
from clusters.models import Cluster, DaemonSet
from dashboard.access import visible_or_404
from dashboard.displays.chart import chart
from dashboard.displays.periods import PERIODS, earliest_moment, latest_moment, usual_period
from dashboard.displays.timeline import with_gaps
from dashboard.forms.filters import TimelineFilters
from dashboard.forms.moments import MomentsForm
from dashboard.roles import Role, requires
from dashboard.views.listing import paginate

_ROLLOUTS_SHOWN = 10
_EVENTS_SHOWN = 25
_PAIRS_SHOWN = 60


@requires(Role.VIEWER)
def daemonset_history(request: HttpRequest, pk: int) -> HttpResponse:
    daemonset = visible_or_404(request, DaemonSet.objects.select_related("cluster"), pk=pk)
    cluster = daemonset.cluster
    end = daemonset.removed_at or latest_moment(cluster)
    earliest = earliest_moment(cluster) or end
    period = request.GET.get("period", "")
    if period not in PERIODS:
        period = usual_period(end - earliest)
    rollouts = Paginator(daemonset.rollouts.all(), _ROLLOUTS_SHOWN).get_page(request.GET.get("rollouts"))
    running = next((rollout for rollout in rollouts if not rollout.ended_at), None)
    page = paginate(request, daemonset.events.values_list("pk", flat=True), _EVENTS_SHOWN)
    context = {
        "daemonset": daemonset,
        "cluster": cluster,
        "periods": PERIODS,
        "period": period,
        "earliest": earliest,
        "chart": chart(daemonset, max(earliest, end - PERIODS[period]), end),
        "rollouts": rollouts,
        "finish": estimated_finish(running) if running else None,
        "page": page,
        "events": with_gaps(cluster, page, daemonset.spec.created_at, end),
    }
    return render(request, "history/daemonset.html", context)


@requires(Role.VIEWER)
def cluster_timeline(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=pk)
    filters = TimelineFilters.of(request)
    page = paginate(request, filters.events(cluster).values_list("pk", flat=True))
    events = with_gaps(cluster, page) if page or not filters.narrows else []
    context = {"cluster": cluster, "filters": filters, "page": page, "events": events}
    return render(request, "history/cluster.html", context)


@requires(Role.VIEWER)
def cluster_compare(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=pk)
    context: dict[str, object] = {"cluster": cluster}
    earliest = earliest_moment(cluster)
    if earliest and earliest < latest_moment(cluster):
        context["form"] = form = MomentsForm(request.GET, cluster, earliest)
        if form.is_valid():
            pages = {name: parse_int64(request.GET.get(name, "")) or 1 for name in Comparison._fields}
            comparison = compare(cluster, form.cleaned_data["before"], form.cleaned_data["after"], pages)
            daemonsets = Paginator(comparison.daemonsets, _PAIRS_SHOWN).get_page(pages["daemonsets"])
            context |= {"comparison": comparison, "daemonsets": daemonsets}
            # The usual moments move with each poll, so the next page has to name those of this one.
            context["kept_parameters"] = form.link_parameters()
    return render(request, "history/compare.html", context)
