"""HTTP to one API server through the `kubernetes` client, with a hard limit on each request's time."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import urllib3

from clusters.kube.connection import Connection
from clusters.kube.credentials import Credentials, tls_context
from clusters.kube.deadlines import deadlines
from clusters.kube.diagnosis import network_failure, timed_out
from clusters.kube.proxies import environment_proxy, login_headers, with_remote_dns

CONNECT_SECONDS = 5
# As many as a poll uses side by side: one for each resource, and then one for each log.
_CONNECTIONS = 32
# The package imports itself in a circle, so a second thread could be given it half made.
_importing = threading.Lock()


class Transport:
    def __init__(self, connection: Connection, credentials: Credentials) -> None:
        # Imported late: it takes a third of a second, which commands that reach no cluster need not pay.
        with _importing:
            from kubernetes.client import Configuration, rest

        self._connection = connection
        self.credentials = credentials
        configuration = Configuration(
            host=connection.server,
            retries=False,
            verify_ssl=not connection.insecure,
            tls_server_name=connection.tls_server_name,
            connection_pool_maxsize=_CONNECTIONS,
            **_proxy_options(connection),
        )
        self._client = rest.RESTClientObject(configuration)
        self._failures = (urllib3.exceptions.HTTPError, OSError, UnicodeError, rest.ApiException)
        # The socket that each thread is waiting on.
        self._sockets: dict[int, Any] = {}
        # The most requests that have been open at once. As many connections stay open.
        self.width = 0
        manager = self._client.pool_manager
        manager.connection_pool_kw["ssl_context"] = tls_context(
            connection.authority, connection.insecure, credentials.certificate, credentials.key
        )
        manager.pool_classes_by_scheme = {
            scheme: self._tracking(pool) for scheme, pool in manager.pool_classes_by_scheme.items()
        }
        if connection.insecure:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)

    @contextmanager
    def request(
        self, method: str, target: str, headers: dict[str, str], body: object, seconds: float
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """The answer must be read inside the block, and within `seconds`."""
        thread, expired = threading.get_ident(), threading.Event()

        def expire() -> None:
            expired.set()
            _cut(self._sockets.get(thread))

        sent = urllib3.HTTPHeaderDict([*self.credentials.headers, *headers.items()])
        url, timeouts = self._connection.server + target, (min(CONNECT_SECONDS, seconds), seconds)
        try:
            with (
                # A socket's own time-out starts again with every byte, so it never ends an answer that drips.
                deadlines.after(seconds, expire),
                self._client.request(method, url, sent, body, _request_timeout=timeouts).response as answer,
            ):
                self.width = max(self.width, len(self._sockets))
                yield answer
        except self._failures as error:
            if not expired.is_set():
                raise network_failure(error, self._connection, self.credentials) from None
        finally:
            self._sockets.pop(thread, None)
        if expired.is_set():
            raise timed_out(self._connection)

    def close(self) -> None:
        """Also ends the requests of other threads."""
        for waiting in list(self._sockets.values()):
            _cut(waiting)
        self._client.close()

    def _tracking(self, pool_class: Any) -> Any:
        sockets = self._sockets

        def make_pool(*args: Any, **kwargs: Any) -> Any:
            pool = pool_class(*args, **kwargs)
            pool.ConnectionCls = _tracked(pool.ConnectionCls)
            pool.conn_kw["sockets"] = sockets
            return pool

        return make_pool


@cache
def _tracked(base: Any) -> Any:
    """urllib3 shows a request's socket only once the headers are in, and headers can drip too."""

    class Tracked(base):  # type: ignore[misc]
        def __init__(self, *args: Any, sockets: dict[int, Any], **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self._sockets = sockets

        def getresponse(self) -> Any:
            # Inside an HTTPS proxy's tunnel, the real socket is one layer down.
            self._sockets[threading.get_ident()] = getattr(self.sock, "socket", self.sock)
            return super().getresponse()

    return Tracked


def _cut(waiting: socket.socket | None) -> None:
    if waiting is not None:
        # Below the TLS layer, whose state belongs to the thread that is reading.
        with suppress(OSError):
            socket.socket.shutdown(waiting, socket.SHUT_RDWR)


def _proxy_options(connection: Connection) -> dict[str, Any]:
    """As in kubectl, proxy-url overrides the environment, whose proxy is never used for loopback."""
    if connection.proxy_url:
        proxy = with_remote_dns(connection.proxy_url)
    else:
        proxy = "" if connection.is_loopback else environment_proxy(connection.server)
    return {"proxy": proxy, "no_proxy": "", "proxy_headers": login_headers(proxy)}
