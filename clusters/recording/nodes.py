"""Brings the node rows up to an Observation, with a snapshot and events for each change."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import QuerySet

from clusters.analysis.nodes import instance_type_of, is_ready, zone_of
from clusters.analysis.timeline import Happening, node_changes
from clusters.analysis.vocabulary import EventKind
from clusters.kube import observation as observed
from clusters.kube.differences import unequal_objects
from clusters.models import Cluster, Node, NodeSnapshot, TimelineEvent
from clusters.recording.bulk import batches, rewrite_rows, write_models
from clusters.recording.kept import Kept
from clusters.recording.packed_facts import pack_facts

Facts = dict[str, Any]


def record_nodes(
    cluster: Cluster,
    nodes: Sequence[observed.Node],
    pools: Mapping[str, str],
    at: datetime,
    first: bool,
    before: Kept | None = None,
) -> dict[str, int]:
    """Gives each node's row ID, by name. The nodes of a `first` observation did not just join.

    Given `before`, only the rows of the nodes that have changed since are read.
    """
    rows = cluster.nodes.current()
    if before is None or not _has_every_row(before):
        return _record(cluster, nodes, [rows], pools, at, first)
    if (nodes, pools) == (before.judgement.observation.nodes, before.judgement.assessment.pools):
        return before.rows.node_ids
    old, new = unequal_objects(before.judgement.observation.nodes, nodes)
    regrouped = {name for name, _ in pools.items() ^ before.judgement.assessment.pools.items()}
    if not regrouped <= {node.name for node in (*old, *new)}:
        return _record(cluster, nodes, [rows], pools, at, first)
    ids = dict(before.rows.node_ids)
    outdated = [rows.filter(pk__in=batch) for batch in batches([ids.pop(node.name) for node in old])]
    return ids | _record(cluster, new, outdated, pools, at, first)


def _has_every_row(before: Kept) -> bool:
    observation = before.judgement.observation
    return "nodes" not in observation.missing and len(observation.nodes) == len(before.rows.node_ids)


def _record(
    cluster: Cluster,
    nodes: Sequence[observed.Node],
    recorded_rows: Sequence[QuerySet[Node]],
    pools: Mapping[str, str],
    at: datetime,
    first: bool,
) -> dict[str, int]:
    """Of `recorded_rows`, those that are not among `nodes` have left the cluster."""
    known = {
        uid: (pk, (digest, conditions))
        for part in recorded_rows
        for uid, pk, digest, conditions in part.values_list("uid", "pk", "digest", "conditions")
    }
    ids, changed = {}, []
    for node in nodes:
        facts = _facts(node, pools.get(node.name, ""))
        pk, recorded = known.pop(node.uid, (None, None))
        if pk is not None:
            ids[node.name] = pk
        if recorded != (facts["digest"], facts["conditions"]):
            changed.append((node, facts))

    for gone in batches([pk for pk, _ in known.values()]):
        _retire(cluster, gone, at)
        TimelineEvent.objects.bulk_create(
            TimelineEvent(
                cluster=cluster, node_id=pk, at=at, kind=EventKind.NODE_LEFT, message="Left the cluster."
            )
            for pk in gone
        )
    for batch in batches(changed):
        before = Node.objects.in_bulk([ids[node.name] for node, _ in batch if node.name in ids])
        written = list(zip(_write(cluster, batch, at), batch, strict=True))
        ids |= {node.name: pk for pk, (node, _) in written}
        TimelineEvent.objects.bulk_create(
            TimelineEvent(cluster=cluster, node_id=pk, at=at, kind=kind, message=message)
            for pk, (node, facts) in written
            if not first
            for kind, message in _happenings(before.get(pk), node, facts["pool"])
        )
    return ids


def _retire(cluster: Cluster, ids: Sequence[int], at: datetime) -> None:
    rows = list(Node.objects.filter(pk__in=ids))
    for row in rows:
        row.removed_at = at
    pack_facts(cluster, rows)
    rewrite_rows(Node, rows)


def _facts(node: observed.Node, pool: str) -> Facts:
    facts = {
        "pool": pool,
        "zone": zone_of(node),
        "instance_type": instance_type_of(node),
        "ready": is_ready(node),
        "cordoned": node.cordoned,
        "labels": node.labels,
        "taints": [msgspec.to_builtins(taint) for taint in node.taints],
        **msgspec.structs.asdict(node.info),
    }
    digest = hashlib.blake2b(msgspec.json.encode(facts, order="sorted"), digest_size=8).hexdigest()
    conditions = [msgspec.to_builtins(condition) for condition in node.conditions]
    return facts | {"digest": digest, "conditions": conditions}


def _write(cluster: Cluster, batch: Sequence[tuple[observed.Node, Facts]], at: datetime) -> list[int]:
    """Gives the row IDs, in the batch's order."""
    rows = [
        Node(
            cluster_id=cluster.pk,
            uid=node.uid,
            name=node.name,
            created_at=node.created_at,
            first_seen_at=at,
            **facts,
        )
        for node, facts in batch
    ]
    # This also clears `removed_at`: a restored etcd can bring back a node that had left.
    write_models(Node, rows, key=("cluster_id", "uid"), keep=("created_at", "first_seen_at"))
    ids = dict(cluster.nodes.filter(uid__in=[row.uid for row in rows]).values_list("uid", "pk"))
    snapshots = [NodeSnapshot(node_id=ids[node.uid], at=at, **facts) for node, facts in batch]
    pack_facts(cluster, snapshots)
    write_models(NodeSnapshot, snapshots)
    return [ids[row.uid] for row in rows]


def _happenings(before: Node | None, node: observed.Node, pool: str) -> Iterator[Happening]:
    if before is not None:
        yield from node_changes(before.as_observed(), node)
    else:
        yield Happening(EventKind.NODE_JOINED, f"Joined pool {pool}." if pool else "Joined the cluster.")
