"""The two legs of a single sign-on: out to the provider, and back."""

import logging
from datetime import timedelta
from typing import Any

import jwt
import msgspec
import requests
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from mozilla_django_oidc.views import OIDCAuthenticationCallbackView, OIDCAuthenticationRequestView

from dashboard.accounts import oidc

logger = logging.getLogger(__name__)

# Groups are read at login, so this is how long a change at the provider can take to count.
SESSION_LIFETIME = timedelta(hours=12)
_FAILURES = (requests.RequestException, msgspec.DecodeError, jwt.PyJWTError, SuspiciousOperation)


class _Start(OIDCAuthenticationRequestView):  # type: ignore[misc]  # The library has no types.
    def get_settings(self, name: str, *default: Any) -> Any:
        if name == "OIDC_OP_AUTHORIZATION_ENDPOINT":
            return oidc.discover().authorization_endpoint
        return super().get_settings(name, *default)


class _Finish(OIDCAuthenticationCallbackView):  # type: ignore[misc]
    def login_success(self) -> Any:
        response = super().login_success()
        self.request.session.set_expiry(SESSION_LIFETIME)
        return response

    def login_failure(self) -> HttpResponse:
        raise oidc.SignOnError("Single sign-on was refused or cancelled. Try again.")


def _run(view: Any, request: HttpRequest) -> HttpResponse:
    if not oidc.is_enabled():
        raise Http404
    try:
        response: HttpResponse = view.as_view()(request)
    except oidc.SignOnError as error:
        messages.error(request, str(error))
    except _FAILURES as error:
        logger.warning("Single sign-on failed: %s", error)
        messages.error(request, "Single sign-on failed. Try again; the server's log has the cause.")
    else:
        return response
    return redirect("login")


@login_not_required
def start(request: HttpRequest) -> HttpResponse:
    return _run(_Start, request)


@login_not_required
def finish(request: HttpRequest) -> HttpResponse:
    return _run(_Finish, request)
