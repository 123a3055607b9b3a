"""An edit as commands or a patch, for teams that do not write from a dashboard.

Each may be run long after it was made, so none drops what someone else has added since.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from clusters.analysis.kubectl import kubectl_words
from clusters.kube.observation import Node
from clusters.kube.wire import Json
from clusters.pools.edits import DAEMONSET, Edit, ObjectEdit, PoolEdit, Restart, Rollback, TolerationEdit
from clusters.pools.marks import LabelsAndTaints, MarkEdit, slot
from clusters.pools.providers.base import SpecEdit
from clusters.pools.scripts import Blocks, as_yaml, conditional_patch, patch_export, script, terraform_export
from clusters.pools.scripts import Export as Export


def export_edit(edit: Edit, nodes: Sequence[Node], raw_pool: Json, context: str = "") -> list[Export]:
    """`raw_pool` is the provider's own JSON for the pool, if it has any. `context` is for kubectl."""
    if isinstance(edit, TolerationEdit):
        found = _toleration_exports(edit, context)
    elif not isinstance(edit, PoolEdit):
        found = _rollout_exports(edit, context)
    elif edit.resource_id:
        found = edit.provider.exports(
            SpecEdit(edit.resource_id, edit.name, edit.before, edit.after, raw_pool, context)
        )
    else:
        found = [
            Export("kubectl", script(_node_commands(edit, context))),
            Export("yaml", _node_patches(edit, nodes)),
        ]
    return [export for export in found if export.text]


def _kubectl(edit: ObjectEdit, context: str, verb: str, *flags: str) -> Export:
    target = edit.target
    subject = f"{target.kind.lower()}/{target.name}"
    return Export(
        "kubectl", script([kubectl_words(context, verb, subject, namespace=target.namespace, flags=flags)])
    )


def _rollout_exports(edit: Restart | Rollback, context: str) -> list[Export]:
    if isinstance(edit, Rollback):
        # Its patch is a whole template, which may hold secrets and is never stored.
        return [_kubectl(edit, context, "rollout undo", f"--to-revision={edit.after.number}")]
    target = edit.target
    metadata = {"name": target.name, "namespace": target.namespace}
    patch = {"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata} | edit.patch()
    return [_kubectl(edit, context, "rollout restart"), Export("yaml", as_yaml(patch))]


def _toleration_exports(edit: TolerationEdit, context: str) -> list[Export]:
    was: Json = {"tolerations": list(msgspec.to_builtins(edit.before)) or None}
    if edit.target.kind == DAEMONSET:
        document: Json = {"spec": {"template": {"spec": was}}}
    else:
        document = {"scheduling": was} if edit.before or edit.has_selector else {}
    operations = list(conditional_patch(document, edit.patch()))
    exports = [
        _kubectl(edit, context, "patch", "--type=json", "--patch", json.dumps(operations)),
        patch_export(f"{edit.target.kind} {edit.subject}", operations),
    ]
    if edit.target.kind == DAEMONSET:
        blocks = Blocks(
            {k: v for k, v in msgspec.structs.asdict(each).items() if v not in ("", None)}
            for each in edit.after
        )
        place = "pod spec of the kubernetes_daemon_set_v1"
        exports.append(terraform_export(place, edit.subject, {"toleration": blocks}))
    return exports


def _node_commands(edit: PoolEdit, context: str) -> Iterator[list[str]]:
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for group in edit.changing_groups:
        marks = group.edit
        labels = [*LabelsAndTaints(marks.set_labels).lines(), *(f"{key}-" for key in marks.remove_labels)]
        taints = [
            *map(str, marks.add_taints),
            *(f"{each.key}:{each.effect}-" for each in marks.remove_taints),
        ]
        for verb, words in (("taint", taints), ("label", labels)):
            if words:
                alike[verb, *words] += group.nodes
    # Taints first: a label could otherwise draw a pod onto a node that is about to refuse it.
    for (verb, *words), names in sorted(alike.items(), reverse=True):
        yield kubectl_words(context, f"{verb} nodes", *sorted(names), *words, flags=["--overwrite"])


def node_patch(edit: MarkEdit, taints: Sequence[Json]) -> Json:
    """A merge patch. It replaces a node's taints whole, so those that stay are sent back as they came."""
    patch: Json = {}
    if labels := dict.fromkeys(edit.remove_labels) | edit.set_labels:
        patch["metadata"] = {"labels": labels}
    if edit.add_taints or edit.remove_taints:
        kept = [each for each in taints if not edit.touches(each["key"], each.get("effect", ""))]
        patch["spec"] = {"taints": [*kept, *msgspec.to_builtins(edit.add_taints)]}
    return patch


def _node_patches(edit: PoolEdit, nodes: Sequence[Node]) -> str:
    edits = {name: marks for group in edit.changing_groups for marks in [group.edit] for name in group.nodes}
    alike = defaultdict(list)
    for node in nodes:
        if node.name in edits:
            alike[json.dumps(list(_node_operations(edits[node.name], node)))].append(node.name)
    return "---\n".join(
        f"# A JSON patch for each of these nodes: {json.dumps(names)}\n{as_yaml(json.loads(patch))}"
        for patch, names in alike.items()
    )


def _node_operations(edit: MarkEdit, node: Node) -> Iterator[Json]:
    """Taints are added and removed one by one, so that the others are never sent."""
    labels = dict.fromkeys(edit.remove_labels) | edit.set_labels
    yield from conditional_patch(node.labels, labels, "metadata", "labels")
    # From the end, since a removal moves those that follow it.
    for index, taint in reversed(list(enumerate(node.taints))):
        if edit.touches(*slot(taint)):
            place = f"/spec/taints/{index}"
            yield {"op": "test", "path": f"{place}/key", "value": taint.key}
            yield {"op": "test", "path": f"{place}/effect", "value": taint.effect}
            yield {"op": "remove", "path": place}
    added = list(msgspec.to_builtins(edit.add_taints))
    if node.taints:
        yield from ({"op": "add", "path": "/spec/taints/-", "value": taint} for taint in added)
    elif added:
        yield from conditional_patch({}, {"taints": added}, "spec")
