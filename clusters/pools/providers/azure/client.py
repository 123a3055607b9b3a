"""One client for the agent pools of all three Azure APIs. It passes plain JSON, so unknown keys survive."""

import re
from typing import Any
from urllib.parse import urlsplit

import msgspec
from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError, ClientAuthenticationError
from azure.core.pipeline import policies
from azure.core.rest import HttpRequest, HttpResponse
from azure.mgmt.core import ARMPipelineClient
from azure.mgmt.core.exceptions import ARMErrorFormat
from azure.mgmt.core.policies import ARMChallengeAuthenticationPolicy

from clusters.errors import ClusterError
from clusters.kube.wire import Json
from clusters.pools.providers import azure_provider
from clusters.pools.providers.clients import (
    MOST_PAGES,
    POLL_SECONDS,
    THROTTLED_SECONDS,
    TIMEOUT_SECONDS,
    OccupiedError,
    PoolClient,
    ThrottledError,
    error_kind,
)
from clusters.pools.providers.clients import LivePool as LivePool
from clusters.pools.providers.clients import Operation as Operation
from clusters.pools.providers.clients import Progress as Progress
from clusters.pools.spec import PoolSpec

_LONGEST_WAIT = 3600
_ASYNC, _LOCATION = "Azure-AsyncOperation", "Location"
# The code OperationNotAllowed has other meanings too, so only the message can tell.
_OCCUPIED = re.compile(r"in[- ]?progress|another operation|ongoing operation", re.IGNORECASE)


class AgentPools(PoolClient):
    def __init__(self, endpoint: str, resource_id: str, credential: TokenCredential) -> None:
        self._endpoint, self._resource_id = endpoint, resource_id
        self._provider = azure_provider(resource_id)
        # The default policies would send a PUT up to four times, and register resource providers.
        self._client: ARMPipelineClient[HttpRequest, HttpResponse] = ARMPipelineClient(
            endpoint,
            policies=[
                policies.RequestIdPolicy(),
                policies.UserAgentPolicy("everynode"),
                ARMChallengeAuthenticationPolicy(credential, f"{endpoint}/.default"),
            ],
            connection_timeout=TIMEOUT_SECONDS,
            read_timeout=TIMEOUT_SECONDS,
        )

    def close(self) -> None:
        self._client.close()

    def list_all(self) -> list[LivePool]:
        pools, url = [], self._url()
        for _ in range(MOST_PAGES):
            page = _json(self._send("GET", url))
            if not isinstance(page.get("value"), list):
                raise ClusterError("invalid", "Azure's answer holds no list of pools.")
            pools += [self._read(raw) for raw in page["value"]]
            if not (url := page.get("nextLink") or ""):
                return pools
        raise ClusterError("invalid", f"Azure's list of pools did not end after {MOST_PAGES} pages.")

    def get(self, name: str) -> LivePool | None:
        response = self._send("GET", self._url(name), tolerated=(404,))
        return None if response.status_code == 404 else self._read(_json(response))

    def put(self, live: LivePool | None, after: PoolSpec) -> Operation:
        raw = live.raw if live else {}
        body = self._provider.request_body(raw, live.spec if live else None, after)
        return _operation(self._send("PUT", self._url(after.name), body, self._provider.preconditions(raw)))

    def delete(self, live: LivePool) -> Operation:
        headers = self._provider.preconditions(live.raw)
        return _operation(self._send("DELETE", self._url(live.spec.name), None, headers))

    def progress(self, operation: Operation, name: str, deleting: bool) -> Progress:
        response = self._send("GET", operation.url, tolerated=(400, 403, 404, 409)) if operation.url else None
        # Azure forgets old operations, and hides all from a role that is scoped to the cluster.
        if response is None or response.status_code in (403, 404):
            return self.progress_of_pool(name, deleting)
        if response.status_code >= 400:
            return Progress("Failed", _error_text(_json(response)))
        wait = _retry_after(response, POLL_SECONDS)
        if operation.header == _LOCATION:
            return Progress("InProgress" if response.status_code == 202 else "Succeeded", wait_seconds=wait)
        body = _json(response)
        return Progress(str(body.get("status")).capitalize(), _error_text(body.get("error")), wait)

    def _url(self, name: str = "") -> str:
        return self._endpoint + self._provider.url(self._resource_id, name)

    def _read(self, raw: Json) -> LivePool:
        try:
            return LivePool(self._provider.read(self._resource_id, raw), raw)
        except (msgspec.ValidationError, LookupError, TypeError, AttributeError) as error:
            raise ClusterError("invalid", f"Azure described a pool in an unknown form: {error}") from None

    def _send(
        self,
        method: str,
        url: str,
        body: Json | None = None,
        headers: dict[str, str] | None = None,
        tolerated: tuple[int, ...] = (),
    ) -> HttpResponse:
        if _origin(url) != _origin(self._endpoint):
            raise ClusterError(
                "invalid", f"Azure pointed to another host, {_origin(url)[1]}. It was not asked."
            )
        try:
            response = self._client.send_request(HttpRequest(method, url, json=body, headers=headers))
        except ClientAuthenticationError as error:
            raise ClusterError("credentials", f"Cannot sign in to Azure: {error.message}") from None
        except AzureError as error:
            raise ClusterError("server", f"Azure did not answer: {error.message}") from None
        status = response.status_code
        if status == 429:
            raise ThrottledError(_retry_after(response, THROTTLED_SECONDS), "Azure")
        if status >= 300 and status not in tolerated:
            raise _refusal(status, _error_text(_json(response)))
        return response


def _refusal(status: int, reason: str) -> ClusterError:
    text = f"Azure answered {status}. {reason}".strip()
    if status == 409 and reason.startswith("EtagMismatch"):
        return ClusterError("conflict", text, status)
    if status == 409 and _OCCUPIED.search(reason):
        return OccupiedError(text)
    return ClusterError(error_kind(status), text, status)


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower().removesuffix(":443")


def _json(response: HttpResponse) -> Json:
    try:
        return msgspec.json.decode(response.content, type=dict[str, Any])
    except msgspec.DecodeError:
        return {}


def _error_text(body: Json | None) -> str:
    """Reads both the declared {"error": {...}} and the bare form that AKS also sends."""
    try:
        error = ARMErrorFormat(body or {})
    except (ValueError, TypeError, LookupError, AttributeError):
        return ""
    return " ".join(f"{each.code}: {each.message}" for each in (error, *error.details))


def _retry_after(response: HttpResponse, default: int) -> int:
    text = response.headers.get("Retry-After", "")
    return min(int(text), _LONGEST_WAIT) if text.isdecimal() else default


def _operation(response: HttpResponse) -> Operation:
    headers = response.headers
    return next(
        (Operation(name, headers[name]) for name in (_ASYNC, _LOCATION) if name in headers), Operation()
    )
