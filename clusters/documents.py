"""The JSON of each kind of row, the same for the command line and the API."""

from datetime import UTC, datetime
from typing import Any

from clusters.models import Cluster, DaemonSet, Finding, Node
from clusters.models.current import DaemonSetFacts
from clusters.recording.excluded import states_of

Document = dict[str, Any]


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


def explain_daemonset(row: DaemonSet) -> Document:
    states = sorted(states_of(row), key=lambda state: state.node.name)
    told = ("desired", "state", "reason", "detail", "restarts")
    nodes = [fields(state, *told) | {"name": state.node.name} for state in states]
    explanation = fields(row, "blocking_nodes", "suspects", "hints", "causes")
    return daemonset(row) | explanation | {"nodes": nodes}


def node(row: Node) -> Document:
    return {"name": row.name, "pool": row.pool or None, "ready": row.ready, "nodeInfo": row.node_info}


def finding(row: Finding, silenced: bool) -> Document:
    copied = fields(row, "code", "severity", "subject", "message", "fix", "nodes")
    return copied | {"opened_at": timestamp(row.opened_at), "silenced": silenced}
