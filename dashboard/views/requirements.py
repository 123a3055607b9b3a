from collections.abc import Iterable

from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from clusters.models import Cluster, Requirement, Waiver
from clusters.recording.rejudging import request_rejudge
from dashboard.access import ids_with_role, visible_or_404
from dashboard.displays.requirements import requirement_rows
from dashboard.forms.posting import posted
from dashboard.forms.requirements import RequirementForm, WaiverForm, clusters_under
from dashboard.forms.versioned import save_if_valid
from dashboard.roles import Role, requires
from dashboard.views.listing import paginate

_REQUIREMENTS_SHOWN = 10


@requires(Role.VIEWER)
def requirement_list(request: HttpRequest) -> HttpResponse:
    waivers = Waiver.objects.visible_to(request.user).select_related("cluster").order_by("-expires_at")
    requirements = Requirement.objects.visible_to(request.user)
    requirements = requirements.prefetch_related("clusters", Prefetch("waivers", waivers))
    page = paginate(request, requirements, _REQUIREMENTS_SHOWN)
    context = {
        "page": page,
        "rows": requirement_rows(list(page), request.user),
        "now": timezone.now(),
        "waivable": ids_with_role(request, Requirement, Role.OPERATOR),
        "operated": ids_with_role(request, Cluster, Role.OPERATOR),
    }
    return render(request, "requirements/list.html", context)


@requires(Role.OPERATOR)
def requirement_edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    requirement = None if pk is None else visible_or_404(request, Requirement, pk=pk)
    before = set(clusters_under(requirement)) if requirement else set()
    suggested = {} if requirement else {name: request.GET.get(name) for name in ("name", "daemonsets")}
    form = RequirementForm(posted(request), instance=requirement, initial=suggested)
    if save_if_valid(form):
        saved = form.instance
        return _changed(request, before | set(clusters_under(saved)), f"Saved “{saved}”.")
    return render(request, "requirements/form.html", {"form": form, "pk": pk})


@requires(Role.OPERATOR)
@require_POST
def requirement_delete(request: HttpRequest, pk: int) -> HttpResponse:
    requirement = visible_or_404(request, Requirement, pk=pk)
    clusters = list(clusters_under(requirement))
    requirement.delete()
    return _changed(request, clusters, f"“{requirement}” is no longer required.")


@requires(Role.OPERATOR, per_cluster=True)
def waiver_new(request: HttpRequest, pk: int) -> HttpResponse:
    requirement = visible_or_404(request, Requirement, pk=pk)
    suggested = {"owner": request.user.get_username(), "cluster": request.GET.get("cluster")}
    form = WaiverForm(posted(request), requirement=requirement, initial=suggested, user=request.user)
    if form.is_valid():
        waiver = form.save()
        return _changed(request, [waiver.cluster], f"Waived {waiver}.")
    return render(request, "requirements/waiver.html", {"form": form, "requirement": requirement})


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def waiver_delete(request: HttpRequest, pk: int) -> HttpResponse:
    waiver = visible_or_404(request, Waiver, pk=pk)
    waiver.delete()
    return _changed(request, [waiver.cluster], f"Removed the waiver of {waiver}.")


def _changed(request: HttpRequest, clusters: Iterable[Cluster], message: str) -> HttpResponse:
    if not request_rejudge(clusters):
        message += " The clusters are being judged again in the background."
    messages.success(request, message)
    return redirect("requirements")
