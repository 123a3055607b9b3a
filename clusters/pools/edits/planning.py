"""Works out what an edit of a pool does to each of its nodes."""

from collections.abc import Callable, Iterable, Sequence

from clusters.kube.observation import Node
from clusters.pools.arrival import Arrival, arrival_of
from clusters.pools.edits.pools import NodeGroup, PoolEdit
from clusters.pools.marks import LabelsAndTaints, MarkEdit
from clusters.pools.providers import provider_for
from clusters.pools.providers.base import Provider
from clusters.pools.spec import PoolSpec


def plan_pool_edit(
    resource_id: str,
    before: PoolSpec | None,
    after: PoolSpec | None,
    members: Sequence[Node],
    also: MarkEdit | None = None,
    provider: Provider | None = None,
) -> PoolEdit:
    """`also` reaches marks that only some of the nodes have.

    `provider` is for a pool that is defined somewhere to which Everynode has no link.
    """
    provider = provider or provider_for(resource_id)
    arrival = arrival_of(provider, before, after, members) if before and after else Arrival()
    edit = arrival.in_place
    if also and not provider.manages_pools:
        edit |= also
    return PoolEdit(before, after, resource_id, group_nodes(members, lambda _: edit), arrival.replaced)


def group_nodes(nodes: Iterable[Node], edit_for: Callable[[Node], MarkEdit]) -> tuple[NodeGroup, ...]:
    groups: dict[tuple[object, ...], NodeGroup] = {}
    for node in nodes:
        edit = edit_for(node)
        before = edit.touched(LabelsAndTaints.of(node))
        shape = (id(edit), before.taints, *before.labels.items())
        if shape not in groups:
            groups[shape] = NodeGroup({}, before, edit.touched(edit.applied_to(before)))
        groups[shape].nodes[node.name] = node.uid
    return tuple(groups.values())
