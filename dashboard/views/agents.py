import shlex
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from clusters.analysis.fleet.gate import Outcome
from clusters.analysis.wording import count
from clusters.errors import InputError
from clusters.fleet import corrections
from clusters.fleet.directory import Agent, Directory
from clusters.fleet.gating import judge_version
from clusters.fleet.overview import Overview, open_findings, overviews
from clusters.fleet.roster import roster
from clusters.models import AgentInstall, BadPair, Cluster, DaemonSet
from clusters.recording.pairs import is_quick_to_review, review_agents
from clusters.recording.rejudging import request_rejudge
from dashboard.access import visible_or_404
from dashboard.audit.recording import note_change
from dashboard.displays.leading import leading_rows
from dashboard.displays.rollout import PERIODS, colours, picture_of
from dashboard.forms.agents import AgentFilters, AgentListFilters, DismissForm, NameForm
from dashboard.roles import Role, requires
from dashboard.views.listing import paginate
from dashboard.views.returning import redirect_back

_SHOWN = 10
_CHIPS_SHOWN = 40
_ANSWERS = {
    Outcome.PASS: ("No", "ok"),
    Outcome.WORSE: ("Yes", "bad"),
    Outcome.TOO_LITTLE_EVIDENCE: ("Too soon to say", "unknown"),
}


@requires(Role.VIEWER)
def agent_list(request: HttpRequest) -> HttpResponse:
    filters = AgentListFilters.of(request)
    directory = filters.directory()
    text = filters.text.lower()
    lines = [
        line
        for line in roster(directory)
        if any(text in name.lower() for name in (line.agent.name, *line.agent.aliases))
    ]
    context = {
        "filters": filters,
        "page": paginate(request, lines),
        "clusters": len(directory.chosen),
        "paired": sum(bool(line.pairs) for line in lines),
        "failing": sum(bool(line.failing) for line in lines),
    }
    return render(request, "agents/list.html", context)


def _agent_or_404(directory: Directory, name: str) -> Agent:
    try:
        return directory.agent(name)
    except InputError:
        raise Http404 from None


def _load(request: HttpRequest, name: str) -> tuple[AgentFilters, Overview]:
    filters = AgentFilters.of(request)
    directory = filters.directory()
    return filters, overviews(directory, [_agent_or_404(directory, name)])[0]


@requires(Role.VIEWER)
def agent_detail(request: HttpRequest, name: str) -> HttpResponse:
    filters, overview = _load(request, name)
    classes = colours(line.version for line in overview.versions)

    def paged(parameter: str, rows: Sequence[Any], size: int = _SHOWN) -> Page[Any]:
        return Paginator(rows, size).get_page(request.GET.get(parameter))

    context = {
        "filters": filters,
        "overview": overview,
        "agent": overview.agent,
        "versions": [(line, classes[line.version]) for line in overview.versions],
        "picture": picture_of(overview, request.GET.get("by", ""), request.GET.get("period", "")),
        "periods": PERIODS,
        "findings": leading_rows(open_findings(overview.directory, [overview.agent.key]), [])[0],
        "at_risk": paged("exposed", overview.at_risk),
        "lagging": paged("lagging", overview.lagging),
        "lacking": paged("lacking", overview.lacking, _CHIPS_SHOWN),
        "unknown": paged("unknown", overview.unknown, _CHIPS_SHOWN),
    }
    return render(request, "agents/detail.html", context)


@requires(Role.VIEWER)
def agent_version(request: HttpRequest, name: str) -> HttpResponse:
    filters, overview = _load(request, name)
    version, members = request.GET.get("version") or overview.leading, overview.directory.chosen
    runs = [
        (members[run.install.cluster], run)
        for run in overview.runs.runs
        if run.version == version and run.nodes
    ]
    runs.sort(key=lambda each: (-each[1].failing, each[0].name))
    decision, selector = judge_version(overview, version), filters.chosen.get("selector", "")
    answer, tone = _ANSWERS[decision.outcome]
    command = [
        "everynode",
        "gate",
        overview.agent.name,
        version,
        *(["--selector", selector] if selector else []),
    ]
    context = {
        "agent": overview.agent,
        "version": version,
        "selector": selector,
        "decision": decision,
        "answer": answer,
        "tone": tone,
        "command": shlex.join(command),
        "page": paginate(request, runs),
    }
    return render(request, "agents/version.html", context)


@requires(Role.VIEWER)
def agent_of_daemonset(request: HttpRequest, pk: int) -> HttpResponse:
    install = visible_or_404(request, DaemonSet, pk=pk).installs.first()
    named = [agent for agent in Directory.of(request.user).agents if install and agent.key == install.agent]
    return redirect("agent", named[0].name) if named else redirect("agents")


@requires(Role.OPERATOR)
def agent_identity(request: HttpRequest, name: str) -> HttpResponse:
    agent = _agent_or_404(Directory.of(request.user), name)
    installs = AgentInstall.objects.current().filter(agent=agent.key)
    kinds = defaultdict(list)
    for pk, subject, repository in installs.order_by("subject").values_list("pk", "subject", "repository"):
        kinds[f"{subject} ({repository or 'no image'})"].append(pk)
    labels = [(kind, f"{kind}, in {count(len(pks), 'cluster')}") for kind, pks in kinds.items()]
    form = NameForm(request.POST if request.method == "POST" else None, labels)
    if not form.is_valid():
        return render(request, "agents/identity.html", {"agent": agent, "form": form})
    new_name, chosen = form.cleaned_data["name"], form.cleaned_data["daemonsets"]
    moved = installs.filter(pk__in=[pk for kind in chosen for pk in kinds[kind]])
    for kind in chosen:
        note_change(installs.get(pk=kinds[kind][0]), "agent", agent.name, new_name)
    _review(agent.key, corrections.name_agent(agent.key, moved, new_name))
    return redirect("agent", new_name)


@requires(Role.OPERATOR)
@require_POST
def dismiss_pair(request: HttpRequest, pk: int) -> HttpResponse:
    row = get_object_or_404(BadPair, pk=pk)
    form = DismissForm(request.POST)
    if form.is_valid():
        note_change(row, "status", row.status, BadPair.Status.DISMISSED.value)
        corrections.dismiss_pair(row, request.user.get_username(), form.cleaned_data["reason"])
    else:
        messages.error(request, "Say why the pair is wrong, in at most 500 characters.")
    return _back_to_agent(request, row)


@requires(Role.OPERATOR)
@require_POST
def restore_pair(request: HttpRequest, pk: int) -> HttpResponse:
    row = get_object_or_404(BadPair, pk=pk)
    if row.status == BadPair.Status.DISMISSED:
        note_change(row, "status", row.status, BadPair.Status.ACTIVE.value)
        corrections.restore_pair(row)
    return _back_to_agent(request, row)


def _back_to_agent(request: HttpRequest, row: BadPair) -> HttpResponse:
    _review(row.agent)
    return redirect_back(request.POST.get("next", ""), "agents")


def _review(*keys: str) -> None:
    """A worker does it for an agent that is in many clusters."""
    outdated = review_agents([key for key in keys if is_quick_to_review(key)])
    request_rejudge(Cluster.objects.filter(pk__in=outdated))
