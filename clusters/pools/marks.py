"""Labels and taints taken together, and edits to them."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from msgspec.structs import replace

from clusters.analysis.taints import is_lasting
from clusters.kube.observation import Node, Taint, Value

HOSTNAME_LABEL = "kubernetes.io/hostname"


def slot(taint: Taint) -> tuple[str, str]:
    """A node holds at most one taint for each key and effect."""
    return taint.key, taint.effect


class Marks(Value, frozen=True):
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls(node.labels, node.taints)

    @classmethod
    def shared_by(cls, nodes: Sequence[Node]) -> Self:
        """Leaves out what no new node would have: a host name, a cordon, the taints of a sick node."""
        if not nodes:
            return cls()
        labels, taints = set(nodes[0].labels.items()), set(nodes[0].taints)
        for node in nodes:
            labels.intersection_update(node.labels.items())
            taints.intersection_update(node.taints)
        return cls(
            {key: value for key, value in sorted(labels) if key != HOSTNAME_LABEL},
            tuple(sorted(filter(is_lasting, taints))),
        )

    @classmethod
    def on_some(cls, nodes: Sequence[Node]) -> tuple[Counter[tuple[str, str]], Counter[Taint]]:
        """The labels and the lasting taints that not all of the nodes have, with how many do."""
        labels = Counter(pair for node in nodes for pair in node.labels.items())
        taints = Counter(taint for node in nodes for taint in node.taints if is_lasting(taint))
        return (
            Counter({pair: number for pair, number in labels.items() if number < len(nodes)}),
            Counter({taint: number for taint, number in taints.items() if number < len(nodes)}),
        )

    def on(self, node: Node) -> Node:
        return replace(node, labels=self.labels, taints=self.taints)

    def lines(self) -> list[str]:
        return [*(f"{key}={value}" for key, value in self.labels.items()), *map(str, self.taints)]


class MarkEdit(Value, frozen=True):
    """Removals happen first. A taint to remove is matched by key and, if it has one, by effect."""

    set_labels: dict[str, str] = {}
    remove_labels: tuple[str, ...] = ()
    add_taints: tuple[Taint, ...] = ()
    remove_taints: tuple[Taint, ...] = ()

    @classmethod
    def between(cls, before: Marks, after: Marks) -> Self:
        kept = set(map(slot, after.taints))
        return cls(
            {key: value for key, value in after.labels.items() if before.labels.get(key) != value},
            tuple(key for key in before.labels if key not in after.labels),
            tuple(taint for taint in after.taints if taint not in before.taints),
            tuple(taint for taint in before.taints if slot(taint) not in kept),
        )

    def __or__(self, other: "MarkEdit") -> "MarkEdit":
        return MarkEdit(
            self.set_labels | other.set_labels,
            tuple(dict.fromkeys((*self.remove_labels, *other.remove_labels))),
            tuple({slot(taint): taint for taint in (*self.add_taints, *other.add_taints)}.values()),
            tuple(dict.fromkeys((*self.remove_taints, *other.remove_taints))),
        )

    def applied_to(self, marks: Marks) -> Marks:
        labels = {key: value for key, value in marks.labels.items() if key not in self.remove_labels}
        kept = (taint for taint in marks.taints if not self.touches(*slot(taint)))
        return Marks(labels | self.set_labels, (*kept, *self.add_taints))

    def touched(self, marks: Marks) -> Marks:
        """The part of `marks` that this edit is about, in a form that can be compared."""
        keys = sorted({*self.set_labels, *self.remove_labels})
        return Marks(
            {key: marks.labels[key] for key in keys if key in marks.labels},
            tuple(sorted(taint for taint in marks.taints if self.touches(*slot(taint)))),
        )

    def touches(self, key: str, effect: str) -> bool:
        return any(
            other.key == key and other.effect in ("", effect)
            for other in (*self.add_taints, *self.remove_taints)
        )
