"""Jumps to a cluster, DaemonSet, node or pool by name."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models.functions import Length
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from clusters.models import Cluster, DaemonSet, Node
from dashboard.forms.filters import Filters, containing
from dashboard.roles import Role, requires

_EACH_KIND = 6
# The shortest name that holds the text is the closest match, and an exact one comes first.
_CLOSEST = (Length("name"), "name")


class Hit(NamedTuple):
    kind: str
    icon: str
    name: str
    place: str
    url: str


@requires(Role.VIEWER)
def search(request: HttpRequest) -> HttpResponse:
    text = Filters(request.GET).chosen.get("q", "")
    hits = sorted(_hits(text), key=lambda hit: hit.name.lower() != text.lower()) if text else []
    if hits and "jump" in request.GET:
        return redirect(hits[0].url)
    template = "search/hits.html" if request.headers.get("HX-Target") == "hits" else "search/page.html"
    return render(request, template, {"text": text, "hits": hits})


def _hits(text: str) -> Iterator[Hit]:
    clusters = Cluster.objects.filter(containing(text, "name")).order_by(*_CLOSEST)
    for pk, name in clusters.values_list("pk", "name")[:_EACH_KIND]:
        yield Hit("Cluster", "fleet", name, "", reverse("cluster", args=[pk]))

    named = containing(text.replace("/", " "), "namespace", "name", "cluster__name")
    daemonsets = DaemonSet.objects.current().filter(named).order_by(*_CLOSEST, "cluster__name")
    for pk, name, namespace, cluster in daemonsets.values_list("pk", "name", "namespace", "cluster__name")[
        :_EACH_KIND
    ]:
        yield Hit("DaemonSet", "layers", name, f"{namespace} · {cluster}", reverse("daemonset", args=[pk]))

    nodes = Node.objects.current()
    pools = (
        nodes.exclude(pool="")
        .filter(containing(text, "pool", "cluster__name"))
        .order_by(Length("pool"), "pool")
    )
    for pk, cluster, pool in pools.values_list("cluster", "cluster__name", "pool").distinct()[:_EACH_KIND]:
        yield Hit("Pool", "pool", pool, cluster, reverse("pool", args=[pk, pool]))

    matching = nodes.filter(containing(text, "name", "cluster__name")).order_by(*_CLOSEST)
    for pk, name, cluster in matching.values_list("pk", "name", "cluster__name")[:_EACH_KIND]:
        yield Hit("Node", "node", name, cluster, reverse("node", args=[pk]))
