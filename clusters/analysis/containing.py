"""Keeps one odd object from failing a whole poll: its DaemonSet becomes unknown, with the reason."""

import logging
from operator import attrgetter

from msgspec.structs import astuple, replace

from clusters.analysis.health import judge_daemonset
from clusters.analysis.index import IndexedDaemonSet
from clusters.analysis.verdicts import Coverage, DaemonSetVerdict, Progress
from clusters.analysis.vocabulary import Health
from clusters.analysis.wording import sentence

logger = logging.getLogger(__name__)

_ALREADY_BAD = (Health.UNKNOWN, Health.STALLED, Health.DEGRADED)


def judge_or_excuse(agent: IndexedDaemonSet) -> DaemonSetVerdict:
    daemonset = agent.daemonset
    if daemonset.unreadable:
        return _unknown(agent, daemonset.unreadable)
    try:
        verdict = judge_daemonset(agent)
    except Exception as error:
        logger.exception("%r could not be judged", daemonset.subject)
        return _unknown(
            agent, f"Everynode failed on it ({type(error).__name__}), and its log has the details"
        )
    if min(*astuple(verdict.coverage), *astuple(verdict.progress)) < 0:
        return _unknown(agent, "the controller's counters are negative, and the data lacks nodes or pods")
    pod = min(filter(attrgetter("unreadable"), agent.all_pods()), key=attrgetter("name"), default=None)
    if pod and verdict.health not in _ALREADY_BAD:
        summary = sentence(f"Its pod {pod.name} on {pod.node_name} cannot be read: {pod.unreadable}")
        return replace(verdict, health=Health.UNKNOWN, summary=summary)
    return verdict


def _unknown(agent: IndexedDaemonSet, reason: str) -> DaemonSetVerdict:
    summary = sentence(f"It cannot be judged: {reason}")
    return DaemonSetVerdict(agent.daemonset, Health.UNKNOWN, summary, Coverage(0, 0, 0), Progress(0, 0, 0, 0))
