"""A pool edit as Azure CLI commands, as a request body, and as Terraform arguments."""

import json

from clusters.pools.edits import PoolEdit
from clusters.pools.providers import azure_provider
from clusters.pools.providers.azure.commands import az_commands, inert_json
from clusters.pools.providers.azure.common import AzureProvider
from clusters.pools.providers.base import SpecEdit
from clusters.pools.scripts import Export, as_yaml, guarded, script
from clusters.pools.spec import changed_fields

# Azure replaces each of these whole.
_COLLECTIONS = {"node_taints": "nodeTaints", "node_labels": "nodeLabels", "tags": "tags"}


def export_edit(edit: SpecEdit) -> list[Export]:
    provider = azure_provider(edit.resource_id)
    exports = [Export("az", _script(provider, edit)), Export("yaml", _body(provider, edit))]
    return [*exports, *filter(None, [provider.terraform_export(edit)])]


def _script(provider: AzureProvider, edit: SpecEdit) -> str:
    commands = az_commands(PoolEdit(edit.before, edit.after, edit.resource_id), edit.raw)
    sends_whole_pool = any(words[1] == "rest" for words in commands)
    changed = changed_fields(edit.before, edit.after)
    replaced = [name for name in _COLLECTIONS if sends_whole_pool or name in changed]
    if not (edit.before and edit.after and replaced):
        return script(commands)
    query = " && ".join(_is_unchanged(provider, edit, name) for name in replaced)
    url = provider.url(edit.resource_id, edit.name)
    return guarded(["az", "rest", "--url", url, "--query", query, "--output", "json"], "true", commands)


def _is_unchanged(provider: AzureProvider, edit: SpecEdit, name: str) -> str:
    """In JMESPath, where a JSON value stands between backticks."""
    key = _COLLECTIONS[name]
    if name in provider.top_level:
        path, value = key, edit.raw.get(key)
    else:
        path, value = f"properties.{key}", edit.raw.get("properties", {}).get(key)
    literal = inert_json(value).replace("`", "\\u0060")
    return f"{path} == `{literal}`"


def _body(provider: AzureProvider, edit: SpecEdit) -> str:
    if edit.after is None:
        return ""
    body = provider.request_body({}, edit.before, edit.after)
    if edit.before and edit.before.autoscaling and not edit.after.autoscaling:
        body["properties"] |= {"minCount": None, "maxCount": None}
    heading = f"# For the agent pool {json.dumps(edit.name)}. Each key replaces the one there.\n"
    for header, value in provider.preconditions(edit.raw).items():
        heading += (
            f"# Send it with this header, so that it fails if the pool has changed: {header}: {value}\n"
        )
    return heading + as_yaml(body)
