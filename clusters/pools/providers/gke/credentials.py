"""How Everynode signs in to Google Cloud. The method is always the one chosen, never a chain of guesses."""

import json
import os
from functools import lru_cache, partial
from typing import Any

from google.auth import compute_engine, identity_pool, impersonated_credentials
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import Request
from google.oauth2 import service_account

from clusters.errors import ClusterError
from clusters.pools.providers.clients import TIMEOUT_SECONDS
from clusters.pools.providers.links import SignIn

# With the second, a cluster's RBAC sees the account's email address rather than its number.
SCOPES = ["https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"]


def access_token(sign_in: SignIn) -> str:
    """Good for GKE's API and for the cluster itself: it is what gke-gcloud-auth-plugin prints."""
    try:
        credentials = _credentials(sign_in)
        if not credentials.valid:
            credentials.refresh(partial(Request(), timeout=TIMEOUT_SECONDS))
    except TransportError as error:
        raise ClusterError("server", f"Cannot sign in to Google Cloud: {error}") from None
    except (GoogleAuthError, ValueError, OSError) as error:
        cause = error.args[0] if isinstance(error, GoogleAuthError) and error.args else error
        raise ClusterError("credentials", f"Cannot sign in to Google Cloud: {cause}") from None
    return str(credentials.token)


# Cached, since credentials hold their token until that expires.
@lru_cache(maxsize=256)
def _credentials(sign_in: SignIn) -> Any:
    own = _own_credentials(sign_in)
    if not sign_in.role:
        return own
    return impersonated_credentials.Credentials(own, sign_in.role, SCOPES)


def _own_credentials(sign_in: SignIn) -> Any:
    if sign_in.method == "service_account_key":
        key = json.loads(sign_in.client_secret.removeprefix("\ufeff"))
        return service_account.Credentials.from_service_account_info(key, scopes=SCOPES)
    if sign_in.method == "metadata_server":
        return compute_engine.Credentials(scopes=SCOPES)
    if not (path := os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")):
        raise ValueError("GOOGLE_APPLICATION_CREDENTIALS is not set.")
    return identity_pool.Credentials.from_file(path, scopes=SCOPES)
