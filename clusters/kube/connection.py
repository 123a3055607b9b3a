"""Where an API server is, and who we are to it."""

import hashlib
import os
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from clusters.errors import ClusterError

SERVICE_ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")
IN_CLUSTER_NAME = "in-cluster"


class Secret(msgspec.Struct, frozen=True, omit_defaults=True):
    """Keeps its fields out of logs and tracebacks."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class Variable(Secret, frozen=True):
    name: str
    value: str = ""


class Plugin(Secret, frozen=True, rename="camel"):
    """A kubeconfig's `exec` section."""

    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class TokenIssuer(Secret, frozen=True):
    """The provider that makes a cluster's token in-process, in the place of an upload's plug-in."""

    provider: str
    # What the kubeconfig suggests for the link through which it signs in.
    resource_id: str = ""
    role: str = ""


class Identity(Secret, frozen=True):
    """Files are named, not copied, so that what is rotated in them is picked up."""

    token: str = ""
    token_file: str = ""
    certificate: bytes = b""
    certificate_file: str = ""
    key: bytes = b""
    key_file: str = ""
    username: str = ""
    password: str = ""
    plugin: Plugin | None = None
    impersonation: tuple[tuple[str, str], ...] = ()
    issuer: TokenIssuer | None = None
    # With an issuer, while the connection is in use: a function that gives a token. It is never stored.
    token_source: Any = None


class Connection(Secret, frozen=True):
    server: str
    identity: Identity = Identity()
    # PEM. With none, the system's authorities are trusted.
    authority: bytes = b""
    insecure: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    # What the kubeconfig's cluster entry has to say to the plug-in.
    plugin_config: Any = None
    # The kubeconfig that it came from, if that is on this machine.
    files: tuple[str, ...] = ()
    context: str = ""

    @property
    def fingerprint(self) -> str:
        """Of the certificate authority, however its lines end."""
        return hashlib.sha256(b"".join(self.authority.split())).hexdigest() if self.authority else ""

    @property
    def origin(self) -> str:
        """Equal for two connections to the same cluster."""
        return f"{self.server} {self.fingerprint}"

    @property
    def is_loopback(self) -> bool:
        host = urlsplit(self.server).hostname or ""
        with suppress(ValueError):
            return ip_address(host).is_loopback and not self.proxy_url
        return host == "localhost" and not self.proxy_url


def runs_in_cluster() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))


def in_cluster() -> Connection:
    """The service account of the pod that this process runs in."""
    if not runs_in_cluster():
        raise ClusterError(
            "credentials", "This process is not in a Kubernetes pod: KUBERNETES_SERVICE_HOST is not set."
        )
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return Connection(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        identity=Identity(token_file=str(SERVICE_ACCOUNT_FOLDER / "token")),
        authority=read_credential_file(str(SERVICE_ACCOUNT_FOLDER / "ca.crt")),
    )


def read_credential_file(path: str) -> bytes:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise ClusterError("credentials", f"The file {path} cannot be read: {error.strerror}.") from None
    if not content.strip():
        raise ClusterError("credentials", f"The file {path} is empty.")
    return content
