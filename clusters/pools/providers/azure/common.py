"""What the three Azure APIs share: the form of their ids, and a pool's JSON."""

import copy
import re
from collections.abc import Iterator, Sequence
from typing import ClassVar
from urllib.parse import quote

import msgspec

from clusters.errors import InputError
from clusters.kube.observation import Node, Taint
from clusters.kube.pool_names import ARC_POOL_LABEL, KARPENTER_POOL_LABEL, pool_of
from clusters.kube.wire import Json
from clusters.pools.marks import LabelsAndTaints
from clusters.pools.providers.azure import credentials
from clusters.pools.providers.azure.linking import LINKING
from clusters.pools.providers.base import Access, Field, Problem, Provider, SpecEdit
from clusters.pools.providers.clients import PoolClient, Source
from clusters.pools.scripts import Export
from clusters.pools.spec import PoolSpec, PoolStatus, changed_fields
from clusters.pools.syntax import checked_tag, split_taint

RESOURCE_ID = re.compile(
    r"/subscriptions/(?P<subscription>[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})"
    r"/resourceGroups/(?P<group>[-\w.()]{0,89}[-\w()])"
    r"/providers/(?P<type>[a-z.]+/[a-z]+)/(?P<name>\w[-\w.]{0,62})",
    re.IGNORECASE,
)
COMMON_FIELDS = {
    "name": Field(Access.AT_CREATION, required=True),
    "cluster": Field(Access.READ_ONLY),
    "resource_group": Field(Access.READ_ONLY),
    "os_type": Field(Access.AT_CREATION, choices=("Linux", "Windows"), default="Linux"),
    "vm_size": Field(Access.AT_CREATION, required=True, example="Standard_D4s_v5"),
    "node_labels": Field(Access.EDITABLE),
    "node_taints": Field(Access.EDITABLE),
    "tags": Field(Access.EDITABLE),
}
_PLAIN_KEYS = {
    "location": "location",
    "count": "count",
    "min_count": "minCount",
    "max_count": "maxCount",
    "max_pods": "maxPods",
    "mode": "mode",
    "os_type": "osType",
    "vm_size": "vmSize",
    "availability_zones": "availabilityZones",
    "node_image_version": "nodeImageVersion",
    "node_labels": "nodeLabels",
    "tags": "tags",
    "autoscaling": "enableAutoScaling",
    "priority": "scaleSetPriority",
}
_MOST_TAGS = 50
_READ_ONLY_TOP = ("id", "name", "type", "systemData", "etag")
_RESERVED_PREFIXES = (
    "kubernetes.azure.com/",
    "kubernetes.io/",
    "beta.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
    "topology.kubernetes.io/",
    "node-role.kubernetes.io/",
    "node.kubernetes.io/instance-type",
)
_RESERVED_LABELS = ("agentpool", "storageprofile", "storagetier", "accelerator", ARC_POOL_LABEL)
# Alike on every node of a cluster, and selected on by the platform's own agents.
_CLUSTER_WIDE_LABELS = (
    "topology.kubernetes.io/region",
    "kubernetes.azure.com/cluster",
    "kubernetes.azure.com/network-",
    "kubernetes.azure.com/azure-cni-overlay",
    "kubernetes.azure.com/ebpf-dataplane",
)
# In a size such as Standard_D4ps_v5, the feature letter p means an Arm processor.
_ARM_SIZE = re.compile(r"Standard_[A-Z]+[0-9-]+[a-z]*p", re.IGNORECASE)


class AzureProvider(Provider):
    manages_pools = True
    platform = "Azure"
    linking = LINKING
    resource_type: ClassVar[str]
    api_version: ClassVar[str]
    pools_path: ClassVar[str] = "/agentPools"
    name_pattern: ClassVar[str]
    name_rule: ClassVar[str]
    # Fields that sit beside `properties` in the JSON, not in it.
    top_level: ClassVar[tuple[str, ...]] = ("location", "tags")
    read_only: ClassVar[tuple[str, ...]] = ("provisioningState", "status")

    def answers_for(self, resource_id: str) -> bool:
        found = RESOURCE_ID.fullmatch(resource_id)
        return found is not None and found["type"].lower() == self.resource_type.lower()

    def account_of(self, resource_id: str) -> str:
        return "/".join(resource_id.lower().split("/")[:3]) + "/"

    def has_node(self, name: str, node: Node, pool_label: str) -> bool:
        return KARPENTER_POOL_LABEL not in node.labels and name in (pool_of(node), pool_of(node, pool_label))

    def open(self, source: Source) -> PoolClient:
        from clusters.pools.providers.azure.client import AgentPools

        given = source.sign_in
        cloud = credentials.CLOUDS[given.cloud]
        credential = credentials.credential(
            given.method, cloud, given.tenant_id, given.client_id, given.client_secret
        )
        return AgentPools(cloud.endpoint, source.resource_id, credential)

    def exports(self, edit: SpecEdit) -> list[Export]:
        # That module finds providers in the registry, which imports this one.
        from clusters.pools.providers.azure.exports import export_edit

        return export_edit(edit)

    def terraform_export(self, edit: SpecEdit) -> Export | None:
        return None

    def url(self, resource_id: str, pool: str = "") -> str:
        name = f"/{quote(pool, safe='')}" if pool else ""
        return f"{resource_id}{self.pools_path}{name}?api-version={self.api_version}"

    def preconditions(self, live: Json) -> dict[str, str]:
        """Headers that make a write fail if the pool is no longer `live`, which is empty for a new pool."""
        return {}

    def owns_label(self, key: str) -> bool:
        return key.startswith(_RESERVED_PREFIXES) or key in _RESERVED_LABELS

    def owns_taint(self, key: str) -> bool:
        return key.startswith(("kubernetes.azure.com/", "kubernetes.io/"))

    def problems(
        self, before: PoolSpec | None, after: PoolSpec | None, others: Sequence[PoolSpec]
    ) -> Iterator[Problem]:
        if before is None and after and after.name and not re.fullmatch(self.name_pattern, after.name):
            yield Problem("name", f"Must be {self.name_rule}.")
        if after:
            yield from _tag_problems(before, after)

    def new_node(self, spec: PoolSpec, members: Sequence[Node], cluster: Sequence[Node]) -> LabelsAndTaints:
        system, arch = spec.os_type.lower() or "linux", "arm64" if _ARM_SIZE.match(spec.vm_size) else "amd64"
        labels = {
            **{f"{prefix}kubernetes.io/os": system for prefix in ("", "beta.")},
            **{f"{prefix}kubernetes.io/arch": arch for prefix in ("", "beta.")},
            "node.kubernetes.io/instance-type": spec.vm_size,
        }
        # What real nodes carry beats what can be worked out from the spec.
        for key, value in LabelsAndTaints.shared_by(members or cluster).labels.items():
            if self.owns_label(key) if members else key.startswith(_CLUSTER_WIDE_LABELS):
                labels[key] = value
        return LabelsAndTaints(labels | spec.node_labels, spec.node_taints)

    def read(self, resource_id: str, raw: Json) -> PoolSpec:
        properties = raw.get("properties") or {}
        found = {
            name: (raw if name in self.top_level else properties).get(key)
            for name, key in _PLAIN_KEYS.items()
            if name in self.fields
        }
        if "autoscaling" in found and not found["autoscaling"]:
            found |= {"min_count": None, "max_count": None}
        values = {name: value for name, value in found.items() if value is not None}
        taints = sorted(Taint(*split_taint(text)) for text in properties.get("nodeTaints") or ())
        spec = msgspec.convert({"name": raw["name"], **values}, PoolSpec)
        return msgspec.structs.replace(
            self.placed(resource_id, spec), node_taints=tuple(taints), status=self.read_status(properties)
        )

    def placed(self, resource_id: str, spec: PoolSpec) -> PoolSpec:
        parts = resource_id.split("/")
        return msgspec.structs.replace(spec, resource_group=parts[4], cluster=parts[-1])

    def read_status(self, properties: Json) -> PoolStatus:
        raise NotImplementedError

    def request_body(self, live: Json, before: PoolSpec | None, after: PoolSpec) -> Json:
        """The live JSON with only the edited keys changed: safe whether the server merges or replaces."""
        body = {key: copy.deepcopy(value) for key, value in live.items() if key not in _READ_ONLY_TOP}
        properties = body.setdefault("properties", {})
        for key in self.read_only:
            properties.pop(key, None)
        edited = [name for name in changed_fields(before, after) if name in self.settable(before is None)]
        for name in filter(_PLAIN_KEYS.__contains__, edited):
            holder, value = body if name in self.top_level else properties, getattr(after, name)
            if value is None:
                holder.pop(_PLAIN_KEYS[name], None)
            else:
                # An emptied collection is sent as {} or []: AKS reads a missing one as "leave it".
                holder[_PLAIN_KEYS[name]] = list(value) if isinstance(value, tuple) else value
        if "node_taints" in edited:
            spelling = {Taint(*split_taint(text)): text for text in properties.get("nodeTaints") or ()}
            properties["nodeTaints"] = [spelling.get(taint, str(taint)) for taint in after.node_taints]
        return body


def _tag_problems(before: PoolSpec | None, after: PoolSpec) -> Iterator[Problem]:
    if len(after.tags) > _MOST_TAGS:
        yield Problem("tags", f"Azure allows at most {_MOST_TAGS} tags.")
    lowered = [key.lower() for key in after.tags]
    for key, value in after.tags.items() - (before.tags if before else {}).items():
        if lowered.count(key.lower()) > 1:
            yield Problem("tags", "Azure ignores case in tag keys, so this one is there twice.", key)
        try:
            checked_tag(key, value)
        except InputError as error:
            yield Problem("tags", str(error), key)
