"""Connecting a cluster in the browser: give a kubeconfig, pick contexts, test, save."""

import shlex
from uuid import UUID, uuid4

import msgspec
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from clusters.analysis.selectors import parse_int64
from clusters.connecting import connect
from clusters.errors import ClusterError, InputError
from clusters.kube.access import check_access
from clusters.kube.api import KubeApi
from clusters.kube.connection import IN_CLUSTER_NAME, in_cluster, runs_in_cluster
from clusters.kube.kubeconfig import EXPORT_COMMAND
from clusters.models import Cluster
from clusters.secrets import LostKeyError, seal, unseal
from dashboard.access import visible_or_404
from dashboard.forms.connect import ContextForm, KubeconfigForm, Offer, context_forms
from dashboard.forms.posting import posted
from dashboard.roles import Role, requires

_SESSION_KEY = "connect"


class Draft(msgspec.Struct):
    """Waits in the session, encrypted, so that no credential goes back to the browser."""

    id: UUID
    source: str
    offers: list[Offer]
    # Set if these are new credentials for a known cluster.
    cluster_id: int | None = None


@requires(Role.ADMIN)
@sensitive_post_parameters()
def start(request: HttpRequest) -> HttpResponse:
    renewed = _renewed(request)
    form = KubeconfigForm(request.POST, request.FILES) if request.method == "POST" else KubeconfigForm()
    if form.is_valid():
        return _keep_draft(request, Cluster.Source.UPLOAD, form.cleaned_data["offers"])
    context = {
        "form": form,
        "export_command": EXPORT_COMMAND,
        "runs_in_cluster": runs_in_cluster(),
        "renewed": renewed,
        "quoted_name": shlex.quote(renewed.name) if renewed else "",
    }
    return render(request, "connect/start.html", context)


@requires(Role.ADMIN)
@require_POST
def use_service_account(request: HttpRequest) -> HttpResponse:
    try:
        return _keep_draft(request, Cluster.Source.IN_CLUSTER, [Offer(IN_CLUSTER_NAME, in_cluster())])
    except ClusterError as error:
        messages.error(request, str(error))
        return redirect("connect")


@requires(Role.ADMIN)
@sensitive_post_parameters()
def choose(request: HttpRequest, draft_id: UUID) -> HttpResponse:
    if (draft := _load_draft(request, draft_id)) is None:
        messages.info(request, "That kubeconfig is no longer held. To connect more clusters, give it again.")
        return redirect("connect")
    renewed = None if draft.cluster_id is None else visible_or_404(request, Cluster, pk=draft.cluster_id)
    data = posted(request)
    forms = context_forms(data, draft.offers, renewed)
    problem, doubtful = "", False
    if data is not None and all(form.is_valid() for form in forms):
        chosen = [form for form in forms if form.cleaned_data["chosen"]]
        try:
            _check_choice(chosen, renewed)
            doubtful = data.get("action") != "force" and not _passes_test(chosen)
            if data.get("action") != "test" and not doubtful:
                return _save(request, chosen, draft.source)
        except (InputError, LostKeyError) as error:
            problem = str(error)
    refused = [offer for offer in draft.offers if offer.refusal]
    context = {
        "forms": forms,
        "refused": refused,
        "problem": problem,
        "doubtful": doubtful,
        "renewed": renewed,
    }
    return render(request, "connect/choose.html", context)


def _renewed(request: HttpRequest) -> Cluster | None:
    """The cluster that is being given new credentials, if any."""
    if "cluster" not in request.GET:
        return None
    return visible_or_404(request, Cluster, pk=parse_int64(request.GET["cluster"]))


def _check_choice(chosen: list[ContextForm], renewed: Cluster | None) -> None:
    if renewed and len(chosen) != 1:
        raise InputError(f"Tick the one context that leads to {renewed}.")
    if not chosen:
        raise InputError("Tick at least one context.")
    if len({form.cleaned_data["name"] for form in chosen}) < len(chosen):
        raise InputError("Give each cluster a name of its own.")


def _passes_test(chosen: list[ContextForm]) -> bool:
    results = check_access([KubeApi(form.signed_in_connection()) for form in chosen])
    for form, access in zip(chosen, results, strict=True):
        form.access = access
    return all(access.is_complete for access in results)


def _save(request: HttpRequest, chosen: list[ContextForm], source: str) -> HttpResponse:
    with transaction.atomic():
        saved = [
            connect(form.cleaned_data["name"], form.connection, source, form.cleaned_data["replace"])
            for form in chosen
        ]
        for form, (cluster, _) in zip(chosen, saved, strict=True):
            form.save_link(cluster)
    del request.session[_SESSION_KEY]
    if len(saved) > 1:
        messages.success(request, f"Connected {len(saved)} clusters.")
        return redirect("fleet")
    cluster, outcome = saved[0]
    tested = " It answers, and no permission is missing." if chosen[0].access else ""
    messages.success(request, f"{outcome} {cluster.name}.{tested}")
    return redirect("cluster", cluster.pk)


def _keep_draft(request: HttpRequest, source: str, offers: list[Offer]) -> HttpResponse:
    renewed = _renewed(request)
    draft = Draft(uuid4(), source, offers, renewed.pk if renewed else None)
    request.session[_SESSION_KEY] = seal(msgspec.json.encode(draft))
    return redirect("connect_contexts", draft.id)


def _load_draft(request: HttpRequest, draft_id: UUID) -> Draft | None:
    try:
        draft = msgspec.json.decode(unseal(request.session[_SESSION_KEY]), type=Draft)
    except (KeyError, LostKeyError):
        return None
    return draft if draft.id == draft_id else None
