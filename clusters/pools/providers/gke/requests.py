"""A pool edit as the requests of GKE's API."""

import re
from typing import NamedTuple

from clusters.kube.wire import Json
from clusters.pools.providers.cloud_forms import present, written_taints
from clusters.pools.spec import MARK_FIELDS, PoolSpec, changed_fields

CLUSTER_PATH = re.compile(
    r"projects/(?P<project>[a-z0-9][-a-z0-9.:]{0,99})/locations/(?P<location>[a-z][-a-z0-9]{0,39})"
    r"/clusters/(?P<name>[a-z][-a-z0-9]{0,39})"
)
BOUND_FIELDS = frozenset({"autoscaling", "min_count", "max_count"})


class Request(NamedTuple):
    method: str
    # What follows the pool's URL.
    suffix: str
    body: Json


def per_zone(spec: PoolSpec) -> int:
    """GKE takes a size for each zone. Everynode's counts are for the whole pool."""
    return (spec.count or 0) // max(len(spec.availability_zones), 1)


def accelerator_of(spec: PoolSpec) -> tuple[str, int]:
    kind, _, number = spec.own.get("accelerator", "").partition("=")
    return kind, int(number) if number.isdecimal() else 1


def creation(spec: PoolSpec) -> Json:
    kind, number = accelerator_of(spec)
    config = {
        "machineType": spec.vm_size,
        "imageType": spec.own.get("image_type"),
        "serviceAccount": spec.own.get("service_account"),
        "spot": spec.priority == "Spot",
        "labels": spec.node_labels,
        "taints": written_taints(spec.node_taints),
        "accelerators": kind and [{"acceleratorType": kind, "acceleratorCount": str(number)}],
        "sandboxConfig": spec.own.get("sandbox") and {"type": spec.own["sandbox"].upper()},
    }
    pool = {
        "name": spec.name,
        "config": present(config),
        "initialNodeCount": per_zone(spec),
        "locations": list(spec.availability_zones),
        "autoscaling": _autoscaling(spec) if spec.autoscaling else None,
        "maxPodsConstraint": spec.max_pods and {"maxPodsPerNode": str(spec.max_pods)},
    }
    return {"nodePool": present(pool)}


def updates(raw: Json, before: PoolSpec, after: PoolSpec) -> list[Request]:
    """In order. Each starts an operation, which must end before the next is sent."""
    changed = set(changed_fields(before, after))
    found = []
    if MARK_FIELDS & changed:
        # Each list replaces the one there, so the etag guards what others have added.
        body = present({"etag": raw.get("etag")})
        if "node_labels" in changed:
            body["labels"] = {"labels": after.node_labels}
        if "node_taints" in changed:
            body["taints"] = {"taints": written_taints(after.node_taints)}
        found.append(Request("PUT", "", body))
    if BOUND_FIELDS & changed:
        policy = (raw.get("autoscaling") or {}).get("locationPolicy") if after.autoscaling else None
        autoscaling = _autoscaling(after) | present({"locationPolicy": policy})
        found.append(Request("POST", ":setAutoscaling", {"autoscaling": autoscaling}))
    if "count" in changed and after.count is not None:
        found.append(Request("POST", ":setSize", {"nodeCount": per_zone(after)}))
    return found


def _autoscaling(spec: PoolSpec) -> Json:
    bounds = {"totalMinNodeCount": spec.min_count, "totalMaxNodeCount": spec.max_count}
    return present({"enabled": spec.autoscaling, **bounds})
