"""What the requirements make of a cell of the coverage matrix."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from clusters.models import DaemonSet, RequirementStanding


class Stake(NamedTuple):
    """Counts of nodes. The missing ones are among the required."""

    missing: int = 0
    required: int = 0
    waived: int = 0


class Stakes:
    def __init__(self, cluster_ids: Iterable[int]) -> None:
        self._standings = defaultdict(list)
        for row in RequirementStanding.objects.filter(cluster__in=cluster_ids).select_related("requirement"):
            for subject in row.requirement.daemonsets:
                self._standings[row.cluster_id, subject].append(row)
        self._pools = _pools_of_variants(self._standings)

    def of(self, cluster_id: int, subject: str, pool: str | None = None) -> Stake:
        """In one pool or, with None, the whole cluster. Of several requirements, the least met counts."""
        rows = [row for row in self._standings[cluster_id, subject] if self._falls_to(subject, row, pool)]
        if pool is None:
            return max((Stake(*map(row.total, Stake._fields)) for row in rows), default=Stake())
        return max((Stake(**row.pools.get(pool, {})) for row in rows), default=Stake())

    def _falls_to(self, subject: str, row: RequirementStanding, pool: str | None) -> bool:
        """Any one variant meets a requirement, so one that leaves a place to another is not at fault."""

        def is_meant(variant: str) -> bool:
            pools = self._pools.get((row.cluster_id, variant), set())
            return bool(pools) if pool is None else pool in pools

        return is_meant(subject) or not any(map(is_meant, row.requirement.daemonsets))


def _pools_of_variants(
    standings: Mapping[tuple[int, str], list[RequirementStanding]],
) -> dict[tuple[int, str], set[str]]:
    """By cluster and DaemonSet, the pools that it selects."""
    places = [key for key, rows in standings.items() if any(row.requirement.daemonsets[1:] for row in rows)]
    variants = DaemonSet.objects.current().filter(
        cluster__in={cluster for cluster, _ in places},
        name__in={subject.partition("/")[2] for _, subject in places},
    )
    return {
        (cluster, f"{namespace}/{name}"): {pool for pool, numbers in counts.items() if numbers["eligible"]}
        for cluster, namespace, name, counts in variants.values_list(
            "cluster", "namespace", "name", "pool_counts"
        )
    }
