"""Reads and edits NodePools, and says which nodes an edit makes Karpenter replace."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from clusters.analysis.selectors import holds, parse_int64
from clusters.analysis.wording import agree, count, listing
from clusters.errors import InputError
from clusters.kube.observation import Condition, Expression, Node, Taint
from clusters.kube.pool_names import DO_NOT_DISRUPT, KARPENTER_POOL_LABEL
from clusters.kube.quantities import parse_amount
from clusters.kube.wire import Json, Wire
from clusters.pools.marks import LabelsAndTaints, slot
from clusters.pools.providers.base import (
    ARCH_LABEL,
    OS_LABEL,
    SIZE_LABEL,
    ZONE_LABEL,
    Access,
    Field,
    Problem,
    Reach,
    Replacement,
    labels_from_elsewhere,
)
from clusters.pools.providers.cloud_forms import present
from clusters.pools.providers.objects import Count, Metadata, ObjectProvider, set_at
from clusters.pools.spec import MARK_FIELDS, PoolSpec, PoolStatus, changed_fields
from clusters.pools.syntax import parse_taint, split_taint

RESOURCE_ID = "karpenter.sh"
_CAPACITY_TYPE = "karpenter.sh/capacity-type"
_RESERVED_DOMAINS = ("karpenter.sh", "karpenter.k8s.aws", "karpenter.azure.com")
# What a NodePool allows when it says nothing.
_UNLIMITED = (
    Expression(ARCH_LABEL, "In", ("amd64", "arm64")),
    Expression(_CAPACITY_TYPE, "In", ("on-demand", "spot")),
)
# Labels that follow from the instance which is chosen.
_OF_INSTANCE = (
    *(SIZE_LABEL, ZONE_LABEL, "karpenter.k8s.aws/instance-", "karpenter.azure.com/sku-"),
    "eks.amazonaws.com/instance-",
)
_LABELS_BY_NODE_CLASS = {"NodeClass": {"eks.amazonaws.com/compute-type": "auto"}}
# A change to one of these changes the template's hash, so every node drifts.
_HASHED = {*MARK_FIELDS, "startup_taints", "node_class", "annotations", "expire_after", "grace_period"}
_LIMITS = {"cpu_limit": "cpu", "memory_limit": "memory"}
_QUANTITY = re.compile(r"[0-9]{1,12}(\.[0-9]{1,9})?([KMGTPE]i|[mkMGTPE])?")
_BUDGET = re.compile(r"([0-9]{1,9})(%?)")


class _Budget(Wire, frozen=True):
    nodes: str | int = "10%"
    reasons: tuple[str, ...] = ()
    schedule: str = ""


class _Disruption(Wire, frozen=True):
    budgets: tuple[_Budget, ...] = (_Budget(),)


class _NodeClass(Wire, frozen=True):
    kind: str = ""
    name: str = ""


class _Claim(Wire, frozen=True):
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    requirements: tuple[Expression, ...] = ()
    node_class_ref: _NodeClass = _NodeClass()
    expire_after: str = "720h"
    termination_grace_period: str = ""


class _Template(Wire, frozen=True):
    metadata: Metadata = Metadata()
    spec: _Claim = _Claim()


class _Spec(Wire, frozen=True):
    template: _Template
    disruption: _Disruption = _Disruption()
    limits: dict[str, str | int | float] = {}
    replicas: Count | None = None


class _Status(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()


class _NodePool(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec
    status: _Status = _Status()


class Karpenter(ObjectProvider):
    key = "karpenter"
    title = "Karpenter"
    kinds = ("NodePool",)
    template_kinds = ("NodeClass",)
    pool_label = KARPENTER_POOL_LABEL
    labels_reach = Reach.NO
    taints_reach = Reach.NO
    fields = {
        "name": Field(Access.READ_ONLY),
        "count": Field(Access.EDITABLE, required=True, low=0, high=5000, title="Replicas"),
        "node_labels": Field(Access.EDITABLE),
        "node_taints": Field(Access.EDITABLE),
        "requirements": Field(Access.READ_ONLY),
        "startup_taints": Field(
            Access.EDITABLE, title="Start-up taints", example="key=value:NoSchedule", is_long=True
        ),
        "cpu_limit": Field(Access.EDITABLE, title="CPU limit", example="No limit"),
        "memory_limit": Field(Access.EDITABLE, example="No limit"),
        "node_class": Field(Access.READ_ONLY),
        "drift_budgets": Field(Access.READ_ONLY),
        "scheduled_budgets": Field(Access.READ_ONLY),
        "expire_after": Field(Access.READ_ONLY),
        "grace_period": Field(Access.READ_ONLY, title="Termination grace period"),
        "annotations": Field(Access.READ_ONLY, title="Digest of annotations"),
    }

    def answers_for(self, resource_id: str) -> bool:
        return resource_id == RESOURCE_ID

    def resource_id_of(self, document: Json) -> str:
        return RESOURCE_ID

    def read(self, resource_id: str, raw: Json) -> PoolSpec:
        pool = msgspec.convert(raw, _NodePool, strict=False)
        template, claim = pool.spec.template, pool.spec.template.spec
        budgets = [
            each for each in pool.spec.disruption.budgets if "Drifted" in (each.reasons or ["Drifted"])
        ]
        own = {
            "startup_taints": " ".join(map(str, sorted(claim.startup_taints))),
            **{name: str(pool.spec.limits.get(key, "")) for name, key in _LIMITS.items()},
            "node_class": f"{claim.node_class_ref.kind} {claim.node_class_ref.name}".strip(),
            "drift_budgets": " ".join(str(each.nodes) for each in budgets if not each.schedule),
            "scheduled_budgets": "; ".join(f"{b.nodes} from {b.schedule}" for b in budgets if b.schedule),
            "expire_after": claim.expire_after,
            "grace_period": claim.termination_grace_period,
            "annotations": _digest(template.metadata.annotations),
        }
        spec = PoolSpec(
            pool.metadata.name,
            count=pool.spec.replicas,
            status=_status(pool),
            requirements=claim.requirements,
            own=present(own),
        )
        return spec.with_marks(LabelsAndTaints(template.metadata.labels, claim.taints))

    def fixed_fields(self, spec: PoolSpec) -> Mapping[str, str]:
        if spec.count is None:
            return {"count": "Karpenter sizes this pool for the pods that are waiting. Change its limits."}
        return dict.fromkeys(_LIMITS, "A NodePool with replicas takes no such limit.")

    def owns_label(self, key: str) -> bool:
        reserved = key.partition("/")[0].endswith(_RESERVED_DOMAINS) and key != _CAPACITY_TYPE
        return reserved or key == "kubernetes.io/hostname"

    def owns_taint(self, key: str) -> bool:
        return key.startswith("karpenter.sh/")

    def problems(
        self, before: PoolSpec | None, after: PoolSpec | None, others: Sequence[PoolSpec]
    ) -> Iterator[Problem]:
        if before is None or after is None:
            return
        changed = changed_fields(before, after)
        for name in _LIMITS:
            if name in changed and name in after.own and not _QUANTITY.fullmatch(after.own[name]):
                yield Problem(name, "Must be a quantity, such as 1000 or 512Gi.")
        if {"startup_taints", "node_taints"}.intersection(changed):
            yield from _startup_problems(after)

    def new_node(self, spec: PoolSpec, members: Sequence[Node], cluster: Sequence[Node]) -> LabelsAndTaints:
        """Start-up taints are left out: a node sheds them once it is ready."""
        kind = spec.own.get("node_class", "").partition(" ")[0]
        usual = {KARPENTER_POOL_LABEL: spec.name, **_LABELS_BY_NODE_CLASS.get(kind, {})}
        return LabelsAndTaints(usual | spec.node_labels, spec.node_taints)

    def inherited(self, current: PoolSpec, members: Sequence[Node]) -> LabelsAndTaints:
        labels = {OS_LABEL: "linux"} | labels_from_elsewhere(current, members).labels
        required = {each.key for each in current.requirements} - {OS_LABEL}
        return LabelsAndTaints({key: value for key, value in labels.items() if key not in required})

    def open_labels(self, spec: PoolSpec) -> Sequence[Expression]:
        limited = {each.key for each in spec.requirements}
        return [*_as_selector(spec.requirements), *(each for each in _UNLIMITED if each.key not in limited)]

    def chooses_label(self, key: str) -> bool:
        return key.startswith(_OF_INSTANCE)

    def replacement(self, before: PoolSpec, after: PoolSpec, members: Sequence[Node]) -> Replacement | None:
        changed = changed_fields(before, after)
        if _HASHED.intersection(changed):
            drifting = list(members)
        elif "requirements" in changed:
            drifting = [node for node in members if _meets(before, node) and not _meets(after, node)]
        else:
            return None
        names = tuple(node.name for node in drifting)
        return Replacement(names, _at_a_time(after, len(members)), tuple(_remarks(after, drifting)))

    def raises_bound(self, before: PoolSpec, after: PoolSpec) -> bool:
        for name, resource in _LIMITS.items():
            old, new = (parse_amount(resource, spec.own.get(name, "")) for spec in (before, after))
            if old is not None and (new is None or new > old):
                return True
        return False

    def cautions(self, before: PoolSpec | None, after: PoolSpec) -> Iterator[str]:
        earlier = _startup_texts(before) if before else []
        if added := [text for text in _startup_texts(after) if text not in earlier]:
            yield (
                f"A new node takes no other pods until something removes the start-up taint "
                f"{listing(added)}. Whatever removes it must tolerate it."
            )

    def merge_patch(self, raw: Json, before: PoolSpec, after: PoolSpec) -> Json:
        patch, changed = self.marks_patch(raw, before, after), changed_fields(before, after)
        if "count" in changed:
            set_at(patch, ("spec", "replicas"), after.count)
        for name, key in _LIMITS.items():
            if name in changed:
                set_at(patch, ("spec", "limits", key), after.own.get(name))
        if "startup_taints" in changed:
            taints = [msgspec.to_builtins(parse_taint(text)) for text in _startup_texts(after)]
            set_at(patch, ("spec", "template", "spec", "startupTaints"), taints or None)
        return patch

    def tidied(self, spec: PoolSpec) -> PoolSpec:
        texts = [text.replace("=:", ":") for text in _startup_texts(spec)]
        ordered = sorted(texts, key=lambda text: Taint(*split_taint(text)))
        return replace(spec, own=present(spec.own | {"startup_taints": " ".join(ordered)}))


def _status(pool: _NodePool) -> PoolStatus:
    if pool.metadata.deletion_timestamp:
        return PoolStatus("Deleting")
    for condition in pool.status.conditions:
        if condition.type == "Ready" and condition.status == "False":
            return PoolStatus("Failed", error=condition.message[:500] or "The NodePool is not ready.")
    return PoolStatus()


def _digest(annotations: dict[str, str]) -> str:
    if not annotations:
        return ""
    return hashlib.sha256(msgspec.json.encode(annotations, order="sorted")).hexdigest()[:12]


def _startup_texts(spec: PoolSpec) -> list[str]:
    return spec.own.get("startup_taints", "").replace(",", " ").split()


def _startup_problems(spec: PoolSpec) -> Iterator[Problem]:
    try:
        startup = [parse_taint(text) for text in _startup_texts(spec)]
    except InputError as error:
        yield Problem("startup_taints", str(error))
        return
    slots = [slot(taint) for taint in (*startup, *spec.node_taints)]
    if len(set(slots)) < len(slots):
        yield Problem("startup_taints", "Two taints or start-up taints have the same key and effect.")


def _as_selector(requirements: Sequence[Expression]) -> Iterator[Expression]:
    """Karpenter adds the operators Gte and Lte to those of a node selector."""
    for each in requirements:
        bound = parse_int64(each.values[0]) if each.values else None
        if each.operator == "Gte" and bound is not None:
            yield Expression(each.key, "Gt", (str(bound - 1),)) if bound else Expression(each.key, "Exists")
        elif each.operator == "Lte" and bound is not None:
            yield Expression(each.key, "Lt", (str(bound + 1),))
        else:
            yield each


def _meets(spec: PoolSpec, node: Node) -> bool:
    return all(holds(each, node.labels) for each in _as_selector(spec.requirements))


def _at_a_time(spec: PoolSpec, nodes: int) -> int:
    """The tightest budget wins, and a percentage is rounded up."""
    allowed = [nodes]
    for text in spec.own.get("drift_budgets", "").split():
        if found := _BUDGET.fullmatch(text):
            allowed.append(math.ceil(nodes * int(found[1]) / 100) if found[2] else int(found[1]))
    return min(allowed)


def _remarks(spec: PoolSpec, drifting: Sequence[Node]) -> Iterator[str]:
    if scheduled := spec.own.get("scheduled_budgets"):
        yield f"At set times, other disruption budgets apply too: {scheduled}."
    if held := [node.name for node in drifting if node.annotations.get(DO_NOT_DISRUPT) == "true"]:
        verb = agree(len(held), "has", "have")
        yield f"{count(len(held), 'node')} {verb} {DO_NOT_DISRUPT} and will wait: {listing(held)}."
    if "grace_period" not in spec.own:
        yield f"A PodDisruptionBudget, or a pod with {DO_NOT_DISRUPT}, can hold up a node's turn."
