"""How things stood before a change, which is what its outcome is judged against."""

import msgspec

from clusters.analysis.nodes import live_nodes
from clusters.analysis.vocabulary import State
from clusters.kube.observation import Observation, Value
from clusters.models import Cluster, NodeState
from clusters.pools.edits import Edit, PoolEdit
from clusters.pools.outcome import Standing, standings

TROUBLED = (State.FAILING, State.MISSING, State.PENDING)


class Baseline(Value, frozen=True):
    nodes: tuple[str, ...] = ()
    standings: dict[str, Standing] = {}
    # For an edit of a DaemonSet: its state on each node where it was already in trouble.
    troubled: dict[str, str] = {}


def take_baseline(cluster: Cluster, edit: Edit, observation: Observation) -> object:
    if isinstance(edit, PoolEdit):
        names, troubled = tuple(edit.members), {}
    else:
        names = tuple(node.name for node in live_nodes(observation))
        troubled = states_of(cluster, edit.target.uid, TROUBLED)
    return msgspec.to_builtins(Baseline(names, standings(edit, observation, set(names)), troubled))


def states_of(cluster: Cluster, uid: str, among: tuple[State, ...]) -> dict[str, str]:
    rows = NodeState.objects.filter(daemonset__cluster=cluster, daemonset__uid=uid, state__in=among)
    return dict(rows.values_list("node__name", "state"))
