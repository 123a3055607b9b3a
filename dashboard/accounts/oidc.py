"""Single sign-on. mozilla-django-oidc runs the protocol; this adds discovery, identity and roles."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import jwt
import msgspec
import requests
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest
from mozilla_django_oidc.auth import OIDCAuthenticationBackend

from clusters.models import Grant
from dashboard.accounts.grants import nameable, set_sign_on_groups
from dashboard.accounts.models import Identity
from dashboard.roles import Role, granted_role, set_role

ANY_GROUP = "*"
_SIGNING_ALGORITHMS = ("RS256", "ES256")
# Room for a number, within the column's 150.
_NAME_LENGTH = 140


class SignOnError(Exception):
    """Its message is for the person who is logging in."""


class Provider(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    userinfo_endpoint: str
    jwks_uri: str
    id_token_signing_alg_values_supported: list[str]
    token_endpoint_auth_methods_supported: list[str] = []


def discover() -> Provider:
    """Asked at each login and never at start-up, so that local login works while the provider is down."""
    issuer = settings.OIDC_ISSUER.rstrip("/")
    response = requests.get(f"{issuer}/.well-known/openid-configuration", timeout=settings.OIDC_TIMEOUT)
    response.raise_for_status()
    provider = msgspec.json.decode(response.content, type=Provider)
    if provider.issuer.rstrip("/") != issuer:
        raise SignOnError(f"The provider calls itself {provider.issuer}, unlike EVERYNODE_OIDC_ISSUER.")
    return provider


def groups_from_claims(claims: Mapping[str, Any]) -> list[object]:
    claimed = claims.get(settings.OIDC_GROUPS_CLAIM)
    return [ANY_GROUP, *(claimed if isinstance(claimed, list) else [claimed])]


def role_from_claims(claims: Mapping[str, Any]) -> Role | None:
    held = groups_from_claims(claims)
    granted = [name for name, groups in settings.OIDC_ROLE_GROUPS.items() if any(g in held for g in groups)]
    return max((Role[name] for name in granted), default=None)


def _client_auth(provider: Provider) -> str:
    """The way is fixed when the client is registered, so what the provider offers is only a guess."""
    offers_post = "client_secret_post" in provider.token_endpoint_auth_methods_supported
    return settings.OIDC_CLIENT_AUTH or ("client_secret_post" if offers_post else "client_secret_basic")


class Backend(OIDCAuthenticationBackend):  # type: ignore[misc]  # The library has no types.
    def __init__(self) -> None:
        # Django makes a backend for every request, so the provider's addresses wait until a login.
        self.UserModel = User

    # Django passes over a backend whose arguments do not fit, so password logins never come here.
    def authenticate(self, request: HttpRequest, *, nonce: str, code_verifier: str) -> Any:
        self.provider = discover()
        super().__init__()
        return super().authenticate(request, nonce=nonce, code_verifier=code_verifier)

    def get_settings(self, name: str, *default: Any) -> Any:
        provider = self.provider
        offered = provider.id_token_signing_alg_values_supported
        discovered = {
            "OIDC_OP_TOKEN_ENDPOINT": provider.token_endpoint,
            "OIDC_OP_USER_ENDPOINT": provider.userinfo_endpoint,
            "OIDC_OP_JWKS_ENDPOINT": provider.jwks_uri,
            "OIDC_RP_SIGN_ALGO": next((each for each in _SIGNING_ALGORITHMS if each in offered), "RS256"),
            "OIDC_TOKEN_USE_BASIC_AUTH": _client_auth(provider) == "client_secret_basic",
        }
        return discovered[name] if name in discovered else super().get_settings(name, *default)

    def get_payload_data(self, token: str, key: Any) -> dict[str, Any]:
        """As the library does, which however allows no difference between the two clocks."""
        return jwt.decode(
            token,
            key,
            algorithms=[self.OIDC_RP_SIGN_ALGO],
            options={"verify_aud": False},
            leeway=settings.OIDC_CLOCK_SKEW_SECONDS,
        )

    def get_or_create_user(self, access_token: str, id_token: str, payload: dict[str, Any]) -> User:
        profile = self.get_userinfo(access_token, id_token, payload)
        self._check_parties(payload, profile)
        # Some providers put the groups in the token, and some in the profile.
        claims = profile | payload
        role = role_from_claims(claims)
        user = User.objects.filter(identity__issuer=claims["iss"], identity__subject=claims["sub"]).first()
        groups = nameable(groups_from_claims(claims))
        has_grant = Grant.objects.filter(group__in=groups).exists() or (user and user.grants.exists())
        if role is None and not has_grant:
            if user:
                # Their API tokens live on, and must not gain by this.
                set_role(user, Role.VIEWER if granted_role(user) else None)
                set_sign_on_groups(user, groups)
            raise SignOnError("You are not in a group that may use Everynode. Ask an admin.")
        user = user or _create_user(claims)
        if not user.is_active:
            raise SignOnError("An admin has deactivated your account.")
        set_role(user, role)
        set_sign_on_groups(user, groups)
        return user

    def _check_parties(self, token: Mapping[str, Any], profile: Mapping[str, Any]) -> None:
        """The library checks the signature, expiry and nonce, but none of these."""
        audience = token.get("aud")
        for_us = settings.OIDC_RP_CLIENT_ID in (audience if isinstance(audience, list) else [audience])
        same_person = token.get("sub") and token["sub"] == profile.get("sub")
        if not (for_us and same_person and token.get("iss") == self.provider.issuer):
            raise SignOnError("The provider's token is for another application, issuer or person.")

    def get_user(self, user_id: int) -> User | None:
        return User.objects.filter(pk=user_id, is_active=True).first()


@transaction.atomic
def _create_user(claims: Mapping[str, Any]) -> User:
    email = str(claims.get("email") or "")[:254]
    wanted = User.normalize_username(str(email or claims.get("preferred_username") or claims["sub"]))
    names = (wanted[:_NAME_LENGTH] + (f"-{number}" if number > 1 else "") for number in count(1))
    # A name that is taken belongs to someone else: accounts are never joined by name or email.
    user = User.objects.create_user(
        next(name for name in names if not User.objects.filter(username__iexact=name).exists()), email
    )
    set_role(user, None)
    Identity.objects.create(user=user, issuer=claims["iss"], subject=claims["sub"])
    return user


def is_enabled() -> bool:
    return bool(settings.OIDC_ISSUER)
