"""What happened to a node between two sightings of it."""

from collections.abc import Iterator
from typing import NamedTuple

from clusters.analysis.drift import SOFTWARE_FIELDS
from clusters.analysis.memory import has_rebooted
from clusters.analysis.nodes import is_ready, why_down
from clusters.analysis.vocabulary import EventKind
from clusters.analysis.wording import listing
from clusters.kube.observation import Node

_CHANGES_SHOWN = 6


class Happening(NamedTuple):
    kind: EventKind
    message: str


def node_changes(before: Node, after: Node) -> Iterator[Happening]:
    if has_rebooted(before.info.boot_id, after.info.boot_id):
        yield Happening(EventKind.REBOOT, "Rebooted.")
    upgrades = [
        f"{word} from {old} to {new}"
        for field, word in SOFTWARE_FIELDS.items()
        if (old := getattr(before.info, field)) and (new := getattr(after.info, field)) and old != new
    ]
    if upgrades:
        yield Happening(EventKind.UPGRADE, f"Changed {listing(upgrades, _CHANGES_SHOWN)}.")
    if labels := _difference("Labels", _label_texts(before), _label_texts(after)):
        yield Happening(EventKind.LABELS, labels)
    if taints := _difference("Taints", set(map(str, before.taints)), set(map(str, after.taints))):
        yield Happening(EventKind.TAINTS, taints)
    if is_ready(after) and not is_ready(before):
        yield Happening(EventKind.NODE_READY, "Became Ready.")
    elif is_ready(before) and not is_ready(after):
        yield Happening(EventKind.NODE_DOWN, f"Stopped being Ready. {why_down(after)}")


def _label_texts(node: Node) -> set[str]:
    return {f"{key}={value}" for key, value in node.labels.items()}


def _difference(noun: str, before: set[str], after: set[str]) -> str:
    changes = {"added": sorted(after - before), "removed": sorted(before - after)}
    parts = [f"{verb} {listing(items, _CHANGES_SHOWN)}" for verb, items in changes.items() if items]
    return f"{noun}: {'; '.join(parts)}." if parts else ""
