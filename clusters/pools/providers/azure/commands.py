"""A pool edit as Azure CLI commands."""

import json
from collections.abc import Iterator

from clusters.kube.wire import Json
from clusters.pools.edits import PoolEdit
from clusters.pools.providers import azure_provider
from clusters.pools.providers.azure.aks import Aks
from clusters.pools.spec import PoolSpec, changed_fields, field_lines

_FLAGS = {
    "mode": "--mode",
    "os_type": "--os-type",
    "vm_size": "--node-vm-size",
    "priority": "--priority",
    "max_pods": "--max-pods",
    "availability_zones": "--zones",
    "node_labels": "--labels",
    "node_taints": "--node-taints",
    "tags": "--tags",
    "vnet_subnet_id": "--vnet-subnet-id",
    "pod_subnet_id": "--pod-subnet-id",
}


def az_commands(edit: PoolEdit, raw: Json) -> list[list[str]]:
    """`az aks nodepool` where that can say it, and otherwise the very request that Everynode would send."""
    if isinstance(edit.provider, Aks) and _fits_flags(edit):
        return list(_nodepool_commands(edit))
    return [_rest_command(edit, raw)]


def _fits_flags(edit: PoolEdit) -> bool:
    values = [edit.name, *(line for name in _FLAGS for line in field_lines(edit.after, name))]
    # az reads a word that starts with - as a flag, and one with @ as the name of a file to send.
    if any(value.startswith("-") or "@" in value for value in values):
        return False
    if edit.after is None:
        return True
    # It also cuts a tag at its first =, and refuses a taint that has no value.
    taints, tags = edit.after.node_taints, edit.after.tags
    return all(taint.value for taint in taints) and not any("=" in key for key in tags)


def _nodepool_commands(edit: PoolEdit) -> Iterator[list[str]]:
    _, _, subscription, _, group, *_, cluster = edit.resource_id.split("/")
    pool = [f"--subscription={subscription}", f"--resource-group={group}", f"--cluster-name={cluster}"]

    def command(verb: str, *words: str) -> list[str]:
        return ["az", "aks", "nodepool", verb, *pool, f"--name={edit.name}", *words]

    before, after = edit.before, edit.after
    if after is None:
        yield command("delete")
    elif before is None:
        yield command("add", f"--node-count={after.count}", *_flags(None, after))
    else:
        if flags := _flags(before, after):
            yield command("update", *flags)
        if before.count != after.count:
            yield command("scale", f"--node-count={after.count}")


def _flags(before: PoolSpec | None, after: PoolSpec) -> list[str]:
    changed, words = changed_fields(before, after), []
    for name in filter(changed.__contains__, _FLAGS):
        values = field_lines(after, name)
        # An empty word is how az clears a collection.
        words += [_FLAGS[name], *([",".join(values)] if name == "node_taints" else values or [""])]
    was_autoscaling = before is not None and before.autoscaling
    if was_autoscaling and not after.autoscaling:
        words.append("--disable-cluster-autoscaler")
    elif after.autoscaling and {"autoscaling", "min_count", "max_count"}.intersection(changed):
        words.append("--update-cluster-autoscaler" if was_autoscaling else "--enable-cluster-autoscaler")
        words += [f"--min-count={after.min_count}", f"--max-count={after.max_count}"]
    return words


def _rest_command(edit: PoolEdit, raw: Json) -> list[str]:
    provider = azure_provider(edit.resource_id)
    words = ["az", "rest", "--method", "put" if edit.after else "delete"]
    words += ["--url", provider.url(edit.resource_id, edit.name)]
    if headers := provider.preconditions(raw):
        words += ["--headers", inert_json(headers)]
    if edit.after:
        words += ["--body", inert_json(provider.request_body(raw, edit.before, edit.after))]
    return words


def inert_json(document: object) -> str:
    return json.dumps(document).replace("@", "\\u0040")
