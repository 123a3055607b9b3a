from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from clusters.models import Cluster, Finding
from clusters.models.findings import FindingQuerySet
from clusters.polling import request_poll
from clusters.recording.findings import open_unreachable_findings
from dashboard.displays.fleet import cluster_lines, totals
from dashboard.displays.health import WORST_HEALTH_FIRST, daemonset_rows, finding_rows, with_health
from dashboard.roles import Role, requires
from dashboard.views.listing import paginate
from dashboard.views.returning import redirect_back

_FINDINGS_SHOWN = 6
_CLUSTERS_SHOWN = 25


@requires(Role.VIEWER)
def fleet(request: HttpRequest) -> HttpResponse:
    open_unreachable_findings()
    lines = cluster_lines(Cluster.objects.all())
    context = {
        "page": paginate(request, lines, _CLUSTERS_SHOWN),
        "totals": totals(lines),
        **_leading_findings(Finding.objects.all()),
    }
    return render(request, "fleet/fleet.html", context)


@requires(Role.VIEWER)
def cluster_detail(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(Cluster, pk=pk)
    open_unreachable_findings()
    daemonsets = with_health(cluster.daemonsets.current()).order_by(WORST_HEALTH_FIRST, "namespace", "name")
    context = {
        "cluster": cluster,
        "line": cluster_lines([cluster])[0],
        "page": paginate(request, daemonset_rows(daemonsets)),
        **_leading_findings(Finding.objects.filter(cluster=cluster)),
    }
    return render(request, "fleet/cluster.html", context)


def _leading_findings(findings: FindingQuerySet) -> dict[str, object]:
    unsilenced = findings.open().unsilenced()
    return {
        "findings": finding_rows(unsilenced.worst_first())[:_FINDINGS_SHOWN],
        "finding_count": unsilenced.count(),
        "silenced_count": findings.open().silenced().count(),
    }


@requires(Role.OPERATOR)
@require_POST
def poll_now(request: HttpRequest, pk: int) -> HttpResponse:
    cluster = get_object_or_404(Cluster, pk=pk)
    if cluster.is_polled:
        request_poll(cluster)
    else:
        messages.warning(request, "An imported dump cannot be polled. Upload a newer one instead.")
    return redirect_back(request.POST.get("next", ""), "cluster", pk)
