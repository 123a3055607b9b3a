"""Warnings that an agent sends about its own pod, which some do in place of logging."""

import re
from datetime import timedelta

from clusters.analysis.causes.case import Case
from clusters.analysis.index import latest
from clusters.kube.observation import Container, Event

# What Kubernetes itself sends, and what policy engines and scanners say of any pod.
_OTHERS = re.compile(
    r"Failed$|Failed(?:Mount|Attach|Map|Create|Kill|Sync|Scheduling|Post|Pre|ToRetrieve|Validation|Daemon)"
    r"|BackOff|Unhealthy|ProbeWarning|Killing|Evict|Preempt|NodeNotReady|NetworkNotReady|NodeShutdown|OutOf"
    r"|DNS|InspectFailed|ErrImage|ExceededGrace|InvalidEnvironment|Sandbox|TaintManager|Polic|Violation"
    r"|Deprecat|Vulnerab|Resize"
)
_STILL_HOLDS = timedelta(minutes=30)


def own_warning(case: Case, container: Container) -> Event | None:
    """The latest, unless it is old, or working pods have it too."""
    events = case.records.events.get(case.pod.uid, []) if case.pod else []
    for event in events:
        is_recent = latest(events[0].last_seen_at) - latest(event.last_seen_at) <= _STILL_HOLDS
        is_own = (
            event.message and event.container in ("", container.name) and not _OTHERS.search(event.reason)
        )
        if is_own and is_recent and (case.agent.daemonset.uid, event.reason) not in case.records.harmless:
            return event
    return None
