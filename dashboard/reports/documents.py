"""The JSON of each kind of row, which `report` prints and the API extends."""

from datetime import UTC, datetime

from clusters.models import Cluster, DaemonSet, Finding, Node
from clusters.models.current import DaemonSetFacts

Document = dict[str, object]


def fields(row: object, *names: str) -> Document:
    return {name: getattr(row, name) for name in names}


def timestamp(at: datetime | None) -> str | None:
    return at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if at else None


def cluster(row: Cluster) -> Document:
    return {"name": row.name, "observed_at": timestamp(row.observed_at), "error": row.unknown_reason or None}


def coverage(row: DaemonSetFacts) -> Document:
    return {"covered": row.covered, "eligible": row.eligible, "down": row.down}


def daemonset(row: DaemonSet) -> Document:
    return {
        "namespace": row.namespace,
        "name": row.name,
        "health": row.health,
        "summary": row.current_summary,
        "last_known_health": row.last_known_health or "unknown",
        "coverage": coverage(row),
        "status": row.status,
        "notes": row.notes,
    }


def node(row: Node) -> Document:
    return {"name": row.name, "pool": row.pool or None, "ready": row.ready, "nodeInfo": row.node_info}


def finding(row: Finding, silenced: bool) -> Document:
    copied = fields(row, "code", "severity", "subject", "message", "fix", "nodes")
    return copied | {"opened_at": timestamp(row.opened_at), "silenced": silenced}
