from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters import liveness
from clusters.models import Cluster
from dashboard.displays import status as display
from dashboard.models import Report
from dashboard.reports.delivery import unsent_counts
from dashboard.roles import Role, requires

_CLUSTERS_SHOWN = 20


@requires(Role.VIEWER)
def status(request: HttpRequest) -> HttpResponse:
    beat, ticks, *workers = display.processes()
    unreachable = [
        cluster for cluster in Cluster.objects.visible_to(request.user).unknown() if cluster.is_unreachable
    ]
    context = {
        "processes": [beat, ticks, *workers],
        "trouble": display.trouble(beat, ticks),
        "overdue_polls": liveness.backlog(request.user),
        "unbuilt_reports": Report.objects.visible_to(request.user).exclude(build_at=None).count(),
        "deliveries": unsent_counts(request.user),
        "unreachable": unreachable[:_CLUSTERS_SHOWN],
        "more_unreachable": len(unreachable[_CLUSTERS_SHOWN:]),
        "facts": display.facts(),
    }
    return render(request, "status.html", context)
