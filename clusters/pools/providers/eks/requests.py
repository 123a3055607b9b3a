"""A pool edit as the parameters of EKS's calls. The client sends them, and the exports print them."""

import re

from clusters.kube.wire import Json
from clusters.pools.marks import MarkEdit
from clusters.pools.providers.cloud_forms import present, written_taints
from clusters.pools.spec import SIZE_FIELDS, PoolSpec, changed_fields

CLUSTER_ARN = re.compile(
    r"arn:(?P<partition>aws[-a-z]*):eks:(?P<region>[a-z]{2,4}(-[a-z]+)+-[0-9]):(?P<account>[0-9]{12})"
    r":cluster/(?P<name>[0-9A-Za-z][-A-Za-z0-9_]{0,99})"
)
CAPACITY_TYPES = {"Regular": "ON_DEMAND", "Spot": "SPOT", "Capacity block": "CAPACITY_BLOCK"}


def region_of(arn: str) -> str:
    return arn.split(":")[3]


def cluster_of(arn: str) -> str:
    return arn.rpartition("/")[2]


def items_of(text: str) -> list[str]:
    return text.replace(",", " ").split()


def creation(spec: PoolSpec) -> Json:
    disk = spec.own.get("disk_size")
    return present(
        {
            "scalingConfig": {
                "minSize": spec.min_count,
                "maxSize": spec.max_count,
                "desiredSize": spec.count,
            },
            "subnets": items_of(spec.own.get("subnets", "")),
            "nodeRole": spec.own.get("node_role"),
            "instanceTypes": items_of(spec.vm_size),
            "amiType": spec.own.get("ami_type"),
            "capacityType": CAPACITY_TYPES.get(spec.priority),
            "diskSize": int(disk) if disk else None,
            "labels": spec.node_labels,
            "taints": _taints(MarkEdit(add_taints=spec.node_taints))["addOrUpdateTaints"],
        }
    )


def update(before: PoolSpec, after: PoolSpec) -> Json:
    """EKS takes differences, so what others have added since is kept."""
    edit = MarkEdit.between(before.marks, after.marks)
    labels = {"addOrUpdateLabels": edit.set_labels, "removeLabels": list(edit.remove_labels)}
    sizes = {"minSize": "min_count", "maxSize": "max_count", "desiredSize": "count"}
    changed = SIZE_FIELDS.intersection(changed_fields(before, after))
    # An autoscaler moves the desired size, so it is sent only if it was edited.
    scaling = {key: getattr(after, name) for key, name in sizes.items() if name in changed}
    return present({"labels": present(labels), "taints": present(_taints(edit)), "scalingConfig": scaling})


def _taints(edit: MarkEdit) -> Json:
    return {
        "addOrUpdateTaints": list(map(present, written_taints(edit.add_taints))),
        "removeTaints": list(map(present, written_taints(edit.remove_taints))),
    }
