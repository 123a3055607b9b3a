"""How an edit of a pool's spec gets to its nodes: in place, on new nodes only, or by replacing them."""

from collections.abc import Sequence

from clusters.analysis.wording import count, listing
from clusters.kube.observation import DaemonSet, Node, Value
from clusters.pools.marks import MarkEdit
from clusters.pools.providers.base import Provider, Reach, Replacement
from clusters.pools.spec import PoolSpec

IN_PLACE, NEW_NODES_ONLY, REPLACEMENT = "in_place", "new_nodes_only", "replacement"


class Arrival(Value, frozen=True):
    # One of the three above, or "" if the edit changes nothing about a node.
    way: str = ""
    sentence: str = ""
    # What happens to the nodes that exist, and stay.
    in_place: MarkEdit = MarkEdit()
    replacement: Replacement | None = None

    @property
    def replaced(self) -> tuple[str, ...]:
        return self.replacement.nodes if self.replacement else ()


def arrival_of(provider: Provider, before: PoolSpec, after: PoolSpec, members: Sequence[Node]) -> Arrival:
    whole = MarkEdit.between(*(provider.new_node(spec, members, ()) for spec in (before, after)))
    replacement = provider.replacement(before, after, members)
    if replacement and replacement.nodes:
        # Labels that follow from the machine arrive with the new one.
        own = MarkEdit.between(provider.declared(before), provider.declared(after))
        return Arrival(
            REPLACEMENT, describe_replacement(replacement), provider.in_place(own, before, after), replacement
        )
    in_place = provider.in_place(whole, before, after)
    # A replacement of no nodes is an edit of the machine that the platform does not roll out.
    if whole == MarkEdit() and replacement is None:
        return Arrival()
    if not members:
        return Arrival(NEW_NODES_ONLY, "The pool has no nodes, so the edit arrives on new nodes only.")
    if in_place == MarkEdit():
        return Arrival(
            NEW_NODES_ONLY, "The edit arrives on new nodes only. Existing nodes keep what they have."
        )
    return Arrival(IN_PLACE, _describe_in_place(provider, whole, in_place, len(members)), in_place)


def describe_replacement(replacement: Replacement) -> str:
    nodes, pace = len(replacement.nodes), replacement.at_a_time
    if pace == 0:
        return f"This replaces {count(nodes, 'node')}, but not until its disruption budget allows any."
    if pace is None or nodes == 1:
        return f"This replaces {count(nodes, 'node')}."
    return f"This replaces {count(nodes, 'node')}, {min(pace, nodes):,} at a time."


def crowding_caution(arrival: Arrival, wanted: Sequence[DaemonSet]) -> str:
    """`wanted` are the DaemonSets that run on new nodes."""
    names = [daemonset.subject for daemonset in wanted if not daemonset.priority_class]
    if not (arrival.replaced and names):
        return ""
    return (
        f"With no priority class, {listing(names)} can be left Pending: the pods that move to a new node "
        "may fill it first."
    )


def _describe_in_place(provider: Provider, whole: MarkEdit, in_place: MarkEdit, nodes: int) -> str:
    reaches = [
        *([provider.labels_reach] if in_place.set_labels or in_place.remove_labels else []),
        *([provider.taints_reach] if in_place.add_taints or in_place.remove_taints else []),
    ]
    subject = "The edit" if in_place == whole else "Part of the edit"
    where = f"in place, on {count(nodes, 'node')}"
    if Reach.PROBABLY in reaches:
        sentence = f"{subject} is expected to arrive {where}. The nodes are checked afterwards."
    else:
        sentence = f"{subject} arrives {where}."
    if in_place == whole:
        return sentence
    left = [key for key in (*whole.set_labels, *whole.remove_labels) if key not in _label_keys(in_place)]
    left += [
        str(t) for t in (*whole.add_taints, *whole.remove_taints) if not in_place.touches(t.key, t.effect)
    ]
    return f"{sentence} For {listing(left)}, it arrives on new nodes only."


def _label_keys(edit: MarkEdit) -> tuple[str, ...]:
    return (*edit.set_labels, *edit.remove_labels)
