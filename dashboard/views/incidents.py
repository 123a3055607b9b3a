from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from clusters.fleet import holds
from clusters.fleet.incidents import findings_of, incidents_among
from clusters.models import AgentInstall
from dashboard.displays.health import finding_rows
from dashboard.forms.findings import HoldForm
from dashboard.roles import Role, requires
from dashboard.views.listing import paginate


@requires(Role.VIEWER)
def incident_detail(request: HttpRequest, key: str) -> HttpResponse:
    return _show(request, key)


def _show(request: HttpRequest, key: str, **refused: HoldForm) -> HttpResponse:
    install = _install_or_404(request, key)
    findings = findings_of(key).visible_to(request.user)
    incident = next(iter(incidents_among(findings, fewest_clusters=1)), None)
    acknowledged = findings.filter(acknowledged_until__gt=timezone.now())
    silenced = findings.silenced()
    first_silenced = silenced.first()
    context = {
        "key": key,
        "incident": incident,
        "install": install,
        "page": paginate(request, finding_rows(findings.worst_first()), 25),
        "acknowledged": acknowledged.first(),
        "acknowledged_count": acknowledged.count(),
        "silence": first_silenced and first_silenced.silences().first(),
        "silenced_count": silenced.count(),
        "may_hold": findings.visible_to(request.user, Role.OPERATOR).exists(),
        "acknowledgement_form": HoldForm(auto_id="acknowledge_%s"),
        "silence_form": HoldForm(auto_id="silence_%s"),
        **refused,
    }
    return render(request, "agents/incident.html", context)


def _install_or_404(request: HttpRequest, key: str) -> AgentInstall:
    """An incident that is over keeps its page, since alerts link to it."""
    installs = AgentInstall.objects.visible_to(request.user).filter(incident=key)
    if key.isalnum() and (install := installs.first()):
        return install
    raise Http404


def _operator(request: HttpRequest, key: str) -> User:
    _install_or_404(request, key)
    held = AgentInstall.objects.visible_to(request.user, Role.OPERATOR).filter(incident=key)
    if not isinstance(request.user, User) or not held.exists():
        raise PermissionDenied("This needs the operator role on one of these clusters.")
    return request.user


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def hold_incident(request: HttpRequest, key: str, kind: str) -> HttpResponse:
    user = _operator(request, key)
    form = HoldForm(request.POST, auto_id=f"{kind}_%s")
    if not form.is_valid():
        return _show(request, key, **{f"{kind}_form": form})
    holds.hold(key, holds.Kind(kind), user, **form.cleaned_data)
    return redirect("incident", key)


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def release_incident(request: HttpRequest, key: str, kind: str) -> HttpResponse:
    holds.release(key, holds.Kind(kind), _operator(request, key))
    return redirect("incident", key)
