"""A managed node group's fields and rules, and what EKS adds to its nodes."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

import msgspec
from msgspec.structs import replace

from clusters.kube.connection import Plugin
from clusters.kube.observation import Expression, Node
from clusters.kube.wire import Json
from clusters.pools.marks import LabelsAndTaints
from clusters.pools.providers.base import (
    KUBELET_LABELS,
    SIZE_LABEL,
    ZONE_LABEL,
    Access,
    Field,
    Problem,
    Provider,
    Reach,
    Replacement,
    SpecEdit,
    kubelet_labels,
    labels_from_elsewhere,
)
from clusters.pools.providers.clients import PoolClient, Source
from clusters.pools.providers.cloud_forms import block, misspelt_fields, present, read_taints, text_map
from clusters.pools.providers.eks.exports import TERRAFORM_TYPE, export_edit
from clusters.pools.providers.eks.plans import PLAN_RULES
from clusters.pools.providers.eks.requests import CAPACITY_TYPES, CLUSTER_ARN, cluster_of, items_of, region_of
from clusters.pools.providers.links import LinkField, Linking, SignIn, SignInMethod
from clusters.pools.scripts import Export
from clusters.pools.spec import PoolSpec, PoolStatus, changed_fields

_PREFIX = "eks.amazonaws.com/"
_ROLE_ARN = r"arn:aws[-a-z]*:iam::[0-9]{12}:role/[-\w+=,.@/]{1,512}"
_MOST_TAINTS, _LONGEST_KEY = 50, 63
_STATES = {"ACTIVE": "Succeeded", "DEGRADED": "Failed", "CREATE_FAILED": "Failed", "DELETE_FAILED": "Failed"}
_PRIORITIES = {capacity: priority for priority, capacity in CAPACITY_TYPES.items()}
# In a type such as m7gd.large, a g after the generation means a Graviton processor.
_ARM_TYPE = re.compile(r"a1\.|[a-z]+[0-9]+g")
_ROLLED_OUT = {"version", "node_image_version", "launch_template"}
_FORMS = {
    "name": (r"[0-9A-Za-z][-A-Za-z0-9_]{0,62}", "1 to 63 letters, digits, “-” or “_”"),
    "vm_size": (r"([a-z][-a-z0-9]*\.[-a-z0-9]+(, |$))+", "instance types, such as m6i.large"),
    "node_role": (_ROLE_ARN, "the ARN of an IAM role"),
    "subnets": (r"(subnet-[0-9a-z]+(, |$))+", "subnet IDs, such as subnet-0a1b2c3d"),
    "ami_type": (r"[A-Z][A-Za-z0-9_]+", "an AMI type, such as AL2023_ARM_64_STANDARD"),
    "disk_size": (r"[1-9][0-9]{0,4}", "a number of GiB"),
}

LINKING = Linking(
    "eks",
    "EKS",
    "Adds the cluster's managed node groups, and lets operators create, edit, scale and delete them.",
    resource_label="Cluster ARN",
    resource_help="As “aws eks describe-cluster --query cluster.arn” prints it.",
    resource_rule="Write arn:aws:eks:REGION:ACCOUNT:cluster/NAME.",
    methods={
        "access_key": SignInMethod("Access key", ("client_id", "client_secret")),
        "web_identity": SignInMethod("IAM role for the service account that Everynode runs as"),
        "pod_identity": SignInMethod("Pod Identity, or the task role, of Everynode's container"),
        "instance_profile": SignInMethod("Instance profile of the machine that Everynode runs on"),
    },
    fields={
        "client_id": LinkField("Access key ID", pattern=r"\w{16,128}", rule="16 or more letters or digits"),
        "client_secret": LinkField("Secret access key"),
        "role": LinkField("Role to assume", "Optional.", _ROLE_ARN, "the ARN of an IAM role"),
        "external_id": LinkField(
            "External ID", "If that role asks for one.", r"[-\w+=,.@:/]{2,253}", "text with no spaces"
        ),
    },
)


class Eks(Provider):
    key = "eks"
    title = "EKS"
    platform = "AWS"
    manages_pools = True
    count_drifts = True
    linking = LINKING
    pool_label = _PREFIX + "nodegroup"
    terraform_types = (TERRAFORM_TYPE,)
    plan_rules = PLAN_RULES
    labels_reach = Reach.PROBABLY
    taints_reach = Reach.PROBABLY
    fields = {
        "name": Field(Access.AT_CREATION, required=True),
        "cluster": Field(Access.READ_ONLY),
        "location": Field(Access.READ_ONLY, title="Region"),
        "vm_size": Field(Access.AT_CREATION, required=True, title="Instance types", example="m6i.large"),
        "priority": Field(
            Access.AT_CREATION, choices=("Regular", "Spot"), default="Regular", title="Capacity type"
        ),
        "node_image_version": Field(Access.READ_ONLY, title="Release version"),
        "count": Field(Access.EDITABLE, required=True, low=0, high=5000, default=1, title="Desired size"),
        "min_count": Field(Access.EDITABLE, required=True, low=0, high=5000, default=1, title="Min size"),
        "max_count": Field(Access.EDITABLE, required=True, low=1, high=5000, default=2, title="Max size"),
        "node_labels": Field(Access.EDITABLE),
        "node_taints": Field(Access.EDITABLE),
        "ami_type": Field(Access.AT_CREATION, title="AMI type", example="AL2023_x86_64_STANDARD"),
        "disk_size": Field(Access.AT_CREATION, title="Disk size in GiB", example="20"),
        "node_role": Field(
            Access.AT_CREATION, required=True, example="arn:aws:iam::…:role/nodes", is_long=True
        ),
        "subnets": Field(Access.AT_CREATION, required=True, example="subnet-0a1b, subnet-2c3d", is_long=True),
        "version": Field(Access.READ_ONLY, title="Kubernetes version"),
        "launch_template": Field(Access.READ_ONLY),
        "max_unavailable": Field(Access.READ_ONLY),
    }

    def answers_for(self, resource_id: str) -> bool:
        return bool(CLUSTER_ARN.fullmatch(resource_id))

    def account_of(self, resource_id: str) -> str:
        return resource_id.rpartition(":")[0]

    def cluster_named_by(self, node: Node) -> str:
        return node.labels.get("alpha.eksctl.io/cluster-name", "")

    def placed(self, resource_id: str, spec: PoolSpec) -> PoolSpec:
        return replace(spec, cluster=cluster_of(resource_id), location=region_of(resource_id))

    def blank(self, resource_id: str, others: Sequence[PoolSpec]) -> PoolSpec:
        sibling = others[0].own if others else {}
        own = present({name: sibling.get(name) for name in ("node_role", "subnets")})
        return replace(super().blank(resource_id, others), own=own)

    def read(self, resource_id: str, raw: Json) -> PoolSpec:
        return self.placed(resource_id, _spec(raw))

    def read_terraform(self, resource_type: str, values: Json) -> list[PoolSpec]:
        scaling, pace = block(values, "scaling_config"), block(values, "update_config")
        raw = {
            "nodegroupName": values.get("node_group_name") or "",
            "instanceTypes": values.get("instance_types"),
            "amiType": values.get("ami_type"),
            "capacityType": values.get("capacity_type"),
            "version": values.get("version"),
            "releaseVersion": values.get("release_version"),
            "launchTemplate": block(values, "launch_template"),
            "labels": text_map(values.get("labels")),
            "taints": values.get("taint"),
            "scalingConfig": {f"{key}Size": scaling.get(f"{key}_size") for key in ("min", "max", "desired")},
            "updateConfig": {
                "maxUnavailable": pace.get("max_unavailable"),
                "maxUnavailablePercentage": pace.get("max_unavailable_percentage"),
            },
        }
        return [replace(_spec(raw), cluster=values.get("cluster_name") or "")]

    def tidied(self, spec: PoolSpec) -> PoolSpec:
        own = present(spec.own | {"subnets": _joined(items_of(spec.own.get("subnets", "")))})
        return replace(spec, vm_size=_joined(items_of(spec.vm_size)), own=own)

    def owns_label(self, key: str) -> bool:
        return key.startswith((*KUBELET_LABELS, _PREFIX, "k8s.io/", "node-role.kubernetes.io/"))

    def owns_taint(self, key: str) -> bool:
        return key.startswith(_PREFIX)

    def problems(
        self, before: PoolSpec | None, after: PoolSpec | None, others: Sequence[PoolSpec]
    ) -> Iterator[Problem]:
        if after is None:
            return
        if before is None:
            yield from misspelt_fields(after, _FORMS)
        if (
            before is None
            and _ARM_TYPE.match(after.vm_size)
            and "ARM_64" not in after.own.get("ami_type", "")
        ):
            yield Problem("ami_type", "An Arm instance needs an Arm image, such as AL2023_ARM_64_STANDARD.")
        for key, value in after.node_labels.items() - (before.node_labels if before else {}).items():
            if not value:
                yield Problem("node_labels", "EKS takes no label with an empty value.", key)
            if len(key) > _LONGEST_KEY:
                yield Problem("node_labels", f"EKS takes keys of at most {_LONGEST_KEY} characters.", key)
        for taint in set(after.node_taints) - set(before.node_taints if before else ()):
            if len(taint.key) > _LONGEST_KEY:
                yield Problem(
                    "node_taints", f"EKS takes keys of at most {_LONGEST_KEY} characters.", taint.key
                )
        if len(after.node_taints) > _MOST_TAINTS:
            yield Problem("node_taints", f"A node group can have at most {_MOST_TAINTS} taints.")

    def new_node(self, spec: PoolSpec, members: Sequence[Node], cluster: Sequence[Node]) -> LabelsAndTaints:
        labels = {self.pool_label: spec.name, _PREFIX + "capacityType": CAPACITY_TYPES.get(spec.priority, "")}
        labels["topology.kubernetes.io/region"] = spec.location
        # A custom image says nothing of its system or processor, but its nodes do.
        if not members:
            image = spec.own.get("ami_type", "")
            is_arm = "ARM_64" in image or bool(_ARM_TYPE.match(spec.vm_size))
            system = "windows" if image.startswith("WINDOWS") else "linux"
            labels |= kubelet_labels(system, "arm64" if is_arm else "amd64")
        return LabelsAndTaints(present(labels) | spec.node_labels, spec.node_taints)

    def inherited(self, current: PoolSpec, members: Sequence[Node]) -> LabelsAndTaints:
        return labels_from_elsewhere(current, members)

    def open_labels(self, spec: PoolSpec) -> Sequence[Expression]:
        return [Expression(SIZE_LABEL, "In", tuple(items_of(spec.vm_size)))] if spec.vm_size else []

    def chooses_label(self, key: str) -> bool:
        return key == ZONE_LABEL

    def replacement(self, before: PoolSpec, after: PoolSpec, members: Sequence[Node]) -> Replacement | None:
        # A plan leaves out what it will know only afterwards.
        if not any(after.value_of(name) for name in _ROLLED_OUT.intersection(changed_fields(before, after))):
            return None
        pace = after.own.get("max_unavailable", "1")
        share = math.ceil(len(members) * int(pace[:-1]) / 100) if pace.endswith("%") else int(pace)
        return Replacement(tuple(node.name for node in members), share)

    def cautions(self, before: PoolSpec | None, after: PoolSpec) -> Iterator[str]:
        if before and (after.count or 0) < (before.count or 0):
            yield "EKS does not honour PodDisruptionBudgets when it shrinks a node group."
        if not after.vm_size and (before is None or before.vm_size):
            yield "Its instance type is not given, so agents that depend on it are not judged."
        template = after.own.get("launch_template")
        if template and template != (before.own.get("launch_template") if before else None):
            yield "Its new launch template is not read. Labels or taints in its user data are not judged."

    def open(self, source: Source) -> PoolClient:
        from clusters.pools.providers.eks.client import NodeGroups

        return NodeGroups(self, source.resource_id, source.sign_in)

    def exports(self, edit: SpecEdit) -> list[Export]:
        return export_edit(edit)

    def replaces_plugin(self, plugin: Plugin) -> bool:
        program = PurePath(plugin.command).name.removesuffix(".exe")
        is_cli = program == "aws" and {"eks", "get-token"} <= set(plugin.args)
        return is_cli or (program == "aws-iam-authenticator" and "token" in plugin.args)

    def role_in(self, plugin: Plugin) -> str:
        found = re.search(rf"(?:--role-arn|--role|-r)[ =]({_ROLE_ARN})", " ".join(plugin.args))
        return found[1] if found else ""

    def cluster_token(self, resource_id: str, sign_in: SignIn) -> str:
        from clusters.pools.providers.eks.credentials import cluster_token

        return cluster_token(resource_id, sign_in)


def _joined(items: Sequence[str] | None) -> str:
    return ", ".join(sorted(items or ()))


def _spec(raw: Json) -> PoolSpec:
    scaling, pace = raw.get("scalingConfig") or {}, raw.get("updateConfig") or {}
    template = raw.get("launchTemplate") or {}
    percent = pace.get("maxUnavailablePercentage")
    own = {
        "ami_type": raw.get("amiType"),
        "disk_size": str(raw.get("diskSize") or ""),
        "node_role": raw.get("nodeRole"),
        "subnets": _joined(raw.get("subnets")),
        "version": raw.get("version"),
        "launch_template": template
        and f"{template.get('name') or template.get('id')} {template.get('version')}",
        "max_unavailable": f"{int(percent)}%" if percent else str(int(pace.get("maxUnavailable") or 1)),
    }
    values = {
        "count": scaling.get("desiredSize"),
        "min_count": scaling.get("minSize"),
        "max_count": scaling.get("maxSize"),
        "vm_size": _joined(raw.get("instanceTypes")),
        "priority": _PRIORITIES.get(raw.get("capacityType") or "ON_DEMAND"),
        "node_image_version": raw.get("releaseVersion"),
        "node_labels": raw.get("labels"),
        "own": present(own),
    }
    spec = msgspec.convert({"name": raw["nodegroupName"], **present(values)}, PoolSpec)
    state = raw.get("status") or ""
    issues = (raw.get("health") or {}).get("issues") or ()
    error = " ".join(f"{issue.get('code')}: {issue.get('message')}" for issue in issues)
    status = PoolStatus(_STATES.get(state, state.capitalize()), error=error)
    return replace(spec, node_taints=read_taints(raw.get("taints")), status=status)
