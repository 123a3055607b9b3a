"""The released names of what is now in `clusters.analysis.index`.

Released functions that take a ClusterIndex still call that argument `scene`.
"""

from datetime import datetime

from clusters.analysis.index import LONG_AGO, ClusterIndex, IndexedDaemonSet, latest
from clusters.kube.observation import DaemonSet, Node

Scene = ClusterIndex


class Agent(IndexedDaemonSet):
    def __init__(self, daemonset: DaemonSet, scene: Scene) -> None:
        super().__init__(daemonset, scene)

    def note_podless(self, node: Node) -> datetime:
        """The time that grace runs from. It is the assessment that remembers it."""
        return latest(self.podless_since(node), node.created_at, self.revised_at)


__all__ = ["LONG_AGO", "Agent", "Scene", "latest"]
