from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from clusters.changes.scopes import stored_scope
from clusters.errors import InputError
from clusters.models import Cluster
from clusters.previews.answer import answer
from clusters.previews.formats import as_markdown
from clusters.previews.summary import Json, groups_of, oldest_reading, verdict_of
from dashboard.forms.preview import PreviewForm
from dashboard.roles import Role, requires


@requires(Role.VIEWER)
@never_cache
@sensitive_post_parameters()
def check_change(request: HttpRequest) -> HttpResponse:
    clusters = Cluster.objects.visible_to(request.user)
    form = PreviewForm(
        clusters, initial={name: request.GET.get(name, "") for name in ("cluster", "selector")}
    )
    context: dict[str, Any] = {}
    if request.method == "POST":
        form = PreviewForm(clusters, request.POST, request.FILES)
        try:
            context = _shown(_answer(request, form))
        except InputError as error:
            context = {"problem": str(error)}
    template = "preview/answer.html" if request.headers.get("HX-Target") == "answer" else "preview/page.html"
    return render(request, template, context | {"form": form})


def _answer(request: HttpRequest, form: PreviewForm) -> Json:
    if not form.is_valid():
        raise InputError(" ".join(f"{field.label}: {field.errors[0]}" for field in form if field.errors))
    name = form.cleaned_data["cluster"]
    return answer(
        form.proposal(), stored_scope([name] if name else [], form.cleaned_data["selector"], request.user)
    )


def _shown(document: Json) -> dict[str, Any]:
    return {
        "answer": document,
        "verdict": verdict_of(document),
        "groups": groups_of(document),
        "comment": as_markdown(document),
        "oldest": oldest_reading(document),
    }
