"""Edits of a DaemonSet's tolerations. Each ends in a proposal."""

from functools import partial

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from clusters.changes import drafts
from clusters.errors import InputError
from clusters.pools.syntax import parse_taint
from dashboard.forms.posting import posted
from dashboard.forms.tolerations import TolerationEditor
from dashboard.roles import Role, requires
from dashboard.views.editing import daemonset_to_edit, gone, propose_or_return, run_editor

# These four were released in this module.
from dashboard.views.rollouts import restart as restart
from dashboard.views.rollouts import rollback as rollback
from dashboard.views.runtime_classes import runtime_class_tolerations as runtime_class_tolerations
from dashboard.views.runtime_classes import runtime_classes as runtime_classes


@requires(Role.OPERATOR, per_cluster=True)
def tolerations(request: HttpRequest, pk: int) -> HttpResponse:
    row = daemonset_to_edit(request, pk)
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
    drafter = partial(drafts.draft_gap_fix, daemonset_to_edit(request, pk), taints)
    return propose_or_return(request, drafter, reverse("daemonset", args=[pk]))
