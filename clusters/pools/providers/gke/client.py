"""Lists and writes one cluster's node pools, as plain JSON: Google's own client would bring gRPC with it."""

from typing import Any
from urllib.parse import quote

import msgspec
import requests

from clusters.errors import ClusterError
from clusters.kube.wire import Json
from clusters.pools.providers.base import Provider
from clusters.pools.providers.clients import (
    THROTTLED_SECONDS,
    TIMEOUT_SECONDS,
    LivePool,
    OccupiedError,
    Operation,
    PoolClient,
    Progress,
    ThrottledError,
    error_kind,
)
from clusters.pools.providers.gke.credentials import access_token
from clusters.pools.providers.gke.requests import creation, updates
from clusters.pools.providers.links import SignIn
from clusters.pools.spec import PoolSpec

ENDPOINT = "https://container.googleapis.com"
_POLL_SECONDS = 5


class NodePools(PoolClient):
    def __init__(self, provider: Provider, cluster_path: str, sign_in: SignIn) -> None:
        self._provider, self._cluster, self._sign_in = provider, cluster_path, sign_in
        self._session = requests.Session()

    def close(self) -> None:
        self._session.close()

    def list_all(self) -> list[LivePool]:
        return [self._read(raw) for raw in self._send("GET", self._path()).get("nodePools", ())]

    def get(self, name: str) -> LivePool | None:
        try:
            return self._read(self._send("GET", self._path(name)))
        except ClusterError as error:
            if error.kind != "not-found":
                raise
            return None

    def put(self, live: LivePool | None, after: PoolSpec) -> Operation:
        if live is None:
            return Operation(url=self._send("POST", self._path(), creation(after))["name"])
        if not (due := updates(live.raw, live.spec, after)):
            return Operation()
        answer = self._send(due[0].method, self._path(after.name) + due[0].suffix, due[0].body)
        return Operation(url=answer["name"], has_more=len(due) > 1)

    def delete(self, live: LivePool) -> Operation:
        return Operation(url=self._send("DELETE", self._path(live.spec.name))["name"])

    def progress(self, operation: Operation, name: str, deleting: bool) -> Progress:
        if not operation.url:
            return self.progress_of_pool(name, deleting)
        location = self._cluster.partition("/clusters/")[0]
        try:
            found = self._send("GET", f"{location}/operations/{quote(operation.url, safe='')}")
        except ClusterError as error:
            if error.kind not in ("forbidden", "not-found"):
                raise
            return self.progress_of_pool(name, deleting)
        if found.get("status") != "DONE":
            return Progress(str(found.get("status")).capitalize(), wait_seconds=_POLL_SECONDS)
        # An operation that failed is DONE too.
        failure = found.get("error")
        return Progress("Failed", failure.get("message", "")) if failure else Progress("Succeeded")

    def _path(self, name: str = "") -> str:
        return f"{self._cluster}/nodePools" + (f"/{quote(name, safe='')}" if name else "")

    def _read(self, raw: Json) -> LivePool:
        # Node metadata holds start-up scripts and keys, and no request sends it back.
        kept = raw | {
            "config": {key: each for key, each in raw.get("config", {}).items() if key != "metadata"}
        }
        try:
            return LivePool(self._provider.read(self._cluster, raw), kept)
        except (msgspec.ValidationError, LookupError, TypeError, AttributeError) as error:
            raise ClusterError("invalid", f"GKE described a node pool in an unknown form: {error}") from None

    def _send(self, method: str, path: str, body: Json | None = None) -> Json:
        headers = {"Authorization": f"Bearer {access_token(self._sign_in)}", "User-Agent": "everynode"}
        url = f"{ENDPOINT}/v1/{path}"
        try:
            answer = self._session.request(
                method, url, json=body, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False
            )
        except requests.RequestException as error:
            raise ClusterError("server", f"Google Cloud did not answer: {error}") from None
        try:
            document = msgspec.json.decode(answer.content, type=dict[str, Any])
        except msgspec.DecodeError:
            raise ClusterError(
                "server", f"Google Cloud answered {answer.status_code}, not in JSON."
            ) from None
        if answer.status_code >= 300:
            raise _refusal(answer.status_code, document.get("error") or {})
        return document


def _refusal(status: int, error: Json) -> ClusterError:
    code, message = error.get("status", ""), error.get("message", "")
    text = f"Google Cloud answered {status}. {code}: {message}"
    if status == 429:
        return ThrottledError(THROTTLED_SECONDS, "Google Cloud")
    # The code has other meanings too, such as a cluster in an error state.
    if code == "FAILED_PRECONDITION" and "operation" in message.lower():
        return OccupiedError(text)
    return ClusterError(
        "conflict" if code in ("ABORTED", "ALREADY_EXISTS") else error_kind(status), text, status
    )
