"""Adding a pushed cluster in the browser, and rotating its tokens."""

from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from clusters.models import Cluster, PushToken
from clusters.push.receiving import pushed_cluster
from dashboard.access import visible_or_404
from dashboard.displays.push import IMAGE_PLACEHOLDER, helm_command, plain_command
from dashboard.forms.posting import posted
from dashboard.forms.push import PushForm
from dashboard.roles import Role, requires


@never_cache
@requires(Role.ADMIN)
def add(request: HttpRequest) -> HttpResponse:
    form = PushForm(posted(request))
    if not form.is_valid():
        return render(request, "push/add.html", {"form": form})
    with transaction.atomic():
        return _show_new_token(request, pushed_cluster(form.cleaned_data["name"]))


@never_cache
@requires(Role.ADMIN)
@require_POST
def new_token(request: HttpRequest, pk: int) -> HttpResponse:
    return _show_new_token(request, _pushed_or_404(request, pk))


@requires(Role.ADMIN)
@require_POST
def revoke_token(request: HttpRequest, pk: int, token_pk: int) -> HttpResponse:
    token = get_object_or_404(_pushed_or_404(request, pk).push_tokens, pk=token_pk)
    token.revoke()
    messages.success(request, f"Revoked {token}")
    return redirect("cluster_settings", pk)


@requires(Role.ADMIN)
def progress(request: HttpRequest, pk: int) -> HttpResponse:
    return render(request, "push/progress.html", {"cluster": _pushed_or_404(request, pk)})


def _pushed_or_404(request: HttpRequest, pk: int) -> Cluster:
    return visible_or_404(request, Cluster.objects.filter(source=Cluster.Source.PUSH), pk=pk)


def _show_new_token(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    """The token is shown in the answer itself: a redirect would have to keep it in a session or cookie."""
    secret = PushToken.issue(cluster)
    helm = helm_command(secret)
    context = {
        "cluster": cluster,
        "helm_command": helm,
        "plain_command": plain_command(secret),
        "placeholder": IMAGE_PLACEHOLDER if IMAGE_PLACEHOLDER in helm else "",
        "base_url": settings.BASE_URL,
        "is_encrypted": urlsplit(settings.BASE_URL).scheme == "https",
    }
    return render(request, "push/command.html", context)
