"""Labels and taints taken together, and edits to them."""

from collections import Counter
from collections.abc import Sequence
from typing import Self, TypeVar

from msgspec.structs import replace

from clusters.analysis.taints import is_lasting
from clusters.kube.observation import Node, Taint, Value

HOSTNAME_LABEL = "kubernetes.io/hostname"
_Mark = TypeVar("_Mark")


def slot(taint: Taint) -> tuple[str, str]:
    """A node holds at most one taint for each key and effect."""
    return taint.key, taint.effect


class LabelsAndTaints(Value, frozen=True):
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

    def on(self, node: Node) -> Node:
        return replace(node, labels=self.labels, taints=self.taints)

    def lines(self) -> list[str]:
        return [*(f"{key}={value}" for key, value in self.labels.items()), *map(str, self.taints)]


def uneven_labels(nodes: Sequence[Node]) -> Counter[tuple[str, str]]:
    return _on_only_some(Counter(pair for node in nodes for pair in node.labels.items()), len(nodes))


def uneven_taints(nodes: Sequence[Node]) -> Counter[Taint]:
    lasting = Counter(taint for node in nodes for taint in node.taints if is_lasting(taint))
    return _on_only_some(lasting, len(nodes))


def _on_only_some(marks: Counter[_Mark], nodes: int) -> Counter[_Mark]:
    return Counter({mark: number for mark, number in marks.items() if number < nodes})


class MarkEdit(Value, frozen=True):
    """Removals happen first. A taint to remove is matched by key and, if it has one, by effect."""

    set_labels: dict[str, str] = {}
    remove_labels: tuple[str, ...] = ()
    add_taints: tuple[Taint, ...] = ()
    remove_taints: tuple[Taint, ...] = ()

    @classmethod
    def between(cls, before: LabelsAndTaints, after: LabelsAndTaints) -> Self:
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

    def applied_to(self, marks: LabelsAndTaints) -> LabelsAndTaints:
        labels = {key: value for key, value in marks.labels.items() if key not in self.remove_labels}
        kept = (taint for taint in marks.taints if not self.touches(*slot(taint)))
        return LabelsAndTaints(labels | self.set_labels, (*kept, *self.add_taints))

    def touched(self, marks: LabelsAndTaints) -> LabelsAndTaints:
        """The part of `marks` that this edit is about, in a form that can be compared."""
        keys = sorted({*self.set_labels, *self.remove_labels})
        return LabelsAndTaints(
            {key: marks.labels[key] for key in keys if key in marks.labels},
            tuple(sorted(taint for taint in marks.taints if self.touches(*slot(taint)))),
        )

    def touches(self, key: str, effect: str) -> bool:
        return any(
            other.key == key and other.effect in ("", effect)
            for other in (*self.add_taints, *self.remove_taints)
        )


# Its released name.
Marks = LabelsAndTaints
