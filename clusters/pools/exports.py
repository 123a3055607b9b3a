"""An edit as commands or a patch, for teams that do not write from a dashboard.

Every word is quoted for a POSIX shell, and names from a cluster come after `--`, so none is read as a flag.
"""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec
import yaml

from clusters.kube.observation import Node, Value
from clusters.kube.wire import Json
from clusters.pools.azure.commands import az_commands
from clusters.pools.edits import Edit, ObjectEdit, PoolEdit, Restart, Rollback
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers import azure_provider


class Export(Value, frozen=True):
    # "kubectl", "az" or "yaml".
    format: str
    text: str


def export_edit(edit: Edit, nodes: Sequence[Node], raw_pool: Json) -> list[Export]:
    """`raw_pool` is Azure's own JSON for the pool, if it has any."""
    if not isinstance(edit, PoolEdit):
        found = [Export("kubectl", _script([_object_command(edit)])), Export("yaml", _object_patch(edit))]
    elif edit.resource_id:
        found = [Export("az", _script(az_commands(edit, raw_pool))), Export("yaml", _pool_patch(edit))]
    else:
        found = [Export("kubectl", _script(_node_commands(edit))), Export("yaml", _node_patches(edit, nodes))]
    return [export for export in found if export.text]


def _script(commands: Iterable[Sequence[str]]) -> str:
    return "".join(f"{shlex.join(words)}\n" for words in commands)


def _yaml(document: object) -> str:
    return yaml.safe_dump(json.loads(msgspec.json.encode(document)), sort_keys=False)


def _object_command(edit: ObjectEdit) -> list[str]:
    target = edit.target
    where = [f"--namespace={target.namespace}"] if target.namespace else []
    subject = [*where, "--", f"{target.kind.lower()}/{target.name}"]
    if isinstance(edit, Restart):
        return ["kubectl", "rollout", "restart", *subject]
    if isinstance(edit, Rollback):
        return ["kubectl", "rollout", "undo", f"--to-revision={edit.after.number}", *subject]
    return ["kubectl", "patch", "--type=merge", "--patch", json.dumps(edit.patch()), *subject]


def _object_patch(edit: ObjectEdit) -> str:
    if isinstance(edit, Rollback):
        # Its patch is a whole template, which may hold secrets and is never stored.
        return ""
    target = edit.target
    metadata = {"name": target.name} | ({"namespace": target.namespace} if target.namespace else {})
    return _yaml({"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata} | edit.patch())


def _node_commands(edit: PoolEdit) -> Iterator[list[str]]:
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
        yield ["kubectl", verb, "nodes", "--overwrite", "--", *sorted(names), *words]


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
            patch = node_patch(edits[node.name], msgspec.to_builtins(node.taints))
            alike[json.dumps(patch)].append(node.name)
    return "---\n".join(
        f"# A merge patch for each of these nodes: {json.dumps(names)}\n{_yaml(json.loads(patch))}"
        for patch, names in alike.items()
    )


def _pool_patch(edit: PoolEdit) -> str:
    if edit.after is None:
        return ""
    body = azure_provider(edit.resource_id).request_body({}, edit.before, edit.after)
    if edit.before and edit.before.autoscaling and not edit.after.autoscaling:
        body["properties"] |= {"minCount": None, "maxCount": None}
    return f"# For the agent pool {json.dumps(edit.name)}. Each key replaces the one there.\n{_yaml(body)}"
