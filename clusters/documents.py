"""A stored verdict as JSON, the same for the command line and the API."""

from typing import Any

from clusters.models import DaemonSet


def explain_daemonset(daemonset: DaemonSet) -> dict[str, Any]:
    states = daemonset.node_states.order_by("node__name")
    return {
        "namespace": daemonset.namespace,
        "name": daemonset.name,
        "health": daemonset.health.value,
        "last_known_health": daemonset.last_known_health or None,
        "summary": daemonset.current_summary,
        "coverage": {"covered": daemonset.covered, "eligible": daemonset.eligible, "down": daemonset.down},
        "notes": daemonset.notes,
        "blocking_nodes": daemonset.blocking_nodes,
        "suspects": daemonset.suspects,
        "nodes": [
            {"name": name, "desired": desired, "state": state, "reason": reason, "detail": detail}
            for name, desired, state, reason, detail in states.values_list(
                "node__name", "desired", "state", "reason", "detail"
            )
        ],
    }
