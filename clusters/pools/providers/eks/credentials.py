"""How Everynode signs in to AWS. The method is always the one chosen, never a chain of guesses."""

import base64
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import botocore.session
from botocore import UNSIGNED, credentials
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, CredentialRetrievalError, NoCredentialsError
from botocore.utils import InstanceMetadataFetcher

from clusters.errors import ClusterError
from clusters.pools.providers.clients import TIMEOUT_SECONDS
from clusters.pools.providers.eks.requests import cluster_of, region_of
from clusters.pools.providers.links import SignIn

_SESSION_NAME = "everynode"
# botocore would otherwise send a write up to five times.
_CONFIG = Config(
    connect_timeout=TIMEOUT_SECONDS,
    read_timeout=TIMEOUT_SECONDS,
    retries={"total_max_attempts": 1},
    user_agent_extra="everynode",
)
_CLUSTER_HEADER = "x-k8s-aws-id"


def client(service: str, region: str, sign_in: SignIn) -> Any:
    with _signing_in():
        return _client(service, region, _credentials(sign_in, region))


def cluster_token(arn: str, sign_in: SignIn) -> str:
    """What `aws eks get-token` prints: a signed request, by which the cluster asks STS who we are."""
    sts = client("sts", region_of(arn), sign_in)

    def name_cluster(request: Any, **details: object) -> None:
        request.headers[_CLUSTER_HEADER] = cluster_of(arn)

    sts.meta.events.register("before-sign.sts.GetCallerIdentity", name_cluster)
    url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
    return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")


@contextmanager
def _signing_in() -> Iterator[None]:
    try:
        yield
    except (ClientError, CredentialRetrievalError, NoCredentialsError, OSError) as error:
        raise ClusterError("credentials", f"Cannot sign in to AWS: {error}") from None
    except BotoCoreError as error:
        raise ClusterError("server", f"Cannot sign in to AWS: {error}") from None


@lru_cache(maxsize=1)
def _session() -> botocore.session.Session:
    """Shared, since it holds the parsed descriptions of the services."""
    return botocore.session.Session()


def _client(service: str, region: str, source: credentials.Credentials) -> Any:
    # Keys given outright keep botocore from looking for any others.
    keys = source.get_frozen_credentials()
    return _session().create_client(
        service,
        region,
        aws_access_key_id=keys.access_key,
        aws_secret_access_key=keys.secret_key,
        aws_session_token=keys.token,
        config=_CONFIG,
    )


# Cached, since temporary credentials renew themselves only when they are about to expire.
@lru_cache(maxsize=256)
def _credentials(sign_in: SignIn, region: str) -> credentials.Credentials:
    own = _own_credentials(sign_in, region)
    if not sign_in.role:
        return own
    external = {"ExternalId": sign_in.external_id} if sign_in.external_id else {}

    def assume() -> Any:
        sts = _client("sts", region, own)
        return _issued(sts.assume_role(RoleArn=sign_in.role, RoleSessionName=_SESSION_NAME, **external))

    return credentials.DeferredRefreshableCredentials(assume, "assume-role")


def _own_credentials(sign_in: SignIn, region: str) -> credentials.Credentials:
    found: credentials.Credentials | None
    match sign_in.method:
        case "access_key":
            return credentials.Credentials(sign_in.client_id, sign_in.client_secret)
        case "web_identity":
            return credentials.DeferredRefreshableCredentials(partial(_web_identity, region), "web-identity")
        case "pod_identity":
            found = credentials.ContainerProvider().load()
            lack = "this container has no Pod Identity or task role"
        case _:
            found = credentials.InstanceMetadataProvider(InstanceMetadataFetcher()).load()
            lack = "this machine has no instance profile"
    if found is None:
        raise ClusterError("credentials", f"Cannot sign in to AWS: {lack}.")
    return found


def _web_identity(region: str) -> Any:
    role, token_file = os.environ.get("AWS_ROLE_ARN"), os.environ.get("AWS_WEB_IDENTITY_TOKEN_FILE")
    if not (role and token_file):
        lack = "AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE are not set, so the service account has no role"
        raise ClusterError("credentials", f"Cannot sign in to AWS: {lack}.")
    sts: Any = _session().create_client(
        "sts", region, config=_CONFIG.merge(Config(signature_version=UNSIGNED))
    )
    token = Path(token_file).read_text().strip()
    return _issued(
        sts.assume_role_with_web_identity(RoleArn=role, RoleSessionName=_SESSION_NAME, WebIdentityToken=token)
    )


def _issued(answer: Any) -> dict[str, str]:
    keys = answer["Credentials"]
    return {
        "access_key": keys["AccessKeyId"],
        "secret_key": keys["SecretAccessKey"],
        "token": keys["SessionToken"],
        "expiry_time": keys["Expiration"].isoformat(),
    }
