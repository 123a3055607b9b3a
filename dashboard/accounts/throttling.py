"""What django-axes needs to know to count failed logins."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from axes.utils import reset
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str | None:
    if settings.BEHIND_TLS_PROXY:
        # Only the last entry comes from our proxy. The client may have made up the rest.
        entry = request.headers.get("X-Forwarded-For", "").split(",")[-1].strip()
        with suppress(ValueError):
            return _without_port(entry)
    return request.META.get("REMOTE_ADDR")


def _without_port(entry: str) -> str:
    """Some gateways write 192.0.2.1:51234 or [2001:db8::1]:51234."""
    is_bare_ipv6 = entry.count(":") > 1 and not entry.startswith("[")
    host = entry if is_bare_ipv6 else urlsplit(f"//{entry}").hostname or ""
    # PostgreSQL's address type takes no zone.
    return str(ip_address(host.partition("%")[0]))


def is_single_sign_on(request: HttpRequest, credentials: dict[str, object] | None) -> bool:
    """The provider throttles its own logins. Counted here, they would all share one empty user name."""
    return "nonce" in (credentials or {})


class LiftLockOut:
    """A password validator, since Django tells those of every new password, however it was set."""

    def validate(self, password: str, user: User | None = None) -> None:
        pass

    def get_help_text(self) -> str:
        return "A new password also lifts a lock-out."

    def password_changed(self, password: str, user: User) -> None:
        reset(username=user.get_username())
