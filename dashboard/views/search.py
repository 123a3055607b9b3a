"""Jumps to a cluster, DaemonSet, node or pool by name."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from dashboard.displays.search import find
from dashboard.forms.filters import Filters
from dashboard.roles import Role, requires


@requires(Role.VIEWER)
def search(request: HttpRequest) -> HttpResponse:
    text = Filters.of(request).chosen.get("q", "")
    hits = find(text, request.user)
    if hits and "jump" in request.GET:
        return redirect(hits[0].url)
    template = "search/hits.html" if request.headers.get("HX-Target") == "hits" else "search/page.html"
    return render(request, template, {"text": text, "hits": hits})
