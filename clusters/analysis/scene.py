"""The released names of what is now in `clusters.analysis.index`."""

from clusters.analysis.index import LONG_AGO, ClusterIndex, IndexedDaemonSet, latest

Scene = ClusterIndex
Agent = IndexedDaemonSet

__all__ = ["LONG_AGO", "Agent", "Scene", "latest"]
