"""A cluster's RuntimeClasses, and the editor of their tolerations."""

from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from clusters.changes import drafts
from clusters.errors import InputError
from clusters.models import Cluster
from clusters.pools.tolerations import describe_toleration
from clusters.recording.store import load_observation
from dashboard.access import visible_or_404
from dashboard.forms.posting import posted
from dashboard.forms.tolerations import TolerationEditor
from dashboard.roles import Role, requires
from dashboard.views.editing import gone, run_editor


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
