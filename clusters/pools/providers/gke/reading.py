"""A node pool's JSON, from the API or from a Terraform plan, as a spec."""

import msgspec
from msgspec.structs import replace

from clusters.kube.wire import Json
from clusters.pools.providers.cloud_forms import block, present, read_taints, text_map
from clusters.pools.spec import PoolSpec, PoolStatus

_STATES = {"RUNNING": "Succeeded", "ERROR": "Failed", "RUNNING_WITH_ERROR": "Failed", "STOPPING": "Deleting"}


def spec_from_api(raw: Json) -> PoolSpec:
    """It has no count: `initialNodeCount` stays as it was at creation."""
    config, zones = raw.get("config") or {}, sorted(raw.get("locations") or ())
    accelerator, pace = block(config, "accelerators"), raw.get("upgradeSettings") or {}
    is_untainted = (config.get("taintConfig") or {}).get("architectureTaintBehavior") == "NONE"
    own = {
        "image_type": config.get("imageType"),
        "accelerator": accelerator and f"{accelerator['acceleratorType']}={accelerator['acceleratorCount']}",
        "sandbox": ((config.get("sandboxConfig") or {}).get("type") or "").lower(),
        "service_account": config.get("serviceAccount"),
        "version": raw.get("version"),
        "upgrade_pace": pace and str(int(pace.get("maxSurge") or 0) + int(pace.get("maxUnavailable") or 0)),
        "architecture_taint": "off" if is_untainted else "",
    }
    values = {
        "vm_size": config.get("machineType"),
        "priority": "Spot"
        if config.get("spot")
        else "Preemptible"
        if config.get("preemptible")
        else "Regular",
        "max_pods": (raw.get("maxPodsConstraint") or {}).get("maxPodsPerNode"),
        "availability_zones": zones,
        "node_labels": config.get("labels"),
        "own": present(own),
        **_bounds(raw.get("autoscaling") or {}, max(len(zones), 1)),
    }
    spec = msgspec.convert({"name": raw["name"], **present(values)}, PoolSpec, strict=False)
    return replace(spec, node_taints=read_taints(config.get("taints")), status=_status(raw))


def _bounds(autoscaling: Json, zones: int) -> Json:
    if not autoscaling.get("enabled"):
        return {}
    if autoscaling.get("totalMaxNodeCount"):
        low, high = autoscaling.get("totalMinNodeCount") or 0, autoscaling["totalMaxNodeCount"]
    else:
        low, high = (zones * (autoscaling.get(key) or 0) for key in ("minNodeCount", "maxNodeCount"))
    return {"autoscaling": True, "min_count": low, "max_count": high}


def _status(raw: Json) -> PoolStatus:
    state = raw.get("status") or ""
    messages = [each.get("message", "") for each in raw.get("conditions") or ()]
    error = " ".join(messages) or raw.get("statusMessage") or ""
    return PoolStatus(_STATES.get(state, state.capitalize()), error=error)


def spec_from_plan(values: Json, name: str) -> PoolSpec:
    config, scaling = block(values, "node_config"), block(values, "autoscaling")
    accelerator, sandbox = block(config, "guest_accelerator"), block(config, "sandbox_config")
    pace = block(values, "upgrade_settings")
    gpus = accelerator.get("count") and {
        "acceleratorType": accelerator.get("type"),
        "acceleratorCount": accelerator["count"],
    }
    raw = {
        "name": name,
        "version": values.get("version"),
        "locations": values.get("node_locations"),
        "maxPodsConstraint": {"maxPodsPerNode": values.get("max_pods_per_node")},
        "upgradeSettings": pace
        and {"maxSurge": pace.get("max_surge"), "maxUnavailable": pace.get("max_unavailable")},
        "autoscaling": {
            "enabled": bool(scaling),
            "minNodeCount": scaling.get("min_node_count"),
            "maxNodeCount": scaling.get("max_node_count"),
            "totalMinNodeCount": scaling.get("total_min_node_count"),
            "totalMaxNodeCount": scaling.get("total_max_node_count"),
        },
        "config": {
            "machineType": config.get("machine_type"),
            "imageType": config.get("image_type"),
            "spot": config.get("spot"),
            "preemptible": config.get("preemptible"),
            "labels": text_map(config.get("labels")),
            # `effective_taints` would have the platform's too, but it is stale after a change.
            "taints": config.get("taint"),
            "accelerators": [gpus] if gpus else [],
            "sandboxConfig": {"type": sandbox.get("type") or sandbox.get("sandbox_type")},
        },
    }
    spec = spec_from_api(raw)
    per_zone = values.get("node_count")
    count = None if per_zone is None else int(per_zone) * max(len(spec.availability_zones), 1)
    return replace(spec, count=count)
