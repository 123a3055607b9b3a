"""The parts of a preview as JSON, the same for an editor and for a pull request."""

from typing import Any

from clusters.analysis.costs import CostChange
from clusters.analysis.preview import Effect


def effect_document(effect: Effect) -> dict[str, Any]:
    return {
        "namespace": effect.namespace,
        "name": effect.name,
        "stops": list(effect.stops),
        "stranded": list(effect.stranded),
        "starts": list(effect.starts),
        "no_room": list(effect.no_room),
        "new_nodes": {"before": effect.new_before, "after": effect.new_after},
        "new_nodes_by_pool": [
            {"pool": each.pool, "before": each.before, "after": each.after} for each in effect.new_nodes
        ],
        "rescued": list(effect.rescued),
        "rolled_off": list(effect.rolled_off),
        "preempts": list(effect.preempts),
        "refused": list(effect.refused),
        "scaled_away": effect.scaled_away,
        "scaled_onto": effect.scaled_onto,
        "why": effect.why,
        "why_no_room": effect.why_no_room,
        "pushes_out": effect.pushes_out,
        "refusal": effect.refusal,
    }


def cost_document(change: CostChange) -> dict[str, Any]:
    return {
        "pool": change.pool,
        "instance_type": change.instance_type,
        "before": change.before.percents if change.before else None,
        "after": change.after.percents if change.after else None,
    }
