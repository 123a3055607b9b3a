"""A node pool's fields and rules, and what GKE adds to its nodes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

import msgspec
from msgspec.structs import replace

from clusters.analysis.taints import NO_SCHEDULE
from clusters.errors import InputError
from clusters.kube.connection import Plugin
from clusters.kube.observation import Expression, Node, Taint
from clusters.kube.wire import Json
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers.base import (
    ARCH_LABEL,
    KUBELET_LABELS,
    ZONE_LABEL,
    Access,
    Field,
    Problem,
    Provider,
    Replacement,
    SpecEdit,
    kubelet_labels,
    labels_from_elsewhere,
)
from clusters.pools.providers.clients import PoolClient, Source
from clusters.pools.providers.cloud_forms import misspelt_fields, present
from clusters.pools.providers.gke.exports import TERRAFORM_TYPE, export_edit
from clusters.pools.providers.gke.plans import PLAN_RULES
from clusters.pools.providers.gke.reading import spec_from_api, spec_from_plan
from clusters.pools.providers.gke.requests import CLUSTER_PATH, accelerator_of
from clusters.pools.providers.links import LinkField, Linking, SignIn, SignInMethod
from clusters.pools.scripts import Export
from clusters.pools.spec import PoolSpec, changed_fields, field_lines

_PREFIX = "cloud.google.com/"
_ACCELERATOR = _PREFIX + "gke-accelerator"
_SANDBOX = "sandbox.gke.io/runtime"
_GPU_TAINT = Taint("nvidia.com/gpu", "present", NO_SCHEDULE)
_WINDOWS_TAINT = Taint("node.kubernetes.io/os", "windows", NO_SCHEDULE)
_ARM_TYPE = re.compile(r"(t2a|c4a|n4a|a4x)-")
# These machine types come with GPUs, whether or not the pool names any.
_GPU_TYPE = re.compile(r"(a2|a3|a4x?|g2|g4)-")
_LONGEST_LABELS = 1024
_ROLLED_OUT = {"version", "image_type", "vm_size"}
_SERVICE_ACCOUNT = r"[a-z0-9][-a-z0-9.]*@[-a-z0-9.]+\.gserviceaccount\.com"
_FORMS = {
    "name": (r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", "1 to 40 lower-case letters, digits or “-”"),
    "vm_size": (r"[a-z][-a-z0-9]+", "a machine type, such as e2-standard-4"),
    "image_type": (r"[A-Za-z_]+", "an image type, such as COS_CONTAINERD"),
    "accelerator": (r"[a-z][-a-z0-9]+=[1-9][0-9]?", "a type and a number, such as nvidia-l4=1"),
    "service_account": (f"default|{_SERVICE_ACCOUNT}", "a service account's email address"),
}


class _Key(msgspec.Struct):
    type: str
    client_email: str
    private_key: str
    token_uri: str


def _check_key(text: str) -> None:
    try:
        if msgspec.json.decode(text.removeprefix("\ufeff"), type=_Key).type == "service_account":
            return
    except msgspec.DecodeError:
        pass
    raise InputError("Paste the whole JSON file of a service account's key.")


def _tidy(text: str) -> str:
    """Also takes the cluster's selfLink, and the name that gcloud gives its kubeconfig context."""
    if found := re.fullmatch(r"gke_([^_]+)_([^_]+)_([^_]+)", text):
        return "projects/{}/locations/{}/clusters/{}".format(*found.groups())
    return re.sub(r"^.*?/(?=projects/)", "", text).replace("/zones/", "/locations/")


LINKING = Linking(
    "gke",
    "GKE",
    "Adds the cluster's node pools, and lets operators create, edit, scale and delete them.",
    resource_label="Cluster path",
    resource_help="projects/PROJECT/locations/LOCATION/clusters/NAME, or the cluster's selfLink.",
    resource_rule="Write projects/PROJECT/locations/LOCATION/clusters/NAME.",
    methods={
        "service_account_key": SignInMethod("Service account key", ("client_secret",)),
        "metadata_server": SignInMethod("Workload Identity, or the machine's service account"),
        "federation": SignInMethod("Workload identity federation, from GOOGLE_APPLICATION_CREDENTIALS"),
    },
    fields={
        "client_secret": LinkField("Key, as JSON", is_long=True, check=_check_key),
        "role": LinkField(
            "Service account to impersonate", "Optional.", _SERVICE_ACCOUNT, "its email address"
        ),
    },
    tidy=_tidy,
)


class Gke(Provider):
    key = "gke"
    title = "GKE"
    platform = "Google Cloud"
    manages_pools = True
    reports_count = False
    linking = LINKING
    pool_label = _PREFIX + "gke-nodepool"
    terraform_types = (TERRAFORM_TYPE, "google_container_cluster")
    plan_rules = PLAN_RULES
    fields = {
        "name": Field(Access.AT_CREATION, required=True),
        "cluster": Field(Access.READ_ONLY),
        "resource_group": Field(Access.READ_ONLY, title="Project"),
        "location": Field(Access.READ_ONLY),
        "vm_size": Field(Access.AT_CREATION, required=True, title="Machine type", example="e2-standard-4"),
        "priority": Field(Access.AT_CREATION, choices=("Regular", "Spot"), default="Regular"),
        "max_pods": Field(Access.AT_CREATION, low=8, high=256),
        "availability_zones": Field(
            Access.AT_CREATION, required=True, title="Zones", example="us-east1-b", is_long=True
        ),
        "autoscaling": Field(Access.EDITABLE),
        "count": Field(Access.EDITABLE, required=True, low=0, high=5000, title="Count, in all zones"),
        "min_count": Field(Access.EDITABLE, low=0, high=5000),
        "max_count": Field(Access.EDITABLE, low=1, high=5000),
        "node_labels": Field(Access.EDITABLE),
        "node_taints": Field(Access.EDITABLE),
        "image_type": Field(Access.AT_CREATION, example="COS_CONTAINERD"),
        "accelerator": Field(Access.AT_CREATION, example="nvidia-l4=1"),
        "sandbox": Field(Access.AT_CREATION, choices=("", "gvisor")),
        "service_account": Field(Access.AT_CREATION, is_long=True),
        "version": Field(Access.READ_ONLY),
        "upgrade_pace": Field(Access.READ_ONLY, title="Nodes upgraded at a time"),
        "architecture_taint": Field(Access.READ_ONLY),
    }

    def answers_for(self, resource_id: str) -> bool:
        return bool(CLUSTER_PATH.fullmatch(resource_id))

    def account_of(self, resource_id: str) -> str:
        return resource_id.partition("/locations/")[0]

    def placed(self, resource_id: str, spec: PoolSpec) -> PoolSpec:
        _, project, _, location, _, cluster = resource_id.split("/")
        return replace(spec, cluster=cluster, resource_group=project, location=location)

    def blank(self, resource_id: str, others: Sequence[PoolSpec]) -> PoolSpec:
        sibling = others[0] if others else PoolSpec("")
        zones = sibling.availability_zones
        own = present({"service_account": sibling.own.get("service_account")})
        return replace(
            super().blank(resource_id, others), availability_zones=zones, count=len(zones), own=own
        )

    def read(self, resource_id: str, raw: Json) -> PoolSpec:
        return self.placed(resource_id, spec_from_api(raw))

    def read_terraform(self, resource_type: str, values: Json) -> list[PoolSpec]:
        if resource_type == TERRAFORM_TYPE:
            cluster = (values.get("cluster") or "").rpartition("/")[2]
            specs = [spec_from_plan(values, values.get("name") or "")]
        else:
            cluster = values.get("name") or ""
            by_name = {pool.get("name") or "": pool for pool in values.get("node_pool") or ()}
            # The cluster's own node_config is its default pool's. Once the cluster exists, both show it.
            is_default = not by_name or "default-pool" in by_name
            if is_default and values.get("node_config") and not values.get("remove_default_node_pool"):
                by_name.setdefault("default-pool", {})
                by_name["default-pool"] = by_name["default-pool"] | {"node_config": values["node_config"]}
            specs = [spec_from_plan(pool, name) for name, pool in by_name.items()]
        return [replace(spec, cluster=cluster) for spec in specs]

    def owns_label(self, key: str) -> bool:
        own = (_PREFIX + "gke-", _PREFIX + "machine-family", "sandbox.gke.io/", "k8s.io/")
        return key.startswith((*KUBELET_LABELS, *own, "node-role.kubernetes.io/"))

    def owns_taint(self, key: str) -> bool:
        return key in (_GPU_TAINT.key, _WINDOWS_TAINT.key, _SANDBOX, ARCH_LABEL)

    def problems(
        self, before: PoolSpec | None, after: PoolSpec | None, others: Sequence[PoolSpec]
    ) -> Iterator[Problem]:
        if after is None:
            return
        if before is None:
            yield from misspelt_fields(after, _FORMS)
        changed, zones = changed_fields(before, after), len(after.availability_zones)
        if "count" in changed and zones and (after.count or 0) % zones:
            yield Problem("count", f"GKE sizes each zone alike, so this must be a multiple of {zones}.")
        if "node_labels" in changed and len(",".join(field_lines(after, "node_labels"))) > _LONGEST_LABELS:
            yield Problem("node_labels", f"Together they can have at most {_LONGEST_LABELS:,} characters.")

    def new_node(self, spec: PoolSpec, members: Sequence[Node], cluster: Sequence[Node]) -> LabelsAndTaints:
        is_arm = bool(_ARM_TYPE.match(spec.vm_size))
        image = spec.own.get("image_type", "cos").lower()
        is_windows = image.startswith("windows")
        accelerator, _ = accelerator_of(spec)
        labels = {
            **kubelet_labels(
                "windows" if is_windows else "linux", "arm64" if is_arm else "amd64", spec.vm_size
            ),
            self.pool_label: spec.name,
            _PREFIX + "machine-family": spec.vm_size.partition("-")[0],
            _PREFIX + "gke-os-distribution": image.removesuffix("_containerd"),
            _PREFIX + "gke-spot": "true" if spec.priority == "Spot" else "",
            _PREFIX + "gke-preemptible": "true" if spec.priority == "Preemptible" else "",
            _ACCELERATOR: accelerator,
            _SANDBOX: spec.own.get("sandbox"),
        }
        if members:
            # GKE decided when it made the pool, and its nodes show what it decided.
            shared = LabelsAndTaints.shared_by(members).taints
            taints = [taint for taint in shared if self.owns_taint(taint.key)]
        else:
            taints = list(_platform_taints(spec, is_arm, is_windows, cluster))
        added = LabelsAndTaints(present(labels), tuple(taints))
        return MarkEdit(spec.node_labels, add_taints=spec.node_taints).applied_to(added)

    def inherited(self, current: PoolSpec, members: Sequence[Node]) -> LabelsAndTaints:
        return labels_from_elsewhere(current, members)

    def open_labels(self, spec: PoolSpec) -> Sequence[Expression]:
        return [Expression(ZONE_LABEL, "In", spec.availability_zones)] if spec.availability_zones else []

    def replacement(self, before: PoolSpec, after: PoolSpec, members: Sequence[Node]) -> Replacement | None:
        # A plan leaves out what it will know only afterwards.
        if not any(after.value_of(name) for name in _ROLLED_OUT.intersection(changed_fields(before, after))):
            return None
        return Replacement(
            tuple(node.name for node in members), int(after.own.get("upgrade_pace", 1)) or None
        )

    def open(self, source: Source) -> PoolClient:
        from clusters.pools.providers.gke.client import NodePools

        return NodePools(self, source.resource_id, source.sign_in)

    def exports(self, edit: SpecEdit) -> list[Export]:
        return export_edit(edit)

    def replaces_plugin(self, plugin: Plugin) -> bool:
        return PurePath(plugin.command).name.removesuffix(".exe") == "gke-gcloud-auth-plugin"

    def cluster_token(self, resource_id: str, sign_in: SignIn) -> str:
        from clusters.pools.providers.gke.credentials import access_token

        return access_token(sign_in)


def _platform_taints(
    spec: PoolSpec, is_arm: bool, is_windows: bool, cluster: Sequence[Node]
) -> Iterator[Taint]:
    has_gpus = "accelerator" in spec.own or _GPU_TYPE.match(spec.vm_size)
    only_gpu_nodes = cluster and all(_ACCELERATOR in node.labels for node in cluster)
    if has_gpus and not only_gpu_nodes:
        yield _GPU_TAINT
    if is_arm and "architecture_taint" not in spec.own:
        yield Taint(ARCH_LABEL, "arm64", NO_SCHEDULE)
    if sandbox := spec.own.get("sandbox"):
        yield Taint(_SANDBOX, sandbox, NO_SCHEDULE)
    if is_windows:
        yield _WINDOWS_TAINT
