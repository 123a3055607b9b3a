"""Reads kubeconfigs as kubectl does. An uploaded one may hold inline credentials only."""

import base64
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec
from msgspec import field
from msgspec.structs import replace

from clusters.errors import ClusterError, InputError
from clusters.kube.connection import Connection, Identity, Plugin, Secret, TokenIssuer, read_credential_file
from clusters.kube.credentials import tls_context
from clusters.kube.files import MEGABYTE, UnreadableError, Upload, read_documents

FILE_LIMIT = 10 * MEGABYTE
EXPORT_COMMAND = "kubectl config view --raw --flatten --minify"

_REDACTIONS = ("REDACTED", "DATA+OMITTED")
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"
_URL_CHARACTERS = re.compile(r"[!-~]{1,2000}")
_SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}


class _Entry(Secret, frozen=True, rename="kebab"):
    pass


class _Extension(_Entry, frozen=True):
    name: str = ""
    extension: Any = None


class _Cluster(_Entry, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[_Extension, ...] = ()


class _AuthProvider(_Entry, frozen=True):
    name: str = ""
    config: dict[str, str] = {}


class _User(_Entry, frozen=True):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    exec: Plugin | None = None
    auth_provider: _AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _Context(_Entry, frozen=True):
    cluster: str = ""
    user: str = ""


# Given a plug-in, and the names of its cluster and context.
IssuerFinder = Callable[[Plugin, Sequence[str]], TokenIssuer | None]


class Kubeconfig:
    """One or more files, merged: the first to use a name wins."""

    def __init__(self, label: str, files: Sequence[str] = ()) -> None:
        self._label = label
        self._files = tuple(files)
        # By section and name: the entry, and the folder that its paths start from. An upload has no folder.
        self._entries: dict[str, dict[str, tuple[Any, Path | None]]] = {name: {} for name in _SECTIONS}
        self._current_context = ""

    @property
    def contexts(self) -> list[str]:
        return list(self._entries["contexts"])

    def chosen_context(self, given: str | None = None) -> str:
        """The one given, else the current one, else the only one."""
        if chosen := given or self._current_context:
            return chosen
        if len(self.contexts) > 1:
            known = ", ".join(self.contexts[:20])
            raise InputError(f"{self._label} has no current context. Choose one with --context: {known}.")
        return self.contexts[0]

    def add(self, upload: Upload, folder: Path | None) -> None:
        try:
            for document in read_documents(upload, FILE_LIMIT):
                self._add_document(document, folder)
        except UnreadableError as error:
            raise _refusal(f"{upload.name} {error}") from None

    def require_contexts(self) -> "Kubeconfig":
        if not self.contexts:
            raise _refusal(f"{self._label} has no contexts: it is cut off, or is not a kubeconfig")
        return self

    def connection(self, context: str, issuer_for: IssuerFinder | None = None) -> Connection:
        """An upload's plug-in is never run. It is refused, unless `issuer_for` finds a stand-in."""
        if context not in self._entries["contexts"]:
            known = ", ".join(self.contexts[:20])
            raise InputError(f"{self._label} has no context “{context}”. It has: {known}.")
        try:
            return self._connection(context, issuer_for)
        except UnreadableError as error:
            raise _refusal(f"In {self._label}, the context “{context}” {error}") from None
        except ClusterError as error:
            raise _refusal(f"In {self._label}, the context “{context}” cannot be used. {error}") from None

    def _add_document(self, document: Any, folder: Path | None) -> None:
        if not isinstance(document, dict):
            raise UnreadableError("is plain text or a table, not a kubeconfig")
        self._current_context = self._current_context or str(document.get("current-context") or "")
        for section, key in _SECTIONS.items():
            entries = document.get(section, [])
            if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
                raise UnreadableError(f"is cut off, or its {section} are not a list of named entries")
            for entry in entries:
                self._entries[section].setdefault(str(entry.get("name", "")), (entry.get(key), folder))

    def _entry(self, section: str, name: str, shape: type[_Entry]) -> tuple[Any, Path | None]:
        what = f"the {_SECTIONS[section]} “{name}”"
        entry, folder = self._entries[section].get(name, (None, None))
        if entry is None:
            raise UnreadableError(f"needs {what}, which is missing or cut off")
        try:
            # Through JSON text, which finds the NULs and broken characters that nothing later could hold.
            text = msgspec.json.encode(entry)
            if rb"\u0000" in text:
                raise UnicodeError
            return msgspec.json.decode(text, type=shape, strict=False), folder
        except msgspec.ValidationError as error:
            raise UnreadableError(f"needs {what}, which is cut off or malformed: {error}") from None
        except (UnicodeError, RecursionError):
            raise UnreadableError(f"needs {what}, which is not valid text") from None

    def _identity_of(self, name: str, context: _Context, issuer_for: IssuerFinder | None) -> Identity:
        user, folder = self._entry("users", context.user, _User)
        if (
            folder is None
            and user.exec
            and issuer_for
            and (issuer := issuer_for(user.exec, (context.cluster, name)))
        ):
            return Identity(issuer=issuer, impersonation=_impersonation(user))
        return _identity(user, folder)

    def _connection(self, name: str, issuer_for: IssuerFinder | None) -> Connection:
        context, _ = self._entry("contexts", name, _Context)
        cluster, folder = self._entry("clusters", context.cluster, _Cluster)
        identity = self._identity_of(name, context, issuer_for) if context.user else Identity()
        authority = _decoded(cluster.certificate_authority_data, "certificate-authority-data")
        if cluster.certificate_authority and not authority:
            authority = read_credential_file(_path(cluster.certificate_authority, folder))
        # Finds a damaged certificate now, not at the first poll.
        pair = (identity.certificate, identity.key)
        split = identity.certificate_file or identity.key_file
        if authority or any(pair):
            tls_context(authority, cluster.insecure_skip_tls_verify, *((b"", b"") if split else pair))
        extensions = {each.name: each.extension for each in cluster.extensions}
        return Connection(
            server=_server(cluster.server),
            identity=identity,
            authority=authority,
            insecure=cluster.insecure_skip_tls_verify,
            tls_server_name=cluster.tls_server_name,
            proxy_url=cluster.proxy_url and _url(cluster.proxy_url, "proxy-url", "socks5", "socks5h"),
            disable_compression=cluster.disable_compression,
            plugin_config=extensions.get(_PLUGIN_EXTENSION),
            files=self._files,
            context=name,
        )


def read_uploaded(upload: Upload) -> Kubeconfig:
    kubeconfig = Kubeconfig(upload.name)
    kubeconfig.add(upload, folder=None)
    return kubeconfig.require_contexts()


def read_files(paths: Sequence[str]) -> Kubeconfig:
    # A pipe cannot be read again, and /dev/stdin would be another file in another process.
    lasting = [os.path.abspath(path) for path in paths if os.path.isfile(path) and path[:5] != "/dev/"]
    kubeconfig = Kubeconfig(", ".join(paths), lasting)
    for path in paths:
        try:
            with open(path, "rb") as file:
                kubeconfig.add(Upload(path, file, os.path.getsize(path)), Path(path).absolute().parent)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    return kubeconfig.require_contexts()


def find_files(given: str | None) -> list[str]:
    """The given file, else those of KUBECONFIG, else ~/.kube/config."""
    if given and (os.path.exists(given) or os.pathsep not in given):
        return [given]
    listed = given or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
    if found := _with_content(listed.split(os.pathsep)):
        return found
    raise _refusal(f"{listed} is missing or empty")


def refreshed(stored: Connection) -> Connection:
    """With the credentials now in its kubeconfig, if that is still here and still names the same cluster."""
    with suppress(InputError, OSError):
        if files := tuple(_with_content(stored.files)):
            stamps = tuple((stat.st_ino, stat.st_ctime_ns, stat.st_size) for stat in map(os.stat, files))
            current = _read_cached(files, stamps).connection(stored.context)
            if current.origin == stored.origin:
                return current
    return stored


@lru_cache(maxsize=256)
def _read_cached(files: tuple[str, ...], stamps: object) -> Kubeconfig:
    return read_files(files)


def _with_content(paths: Iterable[str]) -> list[str]:
    """kubectl passes over the members of a list that are missing or empty."""
    return [path for path in paths if os.path.isfile(path) and os.path.getsize(path)]


def _refusal(cause: str) -> InputError:
    return InputError(f"{cause.rstrip('.')}. Export a whole kubeconfig with: {EXPORT_COMMAND}")


def _identity(user: _User, folder: Path | None) -> Identity:
    if user.token in _REDACTIONS or user.password in _REDACTIONS:
        raise UnreadableError("has had its credentials hidden, as kubectl does without --raw")
    plugin = user.exec
    if folder is None and (plugin or user.auth_provider or user.token_file):
        how = "a token file" if user.token_file else "a command or an auth-provider"
        raise InputError(
            f"This context logs in with {how}, and an uploaded kubeconfig may not run commands or read "
            "files on the server. Upload one with a service account's token (deploy/rbac-read.yaml makes "
            "one), or run “everynode import_kubeconfig” on the server."
        )
    if plugin and os.sep in plugin.command:
        plugin = replace(plugin, command=_path(plugin.command, folder))
    return Identity(
        token=user.token or _provider_token(user.auth_provider),
        token_file=_path(user.token_file, folder),
        certificate=_decoded(user.client_certificate_data, "client-certificate-data"),
        certificate_file="" if user.client_certificate_data else _path(user.client_certificate, folder),
        key=_decoded(user.client_key_data, "client-key-data"),
        key_file="" if user.client_key_data else _path(user.client_key, folder),
        username=user.username,
        password=user.password,
        plugin=plugin,
        impersonation=_impersonation(user),
    )


def _provider_token(provider: _AuthProvider | None) -> str:
    if provider is None:
        return ""
    if provider.name == "oidc" and (token := provider.config.get("id-token")):
        return token
    raise InputError(
        f"The auth-provider “{provider.name}” gives no token that Everynode can use. Change the kubeconfig "
        "to an exec plug-in: kubelogin for Azure or OpenID Connect, gke-gcloud-auth-plugin for GKE."
    )


def _impersonation(user: _User) -> tuple[tuple[str, str], ...]:
    headers = [("User", user.as_user), ("Uid", user.as_uid), *(("Group", name) for name in user.as_groups)]
    for key, values in user.as_user_extra.items():
        headers += [(f"Extra-{quote(key, safe='')}", value) for value in values]
    return tuple((f"Impersonate-{name}", value) for name, value in headers if value)


def _path(path: str, folder: Path | None) -> str:
    if not path:
        return ""
    if folder is None:
        raise UnreadableError(
            "names a certificate or key file, and an upload may not read the server's files"
        )
    return str(folder / path)


def _decoded(data: str, name: str) -> bytes:
    if data in _REDACTIONS:
        raise UnreadableError(f"has had its {name} hidden, as kubectl does without --raw")
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise UnreadableError(f"has {name} that is cut off, or is not base64") from None


def _server(address: str) -> str:
    url = _url(address if "://" in address else f"https://{address}", "server")
    if "@" in urlsplit(url).netloc or "?" in url or "#" in url:
        raise UnreadableError("has a server address with a login, a query or a fragment in it")
    return url.rstrip("/")


def _url(url: str, name: str, *other_schemes: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        has_address = parts.hostname and parts.port != 0 and _URL_CHARACTERS.fullmatch(url)
        if has_address and parts.scheme in ("https", "http", *other_schemes):
            return parts.geturl()
    raise UnreadableError(f"has no {name} address that can be used, such as https://host:6443")
