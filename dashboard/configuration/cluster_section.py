"""The file's `clusters`."""

import io
from collections.abc import Iterable
from urllib.parse import urlsplit

import msgspec

from clusters.connecting import check_name, connect
from clusters.errors import InputError
from clusters.kube.connection import Connection, in_cluster
from clusters.kube.files import Upload
from clusters.kube.kubeconfig import Kubeconfig, read_files, read_uploaded
from clusters.models import Cluster
from clusters.secrets import holds
from dashboard.configuration.entries import ClusterEntry, Reference
from dashboard.configuration.references import Secrets
from dashboard.configuration.section import EntryError, Section, blaming, save

_SETTINGS = ("labels", "pool_label", "read_logs", "allow_changes", "require_approval")
_NO_CREDENTIALS = {"server": "", "ca_fingerprint": "", "sealed_connection": ""}


class Clusters(Section[Cluster, ClusterEntry]):
    key, noun, model = "clusters", "cluster", Cluster

    def __init__(self, secrets: Secrets) -> None:
        super().__init__(secrets)
        # Many clusters can share one.
        self._kubeconfigs: dict[Reference, Kubeconfig] = {}

    def entry_of(self, row: Cluster) -> ClusterEntry:
        settings = {name: getattr(row, name) for name in _SETTINGS}
        settings["allow_changes"] = row.allow_changes and row.is_writable
        return ClusterEntry.model_validate(
            {"name": row.name, "kube_context": row.kube_context, **_source_of(row), **settings}
        )

    def completed(self, entry: ClusterEntry, stored: ClusterEntry) -> ClusterEntry:
        settings = {name: getattr(entry, name) for name in _SETTINGS}
        settings["kube_context"] = entry.kube_context or stored.kube_context
        return (entry if entry.sources else stored).model_copy(update=settings)

    def replaced_secret(self, row: Cluster, entry: ClusterEntry) -> str:
        if not entry.kubeconfig:
            return ""
        connection, _ = self._connection(entry.kubeconfig, entry.context)
        return "" if holds(row.sealed_connection, msgspec.json.encode(connection)) else "kubeconfig"

    def write(self, row: Cluster, entry: ClusterEntry) -> None:
        with blaming("name"):
            row.name = check_name(entry.name)
        values = self._connect(row, entry) | {name: getattr(entry, name) for name in _SETTINGS}
        save(row, **values, kube_context=entry.kube_context or row.kube_context)
        if row.allow_changes and not row.is_writable:
            raise EntryError("allow_changes", "A pushed cluster or a dump is read-only.")

    def judged_clusters(self, row: Cluster) -> Iterable[int]:
        return [row.pk]

    def _connect(self, row: Cluster, entry: ClusterEntry) -> dict[str, object]:
        """Stores any new credentials, and returns the fields that are still to be written."""
        is_new = row._state.adding
        if entry.kubeconfig:
            if self.replaced_secret(row, entry):
                _store(row, *self._connection(entry.kubeconfig, entry.context))
            return {
                "secret_reference": entry.model_dump(include={"kubeconfig", "context"}, exclude_defaults=True)
            }
        if not entry.sources:
            if is_new:
                raise EntryError(
                    "name", f"No cluster is named “{row.name}”. To add it, give “push: true” or “kubeconfig”."
                )
            return {}
        values: dict[str, object] = {"secret_reference": {}}
        if entry.in_cluster and row.source != Cluster.Source.IN_CLUSTER:
            with blaming("in_cluster"):
                _store(row, in_cluster(), Cluster.Source.IN_CLUSTER)
        elif entry.push and not row.is_pushed:
            values |= {"source": Cluster.Source.PUSH, "is_recording": False, **_NO_CREDENTIALS}
        elif entry.dump and row.source != Cluster.Source.DUMP:
            if not is_new:
                raise EntryError("dump", f"“{row.name}” is a live cluster, and cannot become a dump.")
            values["source"] = Cluster.Source.DUMP
        elif entry.server and (entry.server != row.server or row.source == Cluster.Source.IN_CLUSTER):
            _check_server(row, entry.server)
            values |= {"source": Cluster.Source.UPLOAD, "is_recording": False, "server": entry.server}
        return values

    def _connection(self, reference: Reference, context: str) -> tuple[Connection, str]:
        """Only a file on the server is trusted to name other files and to run a plug-in."""
        with blaming("kubeconfig"):
            text, path = self.secret(reference)
            if reference not in self._kubeconfigs:
                upload = Upload(str(reference), io.BytesIO(text.encode()), len(text.encode()))
                self._kubeconfigs[reference] = read_files([str(path)]) if path else read_uploaded(upload)
            kubeconfig = self._kubeconfigs[reference]
            # The current context changes with each `kubectl config use-context`.
            if not context and len(kubeconfig.contexts) > 1:
                raise InputError(f"Choose one with “context”: {', '.join(kubeconfig.contexts[:20])}.")
        with blaming("context" if context else "kubeconfig"):
            connection = kubeconfig.connection(context or kubeconfig.contexts[0])
        return connection, Cluster.Source.KUBECONFIG if path else Cluster.Source.UPLOAD


def _source_of(row: Cluster) -> dict[str, object]:
    if row.is_pushed:
        return {"push": True}
    if row.source == Cluster.Source.IN_CLUSTER:
        return {"in_cluster": True}
    if row.is_polled:
        return row.secret_reference or {"server": row.server}
    return {"dump": True}


def _store(row: Cluster, connection: Connection, source: str) -> None:
    row.pk = connect(row.name, connection, source, replace=True).cluster.pk
    row.refresh_from_db()
    row._state.adding = False


def _check_server(row: Cluster, server: str) -> None:
    """Stored credentials are never sent to another address."""
    if row.sealed_connection:
        raise EntryError(
            "server", f"“{row.name}” has credentials for {row.server}. To change them, give “kubeconfig”."
        )
    try:
        parts = urlsplit(server)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise EntryError("server", "“server” is the API server's address, such as https://10.0.0.1:6443.")
