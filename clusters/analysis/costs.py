"""What agents cost: the share of each kind of node that DaemonSets set aside."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from clusters.analysis.nodes import instance_type_of
from clusters.kube.claims import FINISHED_PHASES
from clusters.kube.observation import Node, Pod, Value
from clusters.kube.pool_names import pool_of
from clusters.kube.quantities import CPU, MEMORY, PODS, format_amount

COSTED = (CPU, MEMORY, PODS)


class Cost(Value, frozen=True):
    """Summed over the nodes of one pool and instance type."""

    pool: str
    instance_type: str
    nodes: int
    requested: dict[str, int]
    allocatable: dict[str, int]

    def percent(self, resource: str) -> float | None:
        whole = self.allocatable.get(resource)
        return round(100 * self.requested.get(resource, 0) / whole, 1) if whole else None

    @property
    def percents(self) -> dict[str, float | None]:
        return {resource: self.percent(resource) for resource in COSTED}

    @property
    def per_node(self) -> list[tuple[float | None, str]]:
        """For each costed resource, its percentage and the mean amount on a node."""
        means = {resource: round(self.requested[resource] / self.nodes) for resource in COSTED}
        return [(self.percent(resource), format_amount(resource, mean)) for resource, mean in means.items()]


class CostChange(Value, frozen=True):
    pool: str
    instance_type: str
    # None where there is no such node.
    before: Cost | None = None
    after: Cost | None = None


def kind_of(node: Node, pool_label: str = "") -> tuple[str, str]:
    return pool_of(node, pool_label), instance_type_of(node)


def agent_costs(nodes: Sequence[Node], pods: Iterable[Pod], pool_label: str = "") -> list[Cost]:
    """Counts one pod for each DaemonSet on a node, even if it is waiting for room."""
    kinds = {node.name: kind_of(node, pool_label) for node in nodes if node.allocatable}
    allocatable: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for node in nodes:
        if node.name in kinds:
            allocatable[kinds[node.name]].update({name: node.allocatable.get(name, 0) for name in COSTED})
    claims = {
        (pod.node_name, pod.owner_uid): pod.claim
        for pod in pods
        if pod.claim and pod.node_name in kinds and not pod.gone_by and pod.phase not in FINISHED_PHASES
    }
    requested = {kind: dict.fromkeys(COSTED, 0) for kind in allocatable}
    for (name, _), claim in claims.items():
        total = requested[kinds[name]]
        total[CPU] += claim.cpu
        total[MEMORY] += claim.memory
        total[PODS] += claim.pods
    sizes = Counter(kinds.values())
    return [Cost(*kind, sizes[kind], requested[kind], dict(allocatable[kind])) for kind in sorted(sizes)]


def cost_changes(before: Iterable[Cost], after: Iterable[Cost]) -> tuple[CostChange, ...]:
    """Leaves out the kinds of node whose shares stay as they are."""
    was = {(cost.pool, cost.instance_type): cost for cost in before}
    becomes = {(cost.pool, cost.instance_type): cost for cost in after}
    return tuple(
        CostChange(*kind, was.get(kind), becomes.get(kind))
        for kind in sorted(was.keys() | becomes.keys())
        if was.get(kind) != becomes.get(kind)
    )
