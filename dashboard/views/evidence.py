from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from clusters.errors import InputError
from clusters.fleet.evidence import gather_evidence, recorded_names
from dashboard.evidence.formats import FORMATS
from dashboard.evidence.statement import Statement, statement_of
from dashboard.forms.agents import EvidenceForm
from dashboard.roles import Role, requires

_DOWNLOADS = {"csv": "text/csv", "json": "application/json", "html": "text/html"}
_ROWS_SHOWN = 50


@requires(Role.VIEWER)
def evidence(request: HttpRequest) -> HttpResponse:
    names = recorded_names(request.user)
    form = EvidenceForm(request.GET, names, request.user)
    statement = _statement(request, form) if names else None
    if statement and (format := request.GET.get("format", "")) in _DOWNLOADS:
        name = slugify(
            f"evidence {statement.requirement} {statement.since:%Y-%m-%d} {statement.until:%Y-%m-%d}"
        )
        disposition = content_disposition_header(True, f"{name}.{format}") or ""
        kind = f"{_DOWNLOADS[format]}; charset=utf-8"
        return HttpResponse(FORMATS[format](statement), kind, headers={"Content-Disposition": disposition})
    context = {"form": form, "has_requirements": bool(names), "statement": statement}
    if statement:
        context["limit"] = None if request.GET.get("rows") == "all" else _ROWS_SHOWN
    return render(request, "evidence/page.html", context)


def _statement(request: HttpRequest, form: EvidenceForm) -> Statement | None:
    if not form.is_valid():
        return None
    asked = form.cleaned_data
    try:
        return statement_of(
            gather_evidence(asked["requirement"], asked["since"], asked["until"], request.user)
        )
    except InputError as error:
        form.add_error("since", str(error))
        return None
