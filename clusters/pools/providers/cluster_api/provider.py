"""Reads and edits MachineDeployments and MachinePools, and says how an edit reaches their nodes."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from clusters.analysis.taints import is_lasting
from clusters.analysis.wording import agree, listing
from clusters.kube.observation import Node, Taint
from clusters.kube.pool_names import CLUSTER_NAME, CLUSTER_NAMESPACE, owning_pool
from clusters.kube.wire import Json, Wire
from clusters.pools.marks import LabelsAndTaints, MarkEdit, slot
from clusters.pools.providers.base import ARCH_LABEL, OS_LABEL, Access, Field, Problem, Replacement
from clusters.pools.providers.cloud_forms import present
from clusters.pools.providers.links import Linking
from clusters.pools.providers.objects import Count, Metadata, ObjectProvider, set_at
from clusters.pools.spec import SIZE_FIELDS, PoolSpec, PoolStatus, changed_fields
from clusters.pools.syntax import split_taint

_GROUP = "cluster.x-k8s.io"
_NAME = r"[a-z0-9][-a-z0-9.]{0,252}"
_RESOURCE_ID = re.compile(rf"{re.escape(_GROUP)}/(?P<namespace>{_NAME})/(?P<cluster>{_NAME})")
_BOUNDS = {
    "min_count": f"{_GROUP}/cluster-api-autoscaler-node-group-min-size",
    "max_count": f"{_GROUP}/cluster-api-autoscaler-node-group-max-size",
}
# What the autoscaler is told that new nodes have, so that it can scale a pool up from none.
_CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
_SYNCED_DOMAINS = ("node-restriction.kubernetes.io", "node.cluster.x-k8s.io")
_ROLE_DOMAIN = "node-role.kubernetes.io"
_ROLLED_OUT = {"version", "infrastructure", "bootstrap", "failure_domain"}
_PACE = re.compile(r"([0-9]{1,9})(%?)")
_MACHINE_POOL = "MachinePool"


class _Reference(Wire, frozen=True):
    kind: str = ""
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


class _Bootstrap(Wire, frozen=True):
    config_ref: _Reference = _Reference()


class _Taint(Wire, frozen=True):
    key: str
    effect: str
    value: str = ""
    propagation: str = "Always"

    @property
    def plain(self) -> Taint:
        return Taint(self.key, self.value, self.effect)


class _Machine(Wire, frozen=True):
    version: str = ""
    failure_domain: str = ""
    bootstrap: _Bootstrap = _Bootstrap()
    infrastructure_ref: _Reference = _Reference()
    taints: tuple[_Taint, ...] = ()


class _Template(Wire, frozen=True):
    metadata: Metadata = Metadata()
    spec: _Machine = _Machine()


class _RollingUpdate(Wire, frozen=True):
    max_surge: int | str = 1
    max_unavailable: int | str = 0


class _Strategy(Wire, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: _RollingUpdate = _RollingUpdate()


class _Rollout(Wire, frozen=True):
    strategy: _Strategy | None = None


class _Selector(Wire, frozen=True):
    match_labels: dict[str, str] = {}


class _Spec(Wire, frozen=True):
    cluster_name: str
    template: _Template
    replicas: Count | None = None
    paused: bool = False
    selector: _Selector = _Selector()
    rollout: _Rollout = _Rollout()
    # Where v1beta1 has it.
    strategy: _Strategy = _Strategy()


class _Status(Wire, frozen=True):
    phase: str = ""
    ready_replicas: Count | None = None


class _Pool(Wire, frozen=True):
    kind: str
    metadata: Metadata
    spec: _Spec
    status: _Status = _Status()


def _tidy(text: str) -> str:
    return text if text.startswith(f"{_GROUP}/") else f"{_GROUP}/{text}"


class ClusterApi(ObjectProvider):
    key = "cluster-api"
    title = "Cluster API"
    kinds = ("MachineDeployment", _MACHINE_POOL)
    template_kinds = ("KubeadmConfigTemplate", "MachineTemplate", "MachinePool")
    linking = Linking(
        "cluster-api",
        "Cluster API",
        "Finds this cluster's MachineDeployments and MachinePools in the cluster that manages it.",
        resource_label="Cluster object",
        resource_help="Its namespace and name in the management cluster, such as default/prod.",
        resource_rule="Write NAMESPACE/NAME.",
        tidy=_tidy,
        through_cluster=True,
    )
    fields = {
        "name": Field(Access.READ_ONLY),
        "autoscaling": Field(Access.EDITABLE),
        "count": Field(Access.EDITABLE, required=True, low=0, high=5000, title="Replicas"),
        "min_count": Field(Access.EDITABLE, low=0, high=5000),
        "max_count": Field(Access.EDITABLE, low=0, high=5000),
        "node_labels": Field(Access.EDITABLE),
        "node_taints": Field(Access.EDITABLE),
        "kind": Field(Access.READ_ONLY),
        "version": Field(Access.READ_ONLY),
        "infrastructure": Field(Access.READ_ONLY),
        "bootstrap": Field(Access.READ_ONLY),
        "failure_domain": Field(Access.READ_ONLY),
        "strategy": Field(Access.READ_ONLY),
        "max_surge": Field(Access.READ_ONLY),
        "max_unavailable": Field(Access.READ_ONLY),
        "selector": Field(Access.READ_ONLY, title="Selects Machines by"),
        "initial_taints": Field(Access.READ_ONLY, title="Taints set only at first"),
        "capacity_labels": Field(Access.READ_ONLY, title="Labels told to the autoscaler"),
        "capacity_taints": Field(Access.READ_ONLY, title="Taints told to the autoscaler"),
        "sized_by": Field(Access.READ_ONLY),
        "topology": Field(Access.READ_ONLY, title="Owned by the topology of"),
        "paused": Field(Access.READ_ONLY),
    }

    def answers_for(self, resource_id: str) -> bool:
        return bool(_RESOURCE_ID.fullmatch(resource_id))

    def resource_id_of(self, document: Json) -> str:
        pool = msgspec.convert(document, _Pool, strict=False)
        return f"{_GROUP}/{pool.metadata.namespace or 'default'}/{pool.spec.cluster_name}"

    def namespace_of(self, resource_id: str) -> str:
        return resource_id.split("/")[1]

    def serves(self, resource_id: str, nodes: Sequence[Node]) -> bool:
        """A management cluster holds other clusters' pools, and perhaps its own."""
        _, namespace, cluster = resource_id.split("/")
        return any(
            node.annotations.get(CLUSTER_NAME) == cluster
            and node.annotations.get(CLUSTER_NAMESPACE, namespace) == namespace
            for node in nodes
        )

    def has_node(self, name: str, node: Node, pool_label: str) -> bool:
        return owning_pool(node) == name

    def made(self, node: Node) -> bool:
        return CLUSTER_NAME in node.annotations

    def cluster_named_by(self, node: Node) -> str:
        return node.annotations.get(CLUSTER_NAME) or node.labels.get(CLUSTER_NAME, "")

    def read(self, resource_id: str, raw: Json) -> PoolSpec:
        pool = msgspec.convert(raw, _Pool, strict=False)
        template = pool.spec.template
        low, high = (_number(pool.metadata.annotations.get(key, "")) for key in _BOUNDS.values())
        autoscaling = low is not None and high is not None
        spec = PoolSpec(
            pool.metadata.name,
            cluster=pool.spec.cluster_name,
            count=pool.spec.replicas,
            min_count=low if autoscaling else None,
            max_count=high if autoscaling else None,
            autoscaling=autoscaling,
            status=_status(pool),
            own=present(_own_fields(pool)),
        )
        taints = tuple(taint.plain for taint in template.spec.taints)
        return spec.with_marks(LabelsAndTaints(template.metadata.labels, taints))

    def placed(self, resource_id: str, spec: PoolSpec) -> PoolSpec:
        return msgspec.structs.replace(spec, cluster=resource_id.split("/")[2])

    def fixed_fields(self, spec: PoolSpec) -> Mapping[str, str]:
        fixed = {}
        if spec.own.get("kind") == _MACHINE_POOL:
            fixed["node_taints"] = "Cluster API takes no taints on a MachinePool. Set them in its bootstrap."
        if manager := spec.own.get("sized_by"):
            fixed |= dict.fromkeys(SIZE_FIELDS, f"Its size is managed by {manager}.")
        return fixed

    def owns_label(self, key: str) -> bool:
        return key.partition("/")[0] in (_GROUP, f"topology.{_GROUP}")

    def owns_taint(self, key: str) -> bool:
        return key.startswith((f"node.{_GROUP}/", "node.cloudprovider.kubernetes.io/"))

    def problems(
        self, before: PoolSpec | None, after: PoolSpec | None, others: Sequence[PoolSpec]
    ) -> Iterator[Problem]:
        if before is None or after is None:
            return
        if (owner := before.own.get("topology")) and changed_fields(before, after):
            rule = f"The topology of {owner} owns this pool, and would undo an edit. Edit its spec.topology."
            yield Problem("name", rule)
        for key in before.own.get("selector", "").split():
            if before.node_labels.get(key) != after.node_labels.get(key):
                yield Problem("node_labels", f"The pool selects its Machines by {key}, so it must stay.", key)

    def declared(self, spec: PoolSpec) -> LabelsAndTaints:
        if spec.own.get("kind") == _MACHINE_POOL:
            return LabelsAndTaints()
        initial = _taints(spec, "initial_taints")
        return LabelsAndTaints(_synced(spec), tuple(each for each in spec.node_taints if each not in initial))

    def new_node(self, spec: PoolSpec, members: Sequence[Node], cluster: Sequence[Node]) -> LabelsAndTaints:
        return LabelsAndTaints(_synced(spec), spec.node_taints)

    def inherited(self, current: PoolSpec, members: Sequence[Node]) -> LabelsAndTaints:
        """From the bootstrap template, which is not read: as nodes show it, or the autoscaler is told."""
        if members:
            found = LabelsAndTaints.shared_by(members)
        else:
            pairs = (text.partition("=") for text in current.own.get("capacity_labels", "").split(","))
            told = {key.strip(): value.strip() for key, equals, value in pairs if equals}
            usual = {OS_LABEL: "linux", ARCH_LABEL: "amd64"}
            taints = filter(is_lasting, _taints(current, "capacity_taints"))
            found = LabelsAndTaints(usual | told, tuple(taints))
        from_spec = MarkEdit(remove_labels=tuple(_synced(current)), remove_taints=current.node_taints)
        return from_spec.applied_to(found)

    def in_place(self, edit: MarkEdit, before: PoolSpec, after: PoolSpec) -> MarkEdit:
        if before.own.get("kind") == _MACHINE_POOL or "paused" in before.own:
            return MarkEdit()
        initial = {slot(taint) for spec in (before, after) for taint in _taints(spec, "initial_taints")}
        added = tuple(taint for taint in edit.add_taints if slot(taint) not in initial)
        removed = tuple(taint for taint in edit.remove_taints if slot(taint) not in initial)
        return MarkEdit(edit.set_labels, edit.remove_labels, added, removed)

    def replacement(self, before: PoolSpec, after: PoolSpec, members: Sequence[Node]) -> Replacement | None:
        if not _ROLLED_OUT.intersection(changed_fields(before, after)):
            return None
        names = tuple(node.name for node in members)
        if after.own.get("kind") == _MACHINE_POOL:
            return Replacement(names, remarks=("Its infrastructure provider decides whether, and how fast.",))
        if after.own.get("strategy") == "OnDelete":
            return Replacement(())
        surge = math.ceil(_share(after.own.get("max_surge", "1"), len(names)))
        unavailable = math.floor(_share(after.own.get("max_unavailable", "0"), len(names)))
        return Replacement(names, max(1, surge + unavailable))

    def unjudged(self, before: PoolSpec, after: PoolSpec) -> str:
        if before.own.get("bootstrap") != after.own.get("bootstrap"):
            return (
                "It has a new bootstrap template, which sets its nodes' labels and taints, and is not read."
            )
        if before.own.get("infrastructure") != after.own.get("infrastructure"):
            return "It has a new machine template, which sets its nodes' size and processor, and is not read."
        return ""

    def cautions(self, before: PoolSpec | None, after: PoolSpec) -> Iterator[str]:
        if before is None and "bootstrap" in after.own:
            yield "Its bootstrap template is not read. Labels or taints that it sets are not judged."
        edit = MarkEdit.between(before.marks if before else LabelsAndTaints(), after.marks)
        keys = [key for key in (*edit.set_labels, *edit.remove_labels) if not self.owns_label(key)]
        if unsynced := [key for key in keys if not _is_synced(key)]:
            yield (
                f"{listing(unsynced)} {agree(len(unsynced), 'reaches', 'reach')} Machines, but no node, old "
                f"or new. Cluster API copies to nodes only the labels under {_ROLE_DOMAIN}, "
                f"{listing(_SYNCED_DOMAINS)}, unless it runs with --additional-sync-machine-labels."
            )
        if edit.add_taints and not (before and before.node_taints):
            yield "Cluster API refuses these taints unless its feature gate MachineTaintPropagation is on."
        if "paused" in after.own:
            yield "The pool is paused, so nothing reaches its nodes until it is resumed."

    def merge_patch(self, raw: Json, before: PoolSpec, after: PoolSpec) -> Json:
        patch = self.marks_patch(raw, before, after, propagation="Always")
        changed = changed_fields(before, after)
        if "count" in changed:
            set_at(patch, ("spec", "replicas"), after.count)
        for name, key in _BOUNDS.items():
            if name in changed:
                bound = getattr(after, name)
                set_at(patch, ("metadata", "annotations", key), None if bound is None else str(bound))
        return patch


def _own_fields(pool: _Pool) -> dict[str, str]:
    machine, annotations = pool.spec.template.spec, pool.metadata.annotations
    strategy = pool.spec.rollout.strategy or pool.spec.strategy
    initial = [str(taint.plain) for taint in machine.taints if taint.propagation != "Always"]
    sized_by = annotations.get(f"{_GROUP}/replicas-managed-by")
    is_owned = f"topology.{_GROUP}/owned" in pool.metadata.labels
    own = {
        "kind": pool.kind,
        "version": machine.version,
        "infrastructure": str(machine.infrastructure_ref),
        "bootstrap": str(machine.bootstrap.config_ref),
        "failure_domain": machine.failure_domain,
        "selector": " ".join(sorted(pool.spec.selector.match_labels)),
        "initial_taints": ",".join(sorted(initial)),
        "capacity_labels": annotations.get(f"{_CAPACITY}labels", ""),
        "capacity_taints": annotations.get(f"{_CAPACITY}taints", ""),
        "sized_by": "" if sized_by in (None, "false") else sized_by or "its infrastructure provider",
        "topology": f"Cluster {pool.spec.cluster_name}" if is_owned else "",
        "paused": "yes" if pool.spec.paused or f"{_GROUP}/paused" in annotations else "",
    }
    if pool.kind != _MACHINE_POOL:
        own["strategy"] = strategy.type
        own["max_surge"] = str(strategy.rolling_update.max_surge)
        own["max_unavailable"] = str(strategy.rolling_update.max_unavailable)
    return own


def _status(pool: _Pool) -> PoolStatus:
    """A pool that is scaling or rolling out still takes edits, so it does not count as busy."""
    if pool.metadata.deletion_timestamp:
        return PoolStatus("Deleting", pool.status.ready_replicas)
    return PoolStatus("Failed" if pool.status.phase == "Failed" else "", pool.status.ready_replicas)


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None


def _share(pace: str, nodes: int) -> float:
    if (found := _PACE.fullmatch(pace)) is None:
        return 0
    return nodes * int(found[1]) / 100 if found[2] else int(found[1])


def _is_synced(key: str) -> bool:
    domain = key.partition("/")[0]
    return domain == _ROLE_DOMAIN or any(f".{domain}".endswith(f".{each}") for each in _SYNCED_DOMAINS)


def _synced(spec: PoolSpec) -> dict[str, str]:
    return {key: value for key, value in spec.node_labels.items() if _is_synced(key)}


def _taints(spec: PoolSpec, name: str) -> list[Taint]:
    return [Taint(*split_taint(text)) for text in spec.own.get(name, "").split(",") if text.strip()]
