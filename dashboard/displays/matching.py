"""How many nodes a selector matches, for the forms in which one is typed."""

from collections import Counter
from difflib import get_close_matches
from typing import NamedTuple

from clusters.analysis.selectors import parse_selector, selects
from clusters.models import Node
from clusters.models.cluster import ClusterQuerySet

# A label that differs on every node, such as its host name, would crowd out the likely ones.
_LABELS_COMPARED = 500


class Matching(NamedTuple):
    nodes: int
    of_nodes: int
    clusters: int
    # With no match: a label that some nodes have, and that is spelt much like the selector.
    likely: str = ""


def matching_nodes(selector: str, clusters: ClusterQuerySet) -> Matching:
    expressions = parse_selector(selector)
    rows = list(Node.objects.current().filter(cluster__in=clusters).values_list("cluster", "labels"))
    matched = [pk for pk, labels in rows if selects(expressions, labels)]
    if matched:
        return Matching(len(matched), len(rows), len(set(matched)))
    seen = Counter(f"{key}={value}" for _, labels in rows for key, value in labels.items())
    common = [label for label, _ in seen.most_common(_LABELS_COMPARED)]
    unknown = [term for term in map(str.strip, selector.split(",")) if term not in seen]
    close = get_close_matches(unknown[0], common, n=1, cutoff=0.8) if unknown else []
    return Matching(0, len(rows), 0, close[0] if close else "")
