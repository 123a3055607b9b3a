"""What django-axes needs to know to count failed logins."""

from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str | None:
    if settings.BEHIND_TLS_PROXY:
        # Only the last entry comes from our proxy. The client may have made up the rest.
        with suppress(ValueError):
            return str(ip_address(request.headers.get("X-Forwarded-For", "").split(",")[-1].strip()))
    return request.META.get("REMOTE_ADDR")


def is_single_sign_on(request: HttpRequest, credentials: dict[str, object] | None) -> bool:
    """The provider throttles its own logins. Counted here, they would all share one empty user name."""
    return "nonce" in (credentials or {})
