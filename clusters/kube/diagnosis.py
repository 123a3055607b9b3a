"""Says in plain words why a request failed."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import msgspec
from urllib3.exceptions import NewConnectionError, ProxyError

from clusters.errors import ClusterError
from clusters.kube.connection import Connection
from clusters.kube.credentials import Credentials
from clusters.kube.reduce import MESSAGE_LIMIT
from clusters.kube.wire import Status, without_nul

_RENEW = "Connect the cluster again with fresh credentials."
_REFUSALS = {
    400: ("invalid", "The API server rejected the request"),
    403: ("forbidden", "A permission is missing"),
    404: ("not-found", "The API server does not have what was asked for"),
    409: ("conflict", "Someone else changed the object first"),
    410: ("gone", "The API server no longer has the version that was being read"),
    422: ("invalid", "The API server rejected the change"),
    429: ("throttled", "The API server is overloaded, and keeps asking us to wait"),
}


def refusal(status: int, body: bytes, credentials: Credentials) -> ClusterError:
    if status == 401:
        cause = _expiry(credentials) or "The API server refused the credentials: they are expired or revoked."
        return ClusterError("credentials", f"{cause} {_RENEW}", status)
    kind, cause = _REFUSALS.get(status, ("server", f"The API server answered with HTTP status {status}"))
    # Only Kubernetes' own Status is quoted. A proxy's error page may echo the request's headers.
    said = ""
    with suppress(msgspec.DecodeError, UnicodeError):
        said = msgspec.json.decode(without_nul(body), type=Status).message
    for name, value in credentials.headers:
        if name == "Authorization":
            said = said.replace(value.partition(" ")[2], "[hidden]")
    said = said[:MESSAGE_LIMIT].rstrip(".")
    return ClusterError(kind, f"{cause}: {said}." if said else f"{cause}.", status)


def timed_out(connection: Connection) -> ClusterError:
    return ClusterError("timeout", f"Timed out: {connection.server} did not answer in time, or too slowly.")


def unreadable() -> ClusterError:
    return ClusterError("broken", "The answer was cut short, or did not come from a Kubernetes API server.")


def network_failure(error: BaseException, connection: Connection, credentials: Credentials) -> ClusterError:
    causes, server = list(_causes(error)), connection.server

    def found(kind: type[BaseException] | tuple[type[BaseException], ...]) -> BaseException | None:
        return next((cause for cause in causes if isinstance(cause, kind)), None)

    if found(ProxyError) or (connection.proxy_url and found(NewConnectionError)):
        return ClusterError("proxy", f"The proxy cannot be reached, or would not connect to {server}.")
    if found((socket.gaierror, UnicodeError)):
        return ClusterError("dns", f"DNS has no address for {urlsplit(server).hostname}.")
    if found(TimeoutError):
        return timed_out(connection)
    if untrusted := found(ssl.SSLCertVerificationError):
        reason = getattr(untrusted, "verify_message", "").rstrip(".")
        return ClusterError("tls", f"The TLS certificate of {server} is not trusted: {reason}.")
    if (tls := found(ssl.SSLError)) and not isinstance(tls, ssl.SSLEOFError):
        if expiry := _expiry(credentials):
            return ClusterError("credentials", f"{expiry} {_RENEW}")
        reason = str(getattr(tls, "reason", "") or "no reason given").lower().replace("_", " ")
        return ClusterError("tls", f"TLS with {server} failed: {reason}.")
    if found(NewConnectionError):
        reason = (getattr(found(OSError), "strerror", "") or "no reason given").lower()
        return ClusterError("refused", f"Could not connect to {server}: {reason}.")
    return ClusterError("broken", f"The connection to {server} broke before the answer was complete.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _expiry(credentials: Credentials) -> str:
    from cryptography import x509

    with suppress(ValueError):
        ended = x509.load_pem_x509_certificate(credentials.certificate).not_valid_after_utc
        if ended < datetime.now(UTC):
            return f"The client certificate expired on {ended:%Y-%m-%d}."
    return ""
