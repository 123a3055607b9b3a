"""Requests to one cluster: raw JSON, in pages, with time limits and back-off."""

import random
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

import msgspec
from urllib3 import BaseHTTPResponse

from clusters.errors import ClusterError
from clusters.kube.connection import Connection
from clusters.kube.credentials import credentials_for
from clusters.kube.decoding import decode_answer
from clusters.kube.diagnosis import refusal, timed_out, unreadable
from clusters.kube.transport import Transport
from clusters.kube.wire import Page, without_nul
from clusters.right_of_way import give_way

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"

PAGE_SIZE = 1000
# The API server gives up on a request of its own accord after 60 s.
PAGE_SECONDS = 65.0
REQUEST_SECONDS = 15.0
PLUGIN_SECONDS = 20.0
ATTEMPTS = 4
BACK_OFF_SECONDS = 0.25
# The most that Priority and Fairness asks for.
LONGEST_WAIT_SECONDS = 32

_T = TypeVar("_T")


class KubeApi:
    """Safe to share between threads. With `seconds`, all its requests together may take that long."""

    def __init__(self, connection: Connection, seconds: float = float("inf")) -> None:
        self.connection = connection
        self.page_size = PAGE_SIZE
        # Of the answers' bodies, after decompression.
        self.bytes_read = 0
        # How far the cluster's clock is ahead of ours, to within a second.
        self.clock_offset = 0.0
        self._deadline = time.monotonic() + seconds
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._transport: Transport | None = None
        # What a read leaves for the next one, to save it work. Whoever uses an entry checks it first.
        self.notes: dict[object, Any] = {}
        # Set by a busy worker for most of its reads: what rarely changes need not be asked for again.
        self.is_sparing = False
        self._inherited: Transport | None = None
        self._not_before = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Also ends the requests of other threads."""
        self._closed.set()
        if self._transport:
            self._transport.close()

    def disconnect(self) -> None:
        """Its next request connects afresh."""
        transport, self._transport = self._transport, None
        if transport:
            transport.close()

    def keep_connections(self, most: int) -> None:
        """Closes them all, if there are more."""
        if self._transport and self._transport.width > most:
            self.disconnect()

    def take_over(self, earlier: "KubeApi") -> None:
        """Takes its notes and its open connections. Those are used only with the same credentials."""
        if earlier.connection == self.connection:
            self._inherited, earlier._transport = earlier._transport, None
            self.notes, self.clock_offset = earlier.notes, earlier.clock_offset

    def get(self, path: str, **query: object) -> dict[str, Any]:
        return self.fetch(dict[str, Any], path, query)

    def post(self, path: str, body: object, **query: object) -> dict[str, Any]:
        return self.fetch(dict[str, Any], path, query, "POST", body)

    def patch(
        self, path: str, body: object, content_type: str = MERGE_PATCH, **query: object
    ) -> dict[str, Any]:
        return self.fetch(dict[str, Any], path, query, "PATCH", body, content_type)

    def delete(self, path: str, body: object = None, **query: object) -> dict[str, Any]:
        return self.fetch(dict[str, Any], path, query, "DELETE", body)

    def items(self, path: str, **query: object) -> list[dict[str, Any]]:
        return [item for page in self.pages(Page[dict[str, Any]], path, query) for item in page.items or ()]

    def allows(self, verb: str, group: str, resource: str, namespace: str = "") -> bool:
        resource, _, subresource = resource.partition("/")
        asked = {"verb": verb, "group": group, "resource": resource}
        asked |= {"subresource": subresource, "namespace": namespace}
        path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return bool(self.post(path, {"spec": {"resourceAttributes": asked}}).get("status", {}).get("allowed"))

    def pages(self, shape: type[Page[_T]], path: str, query: dict[str, object]) -> Iterator[Page[_T]]:
        """One consistent list. If its continue token expires, that is an error of the kind "gone"."""

        def fetch_page(position: str) -> Page[_T]:
            asked = {"limit": self.page_size} | query | {"continue": position}
            return self.fetch(shape, path, asked, seconds=PAGE_SECONDS)

        page = fetch_page("")
        # The server makes the next page while this one is used.
        with ThreadPoolExecutor(1, "next page") as ahead:
            while page.metadata.next_page:
                coming = ahead.submit(fetch_page, page.metadata.next_page)
                yield page
                page = coming.result()
        yield page

    def fetch(
        self,
        shape: type[_T],
        path: str,
        query: dict[str, object],
        method: str = "GET",
        body: object = None,
        content_type: str = JSON,
        seconds: float | None = None,
    ) -> _T:
        # On loopback, compression only costs time.
        plain = self.connection.disable_compression or self.connection.is_loopback
        headers = {"Content-Type": content_type, "Accept-Encoding": "identity" if plain else "gzip"}
        attempt = 0
        while True:
            transport = self._connect()
            try:
                with self._open(method, path, query, headers, body, seconds or REQUEST_SECONDS) as answer:
                    content = answer.read()
                self.bytes_read += len(content)
                return decode(content, shape)
            except ClusterError as error:
                attempt += 1
                self._prepare_retry(error, transport, method, attempt)

    def read_start(self, path: str, query: dict[str, object], limit: int, seconds: float) -> bytes:
        """At most `limit` bytes of the answer, within `seconds`. It is not retried, and waits for no turn."""
        if self._not_before > time.monotonic():
            raise ClusterError("busy", "The API server has asked for a pause.")
        with self._open("GET", path, query, {}, None, seconds) as answer:
            content = answer.read(limit)
        self.bytes_read += len(content)
        return content

    def stream(self, path: str, query: dict[str, object], seconds: float = 0) -> Generator[bytes, None, None]:
        """The lines of a watch that should last for `seconds`, as they arrive. It is not retried."""
        with self._open("GET", path, query, {}, None, seconds + REQUEST_SECONDS) as answer:
            rest = b""
            while chunk := answer.read1(2**16):
                self.bytes_read += len(chunk)
                *lines, rest = (rest + chunk).split(b"\n")
                yield from filter(None, lines)
        if rest.strip():
            raise unreadable()

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        query: dict[str, object],
        headers: dict[str, str],
        body: object,
        seconds: float,
    ) -> Iterator[BaseHTTPResponse]:
        self._closed.wait(self._not_before - time.monotonic())
        give_way()
        transport = self._connect()
        given = {key: value for key, value in query.items() if value != ""}
        target = f"{path}?{urlencode(given)}" if given else path
        headers = headers | {"Accept": JSON, "User-Agent": "everynode"}
        with transport.request(method, target, headers, body, self._time_left(seconds)) as answer:
            self._note_clock(answer.headers.get("Date", ""))
            if answer.status >= 300:
                error = refusal(answer.status, answer.read(2**16), transport.credentials)
                self._note_retry_after(answer.headers.get("Retry-After", ""), error)
                raise error
            yield answer

    def _connect(self, refused: Transport | None = None) -> Transport:
        """If the server has `refused` the present credentials, they are fetched again."""
        with self._lock:
            if self._transport is None or self._transport is refused:
                renew = refused is not None
                credentials = credentials_for(self.connection, self._time_left(PLUGIN_SECONDS), renew)
                transport, self._inherited = self._inherited, None
                if transport is None or transport.credentials != credentials:
                    transport = Transport(self.connection, credentials)
                self._transport = transport
            return self._transport

    def _prepare_retry(self, error: ClusterError, used: Transport, method: str, attempt: int) -> None:
        """Raises the error, unless another attempt is both safe and likely to do better."""
        if error.status == 401 and attempt == 1 and self._connect(used).credentials != used.credentials:
            return
        # A write that failed half way may have happened. One that was throttled has not.
        passing = method == "GET" and (error.kind == "broken" or error.status >= 500)
        if attempt == ATTEMPTS or not (passing or error.kind == "throttled"):
            raise error
        pause = BACK_OFF_SECONDS * 2 ** (attempt - 1) * random.uniform(1, 1.5)
        if time.monotonic() + pause > self._deadline or self._closed.wait(pause):
            raise error

    def _note_retry_after(self, header: str, error: ClusterError) -> None:
        """Holds back every thread's next request."""
        with suppress(ValueError):
            wait = int(header)
            if wait > min(LONGEST_WAIT_SECONDS, self._deadline - time.monotonic()):
                raise ClusterError("busy", f"{error} It asked for a wait of {wait} s.")
            self._not_before = max(self._not_before, time.monotonic() + wait)

    def _note_clock(self, header: str) -> None:
        with suppress(ValueError, TypeError):
            self.clock_offset = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()

    def _time_left(self, at_most: float) -> float:
        left = min(at_most, self._deadline - time.monotonic())
        if left <= 0 or self._closed.is_set():
            raise timed_out(self.connection)
        return left


def decode(content: bytes, shape: type[_T]) -> _T:
    try:
        return decode_answer(without_nul(content), shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise unreadable() from None
