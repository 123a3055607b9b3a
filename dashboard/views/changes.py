from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from clusters.changes import workflow
from clusters.changes.documents import change_document
from clusters.changes.reverting import draft_revert
from clusters.errors import InputError
from clusters.models import Change
from dashboard.access import visible_or_404
from dashboard.displays import changes as display
from dashboard.forms.filters import ChangeFilters
from dashboard.roles import Role, requires
from dashboard.views.editing import propose_or_return
from dashboard.views.listing import paginate

_FAILURES_SHOWN = 40
_SUFFIXES = {"json": "json", "yaml": "yaml", "terraform": "tf"}


def _change(request: HttpRequest, pk: int) -> Change:
    return visible_or_404(request, Change.objects.select_related("cluster").defer("baseline"), pk=pk)


@requires(Role.VIEWER)
def change_list(request: HttpRequest) -> HttpResponse:
    filters = ChangeFilters.of(request)
    page = paginate(request, display.change_rows(filters.changes()))
    context = {"filters": filters, "cluster": filters.chosen.get("cluster"), "page": page}
    return render(request, "changes/list.html", context)


@requires(Role.VIEWER)
def change_detail(request: HttpRequest, pk: int) -> HttpResponse:
    change = _change(request, pk)
    change.gather_nodes()
    context = {
        "change": change,
        "cluster": change.cluster,
        "steps": display.steps(change),
        "target_url": display.target_url(change),
        "events": change.events.all(),
        "reverted_by": display.change_rows(change.reverted_by.all()),
        "failures": list(change.failed_nodes.items())[:_FAILURES_SHOWN],
        "node_total": display.node_total(change),
    }
    return render(request, "changes/detail.html", context)


@requires(Role.VIEWER)
def change_download(request: HttpRequest, pk: int, form: str) -> HttpResponse:
    change = _change(request, pk)
    texts = {export["format"]: export["text"] for export in change.exports}
    if form == "json":
        response: HttpResponse = JsonResponse(change_document(change), json_dumps_params={"indent": 2})
    elif form in texts:
        response = HttpResponse(texts[form], content_type="text/plain; charset=utf-8")
    else:
        raise Http404
    suffix = _SUFFIXES.get(form, "sh")
    response["Content-Disposition"] = f'attachment; filename="change-{change.pk}.{suffix}"'
    return response


def _act(request: HttpRequest, pk: int, action: Callable[[Change, str], Change]) -> HttpResponse:
    try:
        action(_change(request, pk), request.user.get_username())
    except InputError as error:
        messages.error(request, str(error))
    return redirect("change", pk)


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def approve(request: HttpRequest, pk: int) -> HttpResponse:
    return _act(request, pk, workflow.approve)


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def apply(request: HttpRequest, pk: int) -> HttpResponse:
    return _act(request, pk, partial(workflow.apply, confirmation=request.POST.get("confirmation", "")))


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    return _act(request, pk, workflow.cancel)


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def stop(request: HttpRequest, pk: int) -> HttpResponse:
    return _act(request, pk, workflow.stop)


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def revert(request: HttpRequest, pk: int) -> HttpResponse:
    change = _change(request, pk)
    return propose_or_return(request, partial(draft_revert, change), reverse("change", args=[pk]), change)
