"""One node, in words."""

from collections import Counter
from collections.abc import Iterable
from urllib.parse import urlencode

from clusters.analysis.vocabulary import State
from clusters.analysis.wording import count, listing
from clusters.models import Node, NodeState
from dashboard.displays.inventory import ATTRIBUTES, IDENTIFIERS
from dashboard.displays.node_map import by_state


def node_headline(node: Node, states: Iterable[NodeState]) -> str:
    counts = Counter(each.state for each in states if each.state != State.EXCLUDED)
    if node.cluster.is_unknown or not counts:
        return ""
    if counts.keys() == {State.NODE_DOWN}:
        return f"The node is down, so nothing is known of its {count(counts.total(), 'agent')}."
    parts = [f"{number} {state.replace('_', ' ')}" for state, number in by_state(counts)]
    return f"{count(counts.total(), 'agent')} could run here: {listing(parts, len(parts))}."


def system_facts(node: Node) -> list[tuple[str, str, str]]:
    """Each fact's label and value, and the query that lists the nodes which share it."""
    return [
        (label, getattr(node, name), urlencode({name if name in ATTRIBUTES else "q": getattr(node, name)}))
        for name, label in (ATTRIBUTES | IDENTIFIERS).items()
        if name != "pool"
    ]
