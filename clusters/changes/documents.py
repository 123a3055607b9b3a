"""Pools, previews and changes as JSON, for the command line and the API."""

import msgspec

from clusters.analysis.forecast.documents import cost_document, effect_document
from clusters.changes.drafts import Draft
from clusters.changes.inventory import Pool, PoolSummary
from clusters.documents import Document, fields
from clusters.models import Change
from clusters.pools.consequences import Preview
from clusters.pools.edits import Edit
from clusters.pools.rules import describe_problem
from clusters.pools.spec import field_lines

_CHANGE_FIELDS = (
    *("id", "kind", "subject", "title", "reason", "status", "result", "confirmation", "needs_approval"),
    *("proposed_by", "proposed_at", "approved_by", "approved_at", "applied_by", "queued_at", "finished_at"),
    *("changed_nodes", "failed_nodes", "exports", "by_hand", "stopped_by"),
)


def summary_document(pool: PoolSummary) -> Document:
    return {
        "cluster": pool.cluster.name,
        "name": pool.name,
        "provider": pool.provider.key,
        "node_count": pool.nodes,
        "ready_count": pool.ready,
        "provisioning_state": pool.row.spec.status.provisioning_state if pool.row else None,
    }


def pool_document(pool: Pool) -> Document:
    spec = pool.spec
    return {
        "cluster": pool.cluster.name,
        "name": pool.name,
        "provider": pool.provider.key,
        "spec": _whole(spec)
        | {
            "node_taints": list(map(str, spec.node_taints)),
            "cloud_provider_profile": _whole(spec.cloud_provider_profile),
            "status": _whole(spec.status),
            "requirements": field_lines(spec, "requirements"),
        },
        "editable": [
            name
            for name in pool.provider.settable(creating=False)
            if name not in pool.provider.fixed_fields(spec)
        ],
        "nodes": [node.name for node in pool.members],
        "drift": [{"message": drift.text, "nodes": list(drift.nodes)} for drift in pool.drift()],
    }


def preview_document(draft: Draft) -> Document:
    document = _preview(draft.edit, draft.preview)
    problems = list(map(describe_problem, draft.problems))
    refusals = [f"Everynode would not apply this. {problem}" for problem in problems]
    return document | {"warnings": [*refusals, *document["warnings"]], "problems": problems}


def change_document(change: Change) -> Document:
    change.gather_nodes()
    outcome = change.outcome
    return fields(change, *_CHANGE_FIELDS) | {
        "cluster": change.cluster_name,
        "reverts": change.reverts_id,
        "preview": _preview(change.edit, change.preview),
        "outcome": [_whole(move) for move in outcome.moves] if outcome else [],
    }


def _preview(edit: Edit, preview: Preview) -> Document:
    return {
        "warnings": preview.warnings,
        "daemonsets": list(map(effect_document, preview.effects)),
        "costs": list(map(cost_document, preview.costs)),
        "new_nodes_inherit": preview.new_nodes_inherit,
        "arrival": preview.arrival,
        "notes": list(preview.notes),
        "differences": [_whole(difference) for difference in edit.differences()],
        "needs_confirmation": bool(preview.risks),
    }


def _whole(value: msgspec.Struct) -> Document:
    """With the fields that are at their defaults too, and lists for tuples."""
    pairs = msgspec.structs.asdict(value).items()
    return {name: list(each) if isinstance(each, tuple) else each for name, each in pairs}
