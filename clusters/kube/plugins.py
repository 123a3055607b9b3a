"""Runs a kubeconfig's credential plug-in.

The `kubernetes` package has a runner, but it never times out, and after a failure it carries on anonymously.
"""

import base64
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import msgspec

from clusters.errors import ClusterError
from clusters.kube.connection import Connection, Plugin, Secret

EXPIRY_MARGIN_SECONDS = 60
_COMPLAINT_LIMIT = 300
_SECRET_NAME = re.compile(r"secret|password|token|key", re.IGNORECASE)
_TOKEN_SHAPE = re.compile(r"[A-Za-z0-9+_=-]{32,}")


class Issued(Secret, frozen=True, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None

    @property
    def is_fresh(self) -> bool:
        """With no expiry, it is used until the server refuses it."""
        expiry = self.expiration_timestamp
        return expiry is None or expiry.timestamp() - time.time() > EXPIRY_MARGIN_SECONDS


class _ExecCredential(Secret, frozen=True):
    status: Issued


# Cloud plug-ins take a second or so of CPU each time, so answers are kept for the life of the process.
_issued: dict[tuple[Plugin, str], Issued] = {}


def plugin_credential(connection: Connection, plugin: Plugin, seconds: float, renew: bool) -> Issued:
    known = _issued.get((plugin, connection.origin))
    if known and known.is_fresh and not renew:
        return known
    output = _run(plugin, _request(connection, plugin), seconds)
    try:
        issued = msgspec.json.decode(output, type=_ExecCredential).status
    except (msgspec.DecodeError, UnicodeError):
        raise _failure(plugin, "did not print an ExecCredential.") from None
    if not (issued.token.strip() or (issued.client_certificate_data and issued.client_key_data)):
        raise _failure(plugin, "printed neither a token nor a certificate with its key.")
    _issued[plugin, connection.origin] = issued
    return issued


def _request(connection: Connection, plugin: Plugin) -> str:
    spec: dict[str, object] = {"interactive": False}
    if plugin.provide_cluster_info:
        cluster = {
            "server": connection.server,
            "certificate-authority-data": base64.b64encode(connection.authority).decode(),
            "insecure-skip-tls-verify": connection.insecure,
            "tls-server-name": connection.tls_server_name,
            "proxy-url": connection.proxy_url,
            "config": connection.plugin_config,
        }
        spec["cluster"] = {key: value for key, value in cluster.items() if value}
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    return msgspec.json.encode(request).decode()


def _run(plugin: Plugin, request: str, seconds: float) -> bytes:
    if plugin.interactive_mode == "Always":
        raise _failure(plugin, "needs a person at a terminal. Use a login that works unattended.")
    variables = {variable.name: variable.value for variable in plugin.env}
    try:
        process = subprocess.Popen(
            [plugin.command, *plugin.args],
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": request},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except FileNotFoundError:
        hint = " ".join(plugin.install_hint.split())
        raise _failure(plugin, f"is not installed where Everynode runs. {hint}".strip()) from None
    except (OSError, ValueError) as error:
        raise _failure(plugin, f"cannot be started: {getattr(error, 'strerror', error)}.") from None
    with process:
        try:
            output, complaint = process.communicate(timeout=seconds)
        except BaseException as error:
            # The whole group: a wrapper script's children would otherwise live on.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if not isinstance(error, subprocess.TimeoutExpired):
                raise
            cause = f"gave no answer in {seconds:.0f} s. It may be waiting for someone to log in."
            raise _failure(plugin, cause) from None
    if process.returncode:
        said = _without_secrets(complaint.decode(errors="replace"), plugin) or "it gave no reason"
        raise _failure(plugin, f"failed with exit status {process.returncode}: {said}")
    return output


def _without_secrets(text: str, plugin: Plugin) -> str:
    """The end of what the plug-in said, which every viewer will see."""
    words = [part for argument in plugin.args for part in argument.split("=", 1)]
    flags = [(flag, value) for flag, value in pairwise(words) if flag.startswith("-")]
    for name, value in (*flags, *((variable.name, variable.value) for variable in plugin.env)):
        if value and _SECRET_NAME.search(name):
            text = text.replace(value, "[hidden]")
    return " ".join(_TOKEN_SHAPE.sub("[hidden]", text).replace("\0", " ").split())[-_COMPLAINT_LIMIT:]


def _failure(plugin: Plugin, cause: str) -> ClusterError:
    return ClusterError("plugin", f"The credential plug-in {Path(plugin.command).name} {cause}")
