"""The controller's own counters: a fallback where pods or nodes are lacking, and otherwise a cross-check."""

from operator import attrgetter

from clusters.analysis.index import IndexedDaemonSet, latest
from clusters.analysis.verdicts import Coverage, DaemonSetVerdict, NodeVerdict, Progress
from clusters.analysis.vocabulary import Health
from clusters.analysis.wording import count


def judge_from_counters(agent: IndexedDaemonSet, lacking: str) -> DaemonSetVerdict:
    daemonset = agent.daemonset
    status = daemonset.status
    desired, available = status.desired_number_scheduled, status.number_available
    old = max(status.current_number_scheduled - status.updated_number_scheduled, 0)
    health, summary = _health(agent, old)
    return DaemonSetVerdict(
        daemonset,
        health,
        f"Judged from the counters alone: {summary}",
        Coverage(available, desired, 0),
        Progress(desired, status.updated_number_scheduled, available, old),
        revisions=agent.revisions,
        revision_hash=agent.current_hash or "",
        notes=(f"The data has no {lacking}, so stalls, gaps and dead nodes cannot be seen.",),
    )


def _health(agent: IndexedDaemonSet, old: int) -> tuple[Health, str]:
    daemonset = agent.daemonset
    status = daemonset.status
    desired, available = status.desired_number_scheduled, status.number_available
    tally = f"{available} of {count(desired, 'pod')} available"
    unobserved = status.observed_generation < daemonset.generation
    if old and daemonset.strategy == "RollingUpdate":
        return Health.PROGRESSING, f"{status.updated_number_scheduled} updated and {tally}."
    if available < desired:
        return Health.DEGRADED, f"only {tally}."
    if unobserved:
        return Health.PROGRESSING, "the controller has not seen the latest change."
    if old:
        return Health.WAITING, f"{count(old, 'old pod')} to restart, as the strategy is OnDelete."
    return (Health.HEALTHY, f"{tally}.") if desired else (Health.IDLE, "no node is desired.")


def disagreement(agent: IndexedDaemonSet, verdicts: dict[str, NodeVerdict]) -> str:
    """Recounts as the controller would, and words any difference from what it reports."""
    desired = [name for name, verdict in verdicts.items() if verdict.desired]
    representatives = [
        pods[0]
        if len(pods) == 1
        else min(pods, key=lambda pod: (not pod.bound, latest(pod.created_at), pod.name))
        for name in desired
        if (pods := agent.pods.get(name))
    ]
    status = agent.daemonset.status
    is_available = agent.has_been_ready_long_enough if agent.min_ready else attrgetter("ready")
    pairs = {
        "desired": (status.desired_number_scheduled, len(desired)),
        "available": (status.number_available, sum(map(is_available, representatives))),
    }
    wrong = [
        f"{shown} {word} where there are {real}" for word, (shown, real) in pairs.items() if shown != real
    ]
    if not wrong:
        return ""
    return f"The controller's counters disagree with the nodes and pods: they show {', and '.join(wrong)}."
