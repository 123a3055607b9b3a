"""A pool edit as an AWS CLI command, and as the arguments of an aws_eks_node_group."""

import json
import re

from clusters.kube.wire import Json
from clusters.pools.providers.base import SpecEdit
from clusters.pools.providers.cloud_forms import present, written_taints
from clusters.pools.providers.eks import requests
from clusters.pools.scripts import Blocks, Export, script, terraform_export
from clusters.pools.spec import SIZE_FIELDS, changed_fields

TERRAFORM_TYPE = "aws_eks_node_group"


def export_edit(edit: SpecEdit) -> list[Export]:
    return [
        Export("aws", script([_command(edit)])),
        terraform_export(TERRAFORM_TYPE, edit.name, _arguments(edit)),
    ]


def _command(edit: SpecEdit) -> list[str]:
    if edit.after is None:
        verb, parameters = "delete-nodegroup", {}
    elif edit.before is None:
        verb, parameters = "create-nodegroup", requests.creation(edit.after)
    else:
        verb, parameters = "update-nodegroup-config", requests.update(edit.before, edit.after)
    words = ["aws", "eks", verb, f"--region={requests.region_of(edit.resource_id)}"]
    words += [f"--cluster-name={requests.cluster_of(edit.resource_id)}", f"--nodegroup-name={edit.name}"]
    for key, value in parameters.items():
        words += [f"--{_split(key, '-')}", value if isinstance(value, str) else json.dumps(value)]
    return words


def _split(camel_case: str, separator: str) -> str:
    return re.sub(r"(?=[A-Z])", separator, camel_case).lower()


def _arguments(edit: SpecEdit) -> Json | None:
    if (after := edit.after) is None:
        return None
    changed = changed_fields(edit.before, after)
    arguments: Json = {}
    if edit.before is None:
        fixed = requests.creation(after)
        arguments = present(
            {
                "cluster_name": requests.cluster_of(edit.resource_id),
                "node_group_name": after.name,
                "node_role_arn": fixed.get("nodeRole"),
                "subnet_ids": fixed.get("subnets"),
                "instance_types": fixed.get("instanceTypes"),
                "ami_type": fixed.get("amiType"),
                "capacity_type": fixed.get("capacityType"),
                "disk_size": fixed.get("diskSize"),
            }
        )
    if "node_labels" in changed:
        arguments["labels"] = after.node_labels
    if "node_taints" in changed:
        arguments["taint"] = Blocks(map(present, written_taints(after.node_taints)))
    if SIZE_FIELDS.intersection(changed):
        sizes = {"min_size": after.min_count, "max_size": after.max_count, "desired_size": after.count}
        arguments["scaling_config"] = Blocks([sizes])
    return arguments
