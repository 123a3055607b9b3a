from typing import cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard.forms.posting import posted
from dashboard.forms.tokens import TokenForm
from dashboard.models import ApiToken
from dashboard.roles import Role, has_role, requires
from dashboard.views.listing import paginate


def _visible_tokens(request: HttpRequest) -> QuerySet[ApiToken]:
    everyones = ApiToken.objects.select_related("owner")
    return (
        everyones if has_role(request.user, Role.ADMIN) else everyones.filter(owner=cast(User, request.user))
    )


@never_cache
@requires(Role.VIEWER)
def tokens(request: HttpRequest) -> HttpResponse:
    """A new token is shown in the answer itself: a redirect would have to keep it in a session or cookie."""
    form = TokenForm(posted(request))
    secret = ""
    if form.is_valid():
        secret = ApiToken.issue(cast(User, request.user), form.cleaned_data["name"], form.expires_at)
        form = TokenForm()
    page = paginate(request, _visible_tokens(request))
    context = {"form": form, "secret": secret, "page": page, "base_url": settings.BASE_URL}
    return render(request, "api/tokens.html", context)


@requires(Role.VIEWER)
@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(_visible_tokens(request), pk=pk)
    token.revoked_at = token.revoked_at or timezone.now()
    token.save(update_fields=["revoked_at"])
    messages.success(request, f"Revoked “{token}”.")
    return redirect("tokens")
