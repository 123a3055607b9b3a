"""Turns an identity into what a request carries: headers, and perhaps a client certificate."""

import base64
import ssl
import tempfile
from functools import lru_cache

from clusters.errors import ClusterError
from clusters.kube.connection import Connection, Secret, read_credential_file
from clusters.kube.plugins import plugin_credential


class Credentials(Secret, frozen=True):
    headers: tuple[tuple[str, str], ...] = ()
    certificate: bytes = b""
    key: bytes = b""


def credentials_for(connection: Connection, seconds: float, renew: bool = False) -> Credentials:
    """`seconds` bounds a plug-in. `renew` runs it even if its last answer has not expired."""
    who = connection.identity
    if connection.server.startswith("http:") and not connection.is_loopback:
        # Like kubectl, never send a credential across a network in the clear.
        return Credentials()
    token = read_credential_file(who.token_file).decode("latin-1") if who.token_file else who.token
    certificate = read_credential_file(who.certificate_file) if who.certificate_file else who.certificate
    key = read_credential_file(who.key_file) if who.key_file else who.key
    if who.token_source:
        token = who.token_source()
    if who.plugin and not (token or certificate or who.username):
        issued = plugin_credential(connection, who.plugin, seconds, renew)
        token = issued.token
        certificate, key = issued.client_certificate_data.encode(), issued.client_key_data.encode()
    headers = list(who.impersonation)
    if token:
        headers.append(("Authorization", f"Bearer {token.strip()}"))
    elif who.username:
        pair = f"{who.username}:{who.password}".encode()
        headers.append(("Authorization", f"Basic {base64.b64encode(pair).decode()}"))
    if not all(value.isascii() and value.isprintable() for _, value in headers):
        raise ClusterError("credentials", "The token or user name holds characters that HTTP cannot carry.")
    return Credentials(tuple(headers), certificate, key)


# Loading certificates costs more than the rest of a quiet cluster's poll.
@lru_cache(maxsize=1024)
def tls_context(authority: bytes, insecure: bool, certificate: bytes, key: bytes) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it rejects the certificates of older EKS and GKE clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Like Go, trust the given certificate even if it is not a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif not authority:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise ClusterError("tls", "The certificate authority is cut off, or is not PEM.") from None
    if certificate or key:
        _load_client_certificate(context, certificate, key)
    return context


def _load_client_certificate(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # The ssl module reads keys only from files. This one is private, and gone on return.
    with tempfile.NamedTemporaryFile() as file:
        file.write(certificate + b"\n" + key)
        file.flush()
        try:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(file.name, password="")
        except ssl.SSLError:
            raise ClusterError(
                "credentials", "The client certificate and key are cut off, encrypted, or not a pair."
            ) from None
