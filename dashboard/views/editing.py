"""How an editor or a button leads to a proposal."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django_htmx.http import HttpResponseClientRedirect

from clusters.changes import workflow
from clusters.changes.drafts import Draft
from clusters.errors import InputError
from clusters.models import Change, DaemonSet
from dashboard.access import visible_or_404
from dashboard.forms.editor import Editor


def daemonset_to_edit(request: HttpRequest, pk: int) -> DaemonSet:
    return visible_or_404(request, DaemonSet.objects.select_related("cluster"), pk=pk)


def gone(request: HttpRequest, error: InputError, back: str) -> HttpResponse:
    """For a target that cannot be edited, or that went away while its editor was open."""
    messages.error(request, str(error))
    return HttpResponseClientRedirect(back) if "HX-Request" in request.headers else redirect(back)


def run_editor(
    request: HttpRequest, editor: Editor, template: str, context: dict[str, object]
) -> HttpResponse:
    draft = editor.draft()
    if draft and not editor.has_errors and request.POST.get("action") == "review":
        try:
            change = workflow.propose(draft, request.user.get_username(), editor.cleaned_data["reason"])
            return redirect("change", change.pk)
        except InputError as error:
            editor.add_error(None, str(error))
    is_update = editor.is_bound and "HX-Request" in request.headers
    context = context | {"editor": editor, "draft": draft, "is_update": is_update}
    return render(request, "changes/editor_update.html" if is_update else template, context)


def propose_or_return(
    request: HttpRequest, drafter: Callable[[], Draft], back: str, reverts: Change | None = None
) -> HttpResponse:
    try:
        return redirect(
            "change", workflow.propose(drafter(), request.user.get_username(), reverts=reverts).pk
        )
    except InputError as error:
        return gone(request, error, back)
