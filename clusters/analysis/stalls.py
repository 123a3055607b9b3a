"""Whether a rolling update can go on, counting its budget as the controller does."""

from datetime import datetime, timedelta
from typing import NamedTuple

from clusters.analysis.index import IndexedDaemonSet, latest
from clusters.analysis.nodes import Liveness, liveness, ready_condition
from clusters.analysis.placement import desired_on
from clusters.analysis.selectors import parse_int64
from clusters.analysis.states import refusal
from clusters.analysis.verdicts import NodeVerdict
from clusters.analysis.vocabulary import BROKEN_STATES, State
from clusters.analysis.wording import agree, count, listing, sentence
from clusters.kube.observation import DaemonSet, Observation, Pod

_STILLNESS = timedelta(minutes=10)
_STUCK_WORDS = {State.NODE_DOWN: "down", State.MISSING: "without a pod"}


class Stall(NamedTuple):
    nodes: tuple[str, ...]
    summary: str


class Budget(NamedTuple):
    surge: bool
    size: int

    def __str__(self) -> str:
        return f"{'maxSurge' if self.surge else 'maxUnavailable'} {self.size}"


def budget_of(daemonset: DaemonSet, desired: int) -> Budget:
    if surge := _scaled(daemonset.max_surge, desired):
        return Budget(True, surge)
    return Budget(False, _scaled(daemonset.max_unavailable, desired) or 1)


def _scaled(amount: int | str, desired: int) -> int:
    if isinstance(amount, int):
        return amount
    number = parse_int64(amount.removesuffix("%")) or 0
    return -(-number * desired // 100) if amount.endswith("%") else number


def find_stall(
    agent: IndexedDaemonSet, verdicts: dict[str, NodeVerdict], old: list[str], desired: int
) -> Stall | None:
    """`old` names the desired, live nodes that hold a pod of an older revision."""
    budget = budget_of(agent.daemonset, desired)
    holders = [name for name, verdict in verdicts.items() if _holds_budget(agent, name, verdict, budget)]
    stuck = [name for name in holders if _is_stuck(agent, name, verdicts[name], budget)]
    waiting = {name for name in old if verdicts[name].state is not State.STARTING}
    if stuck and waiting and (len(stuck) >= budget.size or set(old) <= set(stuck)):
        return Stall(tuple(stuck), _held_summary(agent, verdicts, stuck, budget, len(old)))

    patience = _STILLNESS + agent.min_ready + timedelta(seconds=agent.daemonset.termination_grace_seconds)
    if not agent.index.clock.is_past(_last_movement(agent), patience):
        return None
    minutes = patience // timedelta(minutes=1)
    summary = f"Nothing has moved for over {minutes} minutes, with {count(len(old), 'old pod')} left."
    if holders:
        summary += f" The budget ({budget}) is in use on {listing(holders)}. {verdicts[holders[0]].detail}"
    elif agent.failed_create:
        summary += " " + sentence(f"New pods are refused: {refusal(agent)}")
    return Stall(tuple(holders), summary)


def foresee_stall(daemonset: DaemonSet, observation: Observation) -> str:
    """A sentence if down nodes would hold the whole budget of a rollout of this template, else ""."""
    desired = desired_on(daemonset.scheduling, observation.nodes)
    budget = budget_of(daemonset, len(desired))
    with_pod = {pod.node_name for pod in observation.pods if pod.owner_uid == daemonset.uid}
    life = {node.name: liveness(node, observation.cluster_time) for node in observation.nodes}

    def holds(name: str) -> bool:
        # A silent kubelet never confirms that its pod has gone, so even an undesired node counts.
        return name in desired or (name in with_pod and life[name] is Liveness.SILENT)

    stuck = [name for name, each in life.items() if each.is_down and holds(name)]
    # Under surge the controller drops a down node's old pod at once, which frees the budget.
    if daemonset.strategy == "OnDelete" or budget.surge or len(stuck) < budget.size or with_pod <= set(stuck):
        return ""
    return (
        f"The rollout is likely to stall: {listing(stuck)} {agree(len(stuck), 'is', 'are')} down, and would "
        f"hold the whole budget ({budget}). New pods still start on nodes that have none."
    )


def _staying(agent: IndexedDaemonSet, name: str) -> list[Pod]:
    return [pod for pod in agent.pods.get(name, ()) if pod.gone_by is None]


def _holds_budget(agent: IndexedDaemonSet, name: str, verdict: NodeVerdict, budget: Budget) -> bool:
    if not verdict.desired and name not in agent.pods:
        return False
    pods = _staying(agent, name)
    if not budget.surge:
        return len(pods) != 1 or not agent.is_available(pods[0])
    new = [pod for pod in pods if agent.is_updated(pod)]
    return 0 < len(new) < len(pods) and not any(map(agent.is_available, new))


def _is_stuck(agent: IndexedDaemonSet, name: str, verdict: NodeVerdict, budget: Budget) -> bool:
    if verdict.state is State.NODE_DOWN:
        return True
    # The controller replaces an unavailable old pod whatever the budget, so that one is about to move.
    pods = _staying(agent, name)
    return verdict.state in BROKEN_STATES and (budget.surge or all(map(agent.is_updated, pods)))


def _last_movement(agent: IndexedDaemonSet) -> datetime:
    termination = timedelta(seconds=agent.daemonset.termination_grace_seconds)
    moves: list[datetime | None] = [agent.revised_at]
    for pod in agent.all_pods():
        if pod.gone_by:
            moves.append(pod.gone_by - termination)
        # A node that joined since gets the new revision without the rollout moving.
        elif (
            agent.is_updated(pod) and latest(agent.index.nodes[pod.node_name].created_at) <= agent.revised_at
        ):
            moves += [pod.created_at, pod.ready_changed_at if pod.ready else None]
    return latest(*moves)


def _held_summary(
    agent: IndexedDaemonSet, verdicts: dict[str, NodeVerdict], stuck: list[str], budget: Budget, old: int
) -> str:
    states = dict.fromkeys(verdicts[name].state for name in stuck)
    condition = " or ".join(_STUCK_WORDS.get(state, state.value) for state in states)
    share = "the whole budget" if len(stuck) >= budget.size else "the rest of the rollout"
    first = verdicts[stuck[0]]
    cause = _when_it_went_down(agent, stuck[0]) if first.state is State.NODE_DOWN else first.detail
    return (
        f"{listing(stuck)} {agree(len(stuck), 'is', 'are')} {condition} and "
        f"{agree(len(stuck), 'holds', 'hold')} {share} ({budget}), with {count(old, 'old pod')} left. {cause}"
    )


def _when_it_went_down(agent: IndexedDaemonSet, name: str) -> str:
    condition = ready_condition(agent.index.nodes[name])
    down_at = (condition and condition.last_transition_time) or agent.index.now
    pods = agent.pods.get(name, ())
    if any(pod.bound and agent.is_updated(pod) and latest(pod.created_at) <= down_at for pod in pods):
        return f"{name} went down after it got the new revision, which may be the cause."
    return f"{name} went down before it got the new revision."
