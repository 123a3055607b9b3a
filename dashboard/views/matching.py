from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters.analysis.selectors import parse_int64
from clusters.errors import InputError
from clusters.models import Cluster
from clusters.models.cluster import ClusterQuerySet
from dashboard.displays.matching import matching_nodes
from dashboard.roles import Role, requires


@requires(Role.VIEWER)
def count_matching_nodes(request: HttpRequest) -> HttpResponse:
    """Takes the fields of a requirement's or a waiver's form, as far as they are filled in."""
    try:
        context = {"matching": matching_nodes(_typed(request, "node_selector"), _chosen_clusters(request))}
    except InputError as error:
        return render(request, "requirements/matching.html", {"error": error})
    return render(request, "requirements/matching.html", context)


def _typed(request: HttpRequest, name: str) -> str:
    return (request.POST or request.GET).get(name, "")


def _chosen_clusters(request: HttpRequest) -> ClusterQuerySet:
    visible = Cluster.objects.visible_to(request.user)
    if _typed(request, "all_clusters"):
        return visible
    listed = [*(request.POST or request.GET).getlist("clusters"), _typed(request, "cluster")]
    ids = [pk for pk in map(parse_int64, listed) if pk is not None]
    if selector := _typed(request, "cluster_selector").strip():
        ids += visible.matching(selector).values_list("pk", flat=True)
    return visible.filter(pk__in=ids)
