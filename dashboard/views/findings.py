from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from clusters.analysis.vocabulary import Code, SubjectKind
from clusters.fleet.incidents import incident_of
from clusters.models import Finding, Node
from dashboard.access import visible_or_404
from dashboard.displays.health import finding_rows
from dashboard.forms.filters import FindingFilters
from dashboard.forms.findings import HoldForm
from dashboard.roles import Role, requires
from dashboard.selections import FindingList
from dashboard.views.listing import paginate

_NODES_SHOWN = 60
_EARLIER_SHOWN = 10
_GAP_CODES = (Code.COVERAGE_GAP, Code.STRANDED_PODS, Code.RUNS_NOWHERE)


@requires(Role.VIEWER)
def finding_list(request: HttpRequest) -> HttpResponse:
    filters = FindingFilters.of(request)
    context = {
        "filters": filters,
        "cluster": filters.chosen.get("cluster"),
        "has_data": filters.visible.exists(),
        "page": paginate(
            request, FindingList(filters.selection().unrecorded(), finding_rows(filters.findings()))
        ),
    }
    return render(request, "findings/list.html", context)


@requires(Role.VIEWER)
def finding_detail(request: HttpRequest, pk: int) -> HttpResponse:
    return _show(request, visible_or_404(request, Finding, pk=pk))


def _show(request: HttpRequest, finding: Finding, **refused: HoldForm) -> HttpResponse:
    names = finding.nodes[:_NODES_SHOWN]
    present = Node.objects.current().filter(cluster=finding.cluster, name__in=names)
    node_ids = dict(present.values_list("name", "pk"))
    spells = Finding.objects.filter(finding.same_problem).exclude(pk=finding.pk)
    context = {
        "finding": finding,
        "cluster": finding.cluster,
        "subject_url": _subject_url(finding),
        "incident": incident_of(finding, Finding.objects.visible_to(request.user)),
        "gap_of": finding.daemonset if finding.code in _GAP_CODES and not finding.resolved_at else None,
        "nodes": [(name, node_ids.get(name)) for name in names],
        "silence": finding.silences().order_by("expires_at").last(),
        "spells": finding_rows(spells.order_by("-opened_at"))[:_EARLIER_SHOWN],
        "acknowledge_form": HoldForm(auto_id="acknowledge_%s"),
        "silence_form": HoldForm(auto_id="silence_%s"),
        **refused,
    }
    return render(request, "findings/detail.html", context)


def _subject_url(finding: Finding) -> str:
    if finding.daemonset_id:
        return reverse("daemonset", args=[finding.daemonset_id])
    match finding.subject_kind:
        case SubjectKind.REQUIREMENT | SubjectKind.WAIVER:
            return reverse("requirements")
        case SubjectKind.POOL:
            members = Node.objects.current().filter(cluster=finding.cluster_id, pool=finding.subject)
            return reverse("pool", args=[finding.cluster_id, finding.subject]) if members.exists() else ""
        case SubjectKind.NODE:
            named = Node.objects.filter(cluster=finding.cluster_id, name=finding.subject).order_by("pk")
            pk = named.values_list("pk", flat=True).last()
            return reverse("node", args=[pk]) if pk else ""
    return reverse("cluster", args=[finding.cluster_id])


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def acknowledge(request: HttpRequest, pk: int) -> HttpResponse:
    finding = visible_or_404(request, Finding, pk=pk)
    form = HoldForm(request.POST, auto_id="acknowledge_%s")
    if not form.is_valid():
        return _show(request, finding, acknowledge_form=form)
    if not finding.acknowledge(request.user.get_username(), **form.cleaned_data):
        messages.info(request, "This finding has resolved, so there is nothing to acknowledge.")
    return redirect("finding", pk)


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def unacknowledge(request: HttpRequest, pk: int) -> HttpResponse:
    visible_or_404(request, Finding, pk=pk).unacknowledge()
    return redirect("finding", pk)


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def silence(request: HttpRequest, pk: int) -> HttpResponse:
    finding = visible_or_404(request, Finding, pk=pk)
    form = HoldForm(request.POST, auto_id="silence_%s")
    if not form.is_valid():
        return _show(request, finding, silence_form=form)
    finding.silence(request.user.get_username(), **form.cleaned_data)
    return redirect("finding", pk)


@requires(Role.OPERATOR, per_cluster=True)
@require_POST
def unsilence(request: HttpRequest, pk: int) -> HttpResponse:
    visible_or_404(request, Finding, pk=pk).silences().delete()
    return redirect("finding", pk)
