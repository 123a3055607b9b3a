"""Adds clusters, from kubeconfigs and from dumps, and opens connections to them."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec
from django.db import transaction
from django.utils import timezone

from clusters.analysis.vocabulary import Health
from clusters.analysis.wording import agree, count
from clusters.errors import ClusterError, InputError
from clusters.kube.api import KubeApi
from clusters.kube.bounds import as_name
from clusters.kube.connection import Connection, TokenIssuer, in_cluster
from clusters.kube.dump import FILE_LIMIT, Note, read_dump
from clusters.kube.files import Upload
from clusters.kube.kubeconfig import refreshed
from clusters.models import Cluster, PoolLink
from clusters.pools.tokens import provider_of, signed_in
from clusters.recording.recorder import record
from clusters.recording.replacing import is_another_cluster, record_afresh
from clusters.secrets import LostKeyError, seal, unseal

NAME_LIMIT = 253
# For everything done with one open connection, such as a whole poll.
CONNECTION_SECONDS = 600
_CLOCK_SLACK = timedelta(minutes=5)


class Connected(NamedTuple):
    cluster: Cluster
    # "Added", "Updated" or "Replaced".
    outcome: str


def open_api(cluster: Cluster, seconds: float = CONNECTION_SECONDS) -> KubeApi:
    """Use it in a `with` block."""
    if cluster.is_pushed:
        raise ClusterError("pushed", f"{cluster.name} is pushed, so this server has no way to reach it.")
    if not cluster.is_polled:
        raise ClusterError("dump", f"{cluster.name} is an imported dump, which has no API server to reach.")
    if cluster.source == Cluster.Source.IN_CLUSTER:
        return KubeApi(in_cluster(), seconds)
    stored = _stored_connection(cluster)
    if issuer := stored.identity.issuer:
        if (link := _link_of(cluster, issuer)) is None:
            cloud = provider_of(issuer).title
            raise ClusterError(
                "credentials", f"It signs in through its link to {cloud}, which is gone. Link it again."
            )
        return KubeApi(signed_in(stored, link.resource_id, link.sign_in()), seconds)
    return KubeApi(refreshed(stored), seconds)


def signs_in_through(link: PoolLink) -> bool:
    """Whether the link's credentials give its cluster's token too."""
    with suppress(LostKeyError):
        if link.cluster.source == Cluster.Source.UPLOAD and link.cluster.sealed_connection:
            issuer = _stored_connection(link.cluster).identity.issuer
            return issuer is not None and issuer.provider == link.provider.key
    return False


def _stored_connection(cluster: Cluster) -> Connection:
    if not cluster.sealed_connection:
        raise ClusterError("credentials", "This cluster has no credentials yet. Give them in its settings.")
    return msgspec.json.decode(unseal(cluster.sealed_connection), type=Connection)


def _link_of(cluster: Cluster, issuer: TokenIssuer) -> PoolLink | None:
    return next((link for link in cluster.pool_links.all() if link.provider.key == issuer.provider), None)


@transaction.atomic
def connect(name: str, connection: Connection, source: str, replace: bool = False) -> Connected:
    cluster = Cluster.objects.select_for_update().filter(name=check_name(name)).first()
    if cluster is None:
        cluster, outcome = Cluster(name=name), "Added"
    elif not (difference := differs(cluster, connection)):
        outcome = "Updated"
    elif replace:
        outcome = "Replaced"
        # Permission to make changes is reset when the server changes.
        cluster.allow_changes = cluster.is_recording = False
        # They would work again if it ever went back to being pushed.
        for token in cluster.push_tokens.all():
            token.revoke()
        cluster.error_kind = "replaced"
        cluster.error = "This name now stands for another cluster, which has not been polled yet."
    else:
        raise InputError(f"{difference} Give this one another name, or replace that one (--replace).")
    cluster.source, cluster.server, cluster.ca_fingerprint = source, connection.server, connection.fingerprint
    if outcome != "Updated" or not cluster.kube_context:
        cluster.kube_context = as_name(connection.context)
    cluster.sealed_connection = seal(msgspec.json.encode(connection))
    cluster.next_poll_at, cluster.queued_at, cluster.failures = timezone.now(), None, 0
    cluster.save()
    return Connected(cluster, outcome)


def differs(cluster: Cluster, connection: Connection) -> str:
    """A sentence if the connection leads to some other cluster than this one, else ""."""
    if cluster.is_pushed:
        return f"“{cluster.name}” is already the name of a pushed cluster."
    if not cluster.is_polled:
        return f"“{cluster.name}” is already the name of an imported dump."
    if cluster.server != connection.server:
        return f"“{cluster.name}” is already the name of the cluster at {cluster.server}."
    if cluster.sealed_connection and cluster.ca_fingerprint != connection.fingerprint:
        return f"“{cluster.name}” is already the name of a cluster with another certificate authority."
    return ""


def import_dump(
    name: str,
    paths: Iterable[Path | str | Upload],
    as_of: datetime | None = None,
    note: Note = lambda text: None,
    *,
    replace: bool = False,
    unpacked_limit: int = FILE_LIMIT,
    all_namespaces: bool = False,
) -> Cluster:
    """Records the files as one observation. If they are refused, nothing changes."""
    check_name(name)
    observation = read_dump(paths, as_of, note, unpacked_limit)
    if all_namespaces:
        observation = msgspec.structs.replace(observation, only_namespaces=())
    cluster, created = Cluster.objects.get_or_create(name=name, defaults={"source": Cluster.Source.DUMP})
    if cluster.goes_stale:
        kind = "pushed" if cluster.is_pushed else "polled"
        raise InputError(f"“{name}” is a cluster that is {kind}. Give the dump another name.")
    is_other = not created and is_another_cluster(cluster, observation)
    if is_other and not replace:
        raise InputError(
            f"This dump shares no node, DaemonSet or namespace with “{name}”, so it seems to be of another "
            "cluster. Give it another name, or replace that one and its history (--replace)."
        )
    try:
        recorded = (record_afresh if is_other else record)(cluster, observation)
    except BaseException:
        # Not one transaction: the recorder must take its own lock before the database's.
        if created:
            cluster.delete()
        raise
    if not recorded:
        raise InputError(
            f"“{name}” already has newer data than this dump, which is from {_utc(observation.observed_at)}. "
            "Give it another name, or a later time (--as-of)."
        )
    return cluster


def describe_import(cluster: Cluster) -> str:
    daemonsets = cluster.daemonsets.current().count()
    contents = f"{count(cluster.node_count, 'node')} and {count(daemonsets, 'DaemonSet')}"
    lack = f" The dump has no {', '.join(cluster.missing)}." if cluster.missing else ""
    if unknown := cluster.daemonsets.current().filter(judged_health=Health.UNKNOWN).count():
        lack += f" {count(unknown, 'DaemonSet')} {agree(unknown, 'is', 'are')} unknown."
    return f"Recorded {cluster.name} as of {_utc(cluster.observed_at)}: {contents}.{lack}"


def check_dump_time(as_of: datetime | None) -> datetime | None:
    if as_of and as_of > timezone.now() + _CLOCK_SLACK:
        raise InputError(
            f"A dump cannot be from the future, and it is now {_utc(timezone.now())}. "
            "Check the date and the time zone (--as-of)."
        )
    return as_of


def check_name(name: str) -> str:
    if not 0 < len(name) <= NAME_LIMIT or not name.isprintable() or name != name.strip():
        raise InputError(
            f"A cluster's name is 1 to {NAME_LIMIT} printable characters, with no space at either end."
        )
    return name


def _utc(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"
