"""Where logs come from: a kubelet, through the API server, or a dump."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol
from urllib.parse import quote

from clusters.errors import ClusterError
from clusters.kube.api import KubeApi

REQUESTS_PER_POLL = 20
# Twenty of these make a poll's 2 MB.
BYTES_PER_REQUEST = 100_000
REQUEST_SECONDS = 2.0
SECONDS_PER_POLL = 4.0

FORBIDDEN = "forbidden"
SLOW = "slow"
UNAVAILABLE = "unavailable"

# What a kubelet answers, with status 200, once the runtime has removed the container.
_NO_LOG = ("unable to retrieve container logs for ", "failed to try resolving symlinks in path ")


class LogRequest(NamedTuple):
    namespace: str
    pod: str
    container: str
    previous: bool = False
    # None asks for the head.
    tail_lines: int | None = None


class LogText(NamedTuple):
    text: str = ""
    # It stops at the byte limit, short of the log's end.
    is_cut: bool = False
    # FORBIDDEN, SLOW or UNAVAILABLE, if there is no text.
    problem: str = ""


class LogSource(Protocol):
    # How many failing pods of one agent are worth reading.
    pods_per_agent: int

    def read(self, requests: Sequence[LogRequest]) -> list[LogText]:
        """The answers to as many of the first requests as the budget allows."""


class LiveLogs:
    """One poll's worth of requests. It never raises, since a log only explains a verdict."""

    pods_per_agent = 8

    def __init__(self, api: KubeApi) -> None:
        self._api = api
        self._requests_left = REQUESTS_PER_POLL
        self._deadline = time.monotonic() + SECONDS_PER_POLL

    def read(self, requests: Sequence[LogRequest]) -> list[LogText]:
        seconds = min(REQUEST_SECONDS, self._deadline - time.monotonic())
        allowed = requests[: self._requests_left]
        if seconds < REQUEST_SECONDS / 4 or not allowed:
            return []
        self._requests_left -= len(allowed)
        with ThreadPoolExecutor(len(allowed), "logs") as pool:
            return list(pool.map(lambda request: self._read_one(request, seconds), allowed))

    def _read_one(self, request: LogRequest, seconds: float) -> LogText:
        namespace, pod = quote(request.namespace, safe=""), quote(request.pod, safe="")
        query: dict[str, object] = {
            "container": request.container,
            "previous": "true" if request.previous else "",
            "tailLines": request.tail_lines or "",
            "limitBytes": BYTES_PER_REQUEST,
        }
        path = f"/api/v1/namespaces/{namespace}/pods/{pod}/log"
        try:
            body = self._api.read_start(path, query, BYTES_PER_REQUEST, seconds)
        except ClusterError as error:
            return LogText(problem={"forbidden": FORBIDDEN, "timeout": SLOW}.get(error.kind, UNAVAILABLE))
        return log_text(body.decode(errors="replace"), is_cut=len(body) >= BYTES_PER_REQUEST)


def log_text(text: str, is_cut: bool = False) -> LogText:
    if text.startswith(_NO_LOG):
        return LogText(problem=UNAVAILABLE)
    # Half a line could hold half a secret, which no pattern would know.
    return LogText(text.rpartition("\n")[0] if is_cut else text, is_cut)
