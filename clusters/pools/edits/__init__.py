"""Everything that can be proposed. An edit holds its target as it was previewed, and nothing secret."""

from clusters.pools.edits.differences import Difference
from clusters.pools.edits.objects import (
    DAEMONSET,
    RESTARTED_AT,
    RUNTIME_CLASS,
    ObjectEdit,
    Restart,
    RevisionRef,
    Rollback,
    Target,
    TolerationEdit,
)
from clusters.pools.edits.planning import group_nodes, plan_pool_edit
from clusters.pools.edits.pools import NodeGroup, PoolEdit

Edit = PoolEdit | ObjectEdit

__all__ = [
    "DAEMONSET",
    "RESTARTED_AT",
    "RUNTIME_CLASS",
    "Difference",
    "Edit",
    "NodeGroup",
    "ObjectEdit",
    "PoolEdit",
    "Restart",
    "RevisionRef",
    "Rollback",
    "Target",
    "TolerationEdit",
    "group_nodes",
    "plan_pool_edit",
]
