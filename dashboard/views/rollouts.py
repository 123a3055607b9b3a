"""Restarts and rollbacks of a DaemonSet. Each ends in a proposal."""

from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from clusters.analysis.selectors import parse_int64
from clusters.changes import drafts
from dashboard.displays import definition
from dashboard.roles import Role, requires
from dashboard.views.editing import daemonset_to_edit, propose_or_return


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def restart(request: HttpRequest, pk: int) -> HttpResponse:
    return propose_or_return(
        request,
        partial(drafts.draft_restart, daemonset_to_edit(request, pk)),
        reverse("daemonset", args=[pk]),
    )


@requires(Role.OPERATOR, per_cluster=True)
def rollback(request: HttpRequest, pk: int) -> HttpResponse:
    row = daemonset_to_edit(request, pk)
    if request.method == "POST":
        number = parse_int64(request.POST.get("revision", "")) or 0
        return propose_or_return(request, partial(drafts.draft_rollback, row, number), request.path)
    context = {"cluster": row.cluster, "daemonset": row, "revisions": definition.revisions(row)}
    return render(request, "changes/rollback.html", context)
