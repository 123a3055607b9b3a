"""What the requirements make of a cell of the coverage matrix."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from clusters.models import RequirementStanding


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

    def of(self, cluster_id: int, subject: str, pool: str | None = None) -> Stake:
        """In one pool or, with None, the whole cluster. Of several requirements, the least met counts."""
        rows = self._standings[cluster_id, subject]
        if pool is None:
            return max((Stake(*map(row.total, Stake._fields)) for row in rows), default=Stake())
        return max((Stake(**row.pools.get(pool, {})) for row in rows), default=Stake())
