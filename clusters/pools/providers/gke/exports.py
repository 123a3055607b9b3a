"""A pool edit as gcloud commands, and as the arguments of a google_container_node_pool."""

from collections.abc import Iterator

from clusters.kube.wire import Json
from clusters.pools.providers.base import SpecEdit
from clusters.pools.providers.cloud_forms import present, written_taints
from clusters.pools.providers.gke.requests import BOUND_FIELDS, accelerator_of, per_zone
from clusters.pools.scripts import Blocks, Export, guarded, script, terraform_export
from clusters.pools.spec import MARK_FIELDS, PoolSpec, changed_fields, field_lines

TERRAFORM_TYPE = "google_container_node_pool"


def export_edit(edit: SpecEdit) -> list[Export]:
    commands = list(_commands(edit))
    replaces_lists = edit.before and MARK_FIELDS.intersection(changed_fields(edit.before, edit.after))
    if replaces_lists and (etag := edit.raw.get("etag")):
        text = guarded(_pool_command(edit, "describe", "--format=value(etag)"), etag, commands)
    else:
        text = script(commands)
    return [Export("gcloud", text), terraform_export(TERRAFORM_TYPE, edit.name, _arguments(edit))]


def _pool_command(edit: SpecEdit, verb: str, *flags: str) -> list[str]:
    _, project, _, location, _, cluster = edit.resource_id.split("/")
    where = [f"--cluster={cluster}", f"--location={location}", f"--project={project}"]
    return ["gcloud", "container", "node-pools", verb, edit.name, *where, *flags]


def _commands(edit: SpecEdit) -> Iterator[list[str]]:
    before, after = edit.before, edit.after
    if after is None:
        yield _pool_command(edit, "delete")
        return
    changed = changed_fields(before, after)
    if before is None:
        yield _pool_command(edit, "create", *_creation_flags(after), *_mark_flags(after, changed))
        return
    # gcloud takes one kind of update at a time.
    for flag in _mark_flags(after, changed):
        yield _pool_command(edit, "update", flag)
    if BOUND_FIELDS.intersection(changed):
        yield _pool_command(edit, "update", *(_bound_flags(after) or ["--no-enable-autoscaling"]))
    if "count" in changed:
        _, project, _, location, _, cluster = edit.resource_id.split("/")
        where = [f"--node-pool={edit.name}", f"--location={location}", f"--project={project}"]
        yield ["gcloud", "container", "clusters", "resize", cluster, *where, f"--num-nodes={per_zone(after)}"]


def _mark_flags(spec: PoolSpec, changed: list[str]) -> Iterator[str]:
    if "node_taints" in changed:
        yield "--node-taints=" + ",".join(f"{t.key}={t.value}:{t.effect}" for t in spec.node_taints)
    if "node_labels" in changed:
        yield "--node-labels=" + ",".join(field_lines(spec, "node_labels"))


def _bound_flags(spec: PoolSpec) -> list[str]:
    if not spec.autoscaling:
        return []
    return [
        "--enable-autoscaling",
        f"--total-min-nodes={spec.min_count}",
        f"--total-max-nodes={spec.max_count}",
    ]


def _creation_flags(spec: PoolSpec) -> list[str]:
    kind, number = accelerator_of(spec)
    values = {
        "machine-type": spec.vm_size,
        "num-nodes": per_zone(spec),
        "node-locations": ",".join(spec.availability_zones),
        "max-pods-per-node": spec.max_pods,
        "image-type": spec.own.get("image_type"),
        "service-account": spec.own.get("service_account"),
        "accelerator": kind and f"type={kind},count={number}",
        "sandbox": spec.own.get("sandbox") and f"type={spec.own['sandbox']}",
    }
    flags = [f"--{name}={value}" for name, value in present(values).items()]
    return [*flags, *(["--spot"] if spec.priority == "Spot" else []), *_bound_flags(spec)]


def _arguments(edit: SpecEdit) -> Json | None:
    if (after := edit.after) is None:
        return None
    changed = changed_fields(edit.before, after)
    arguments, config = ({}, {}) if edit.before else _fixed_arguments(edit.resource_id, after)
    if "count" in changed and not after.autoscaling:
        arguments["node_count"] = per_zone(after)
    if after.autoscaling and BOUND_FIELDS.intersection(changed):
        bounds = {"total_min_node_count": after.min_count, "total_max_node_count": after.max_count}
        arguments["autoscaling"] = Blocks([bounds])
    elif edit.before and "autoscaling" in changed:
        arguments["autoscaling"] = Blocks()
    if "node_labels" in changed:
        config["labels"] = after.node_labels
    if "node_taints" in changed:
        config["taint"] = Blocks(written_taints(after.node_taints))
    return arguments | ({"node_config": Blocks([config])} if config else {})


def _fixed_arguments(resource_id: str, spec: PoolSpec) -> tuple[Json, Json]:
    kind, number = accelerator_of(spec)
    pool = {
        "name": spec.name,
        "cluster": resource_id,
        "node_locations": spec.availability_zones,
        "max_pods_per_node": spec.max_pods,
    }
    config = {
        "machine_type": spec.vm_size,
        "image_type": spec.own.get("image_type"),
        "service_account": spec.own.get("service_account"),
        "spot": spec.priority == "Spot",
        "guest_accelerator": kind and Blocks([{"type": kind, "count": number}]),
        "sandbox_config": spec.own.get("sandbox") and Blocks([{"type": spec.own["sandbox"].upper()}]),
    }
    return present(pool), present(config)
