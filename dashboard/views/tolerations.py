"""Edits of a DaemonSet or a RuntimeClass. Each ends in a proposal."""

from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_POST

from clusters.analysis.selectors import parse_int64
from clusters.changes import drafts
from clusters.errors import InputError
from clusters.models import Cluster, DaemonSet
from clusters.pools.syntax import parse_taint
from clusters.pools.tolerations import describe_toleration
from clusters.recording.store import load_observation
from dashboard.access import visible_or_404
from dashboard.displays import definition
from dashboard.forms.posting import posted
from dashboard.forms.tolerations import TolerationEditor
from dashboard.roles import Role, requires
from dashboard.views.editing import gone, propose_or_return, run_editor


def _daemonset(request: HttpRequest, pk: int) -> DaemonSet:
    return visible_or_404(request, DaemonSet.objects.select_related("cluster"), pk=pk)


@requires(Role.OPERATOR, per_cluster=True)
def tolerations(request: HttpRequest, pk: int) -> HttpResponse:
    row = _daemonset(request, pk)
    try:
        observation = drafts.observation_of(row.cluster)
        current = drafts.daemonset_in(observation, row).scheduling.tolerations
    except InputError as error:
        return gone(request, error, reverse("daemonset", args=[pk]))
    drafter = partial(drafts.draft_tolerations, row, observation=observation)
    editor = TolerationEditor(current, observation.nodes, drafter, posted(request))
    return run_editor(request, editor, "changes/tolerations.html", {"cluster": row.cluster, "daemonset": row})


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def close_gap(request: HttpRequest, pk: int) -> HttpResponse:
    taints = map(parse_taint, request.POST.get("taints", "").split(","))
    drafter = partial(drafts.draft_gap_fix, _daemonset(request, pk), taints)
    return propose_or_return(request, drafter, reverse("daemonset", args=[pk]))


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def restart(request: HttpRequest, pk: int) -> HttpResponse:
    return propose_or_return(
        request, partial(drafts.draft_restart, _daemonset(request, pk)), reverse("daemonset", args=[pk])
    )


@requires(Role.OPERATOR, per_cluster=True)
def rollback(request: HttpRequest, pk: int) -> HttpResponse:
    row = _daemonset(request, pk)
    if request.method == "POST":
        number = parse_int64(request.POST.get("revision", "")) or 0
        return propose_or_return(request, partial(drafts.draft_rollback, row, number), request.path)
    context = {"cluster": row.cluster, "daemonset": row, "revisions": definition.revisions(row)}
    return render(request, "changes/rollback.html", context)


@requires(Role.VIEWER)
def runtime_classes(request: HttpRequest, cluster_pk: int) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=cluster_pk)
    observation = load_observation(cluster)
    found = observation.runtime_classes if observation else ()
    rows = [(each, [describe_toleration(toleration) for toleration in each.tolerations]) for each in found]
    return render(request, "changes/runtime_classes.html", {"cluster": cluster, "rows": rows})


@requires(Role.OPERATOR, per_cluster=True)
def runtime_class_tolerations(request: HttpRequest, cluster_pk: int, name: str) -> HttpResponse:
    cluster = visible_or_404(request, Cluster, pk=cluster_pk)
    try:
        observation = drafts.observation_of(cluster)
        found = drafts.runtime_class_in(observation, name)
    except InputError as error:
        return gone(request, error, reverse("runtime_classes", args=[cluster.pk]))
    drafter = partial(drafts.draft_runtime_class, cluster, name, observation=observation)
    editor = TolerationEditor(found.tolerations, observation.nodes, drafter, posted(request))
    return run_editor(
        request, editor, "changes/tolerations.html", {"cluster": cluster, "runtime_class": found}
    )
