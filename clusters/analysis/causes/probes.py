"""Containers that a probe kills, or keeps from being ready."""

import re
from datetime import timedelta

from clusters.analysis.causes.advice import LOAD, advice_for
from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.log_lines import advised, words_of
from clusters.analysis.causes.quoting import quoted, unwrapped
from clusters.analysis.index import latest
from clusters.analysis.vocabulary import CauseCode
from clusters.kube.logs.blame import gist_of_output, names_a_reason
from clusters.kube.logs.closing import THEN
from clusters.kube.logs.phrases import SIGNALLED, WAITING
from clusters.kube.observation import Container, Event, Exit, Probe

# How a program ends when it is told to stop, or is killed for not stopping.
_STOPPED_CODES = (0, 137, 143)
# A kubelet soon holds repeated events back, so the latest may be this much older than the kill.
_EVENT_LAG = timedelta(minutes=30)
_SLACK = timedelta(seconds=15)
_PREFIX = re.compile(r"^.*?(?:Liveness|Readiness|Startup) probe (?:failed|errored[^:]*):?\s*", re.DOTALL)
# As the kubelet words these. A probe's own command may speak of other timeouts and refusals.
_TIMEOUT = re.compile(
    r"^(?:Get \S+|dial tcp).*(?:deadline exceeded|Timeout|i/o timeout)|command .*timed out|health rpc did not"
)
_REFUSED = re.compile(r"^(?:Get \S+ )?dial tcp.*(?:connection refused|actively refused)")
_STATUS = re.compile(r"statuscode: (\d+)")


def probe_kill(case: Case, container: Container, ended: Exit) -> Diagnosis | None:
    kind, kills = _killer(case, container, ended)
    if not kind:
        return None
    failure = _failure(case, container, kind)
    how, fix = _how(case.probe(container, kind), kind, failure)
    what = f"the kubelet keeps killing {case.who(container)} because its {kind} probe {how}"
    evidence = tuple(map(case.quote_event, filter(None, (failure, *kills[:1]))))
    about = LOAD if "times out" in how or "refused" in how else ()
    found = Diagnosis(CauseCode.PROBE_KILL, what, case.edit(fix), evidence, about)
    return _with_log(case, container, found, ended)


def _killer(case: Case, container: Container, ended: Exit) -> tuple[str, list[Event]]:
    """Which probe ended this run, if one did. A probe also fails when the program dies by itself."""
    finished = latest(ended.finished_at)
    grace = timedelta(seconds=case.agent.daemonset.termination_grace_seconds) + _SLACK
    was_stopped = ended.code in _STOPPED_CODES
    kills = [each for each in case.events("Killing", container=container) if " probe" in each.message]
    if kills:
        age = finished - (kills[0].last_seen_at or finished)
        is_habit = sum(kill.count for kill in kills) * 2 > container.restarts
        if age <= grace or (age <= _EVENT_LAG and (was_stopped or is_habit)) or (was_stopped and is_habit):
            return "startup" if "startup" in kills[0].message else "liveness", kills
    for kind in ("liveness", "startup") if was_stopped else ():
        failure = _failure(case, container, kind)
        if failure and failure.count >= 3 and finished - latest(failure.last_seen_at) <= _EVENT_LAG:
            return kind, []
    return "", []


def unready(case: Case, container: Container) -> Diagnosis | None:
    """For a container that runs, and is not ready."""
    for kind in ("readiness", "startup"):
        if failure := _failure(case, container, kind):
            how, fix = _how(case.probe(container, kind), kind, failure)
            what = f"{case.who(container)} runs but is not ready: its {kind} probe {how}"
            evidence = (case.quote_event(failure),)
            about = LOAD if "times out" in how else ()
            found = Diagnosis(CauseCode.NOT_READY, what, case.edit(fix), evidence, about)
            return _with_log(case, container, found, None)
    return None


def _failure(case: Case, container: Container, kind: str) -> Event | None:
    """The commonest, since a probe is also refused for a moment at each restart."""
    events = [
        e for e in case.events("Unhealthy", container=container) if f"{kind} probe" in e.message.lower()
    ]
    since = latest(*(event.last_seen_at for event in events)) - _EVENT_LAG
    recent = (event for event in events if latest(event.last_seen_at) >= since)
    return max(recent, key=lambda event: event.count, default=None)


def _how(probe: Probe | None, kind: str, failure: Event | None) -> tuple[str, str]:
    """How the probe fails, and the fix if nothing else is wrong."""
    said = unwrapped(gist_of_output(_PREFIX.sub("", failure.message))) if failure else ""
    target = f" ({probe.target})" if probe and probe.target != "a command" else ""
    if status := _STATUS.search(said):
        if status[1] in ("400", "401", "403", "404", "405"):
            fix = f"Point the {kind} probe at a path, port and scheme that this version serves."
        else:
            fix = "The agent calls itself unhealthy. Ask that path, and read its log, to see what fails."
        return f"gets HTTP {status[1]}{target}", fix
    if _REFUSED.search(said):
        patience = f" It has {probe.patience} s to start." if probe and kind != "readiness" else ""
        fix = f"Check that the agent listens on the {kind} probe's port and address.{patience}"
        if kind != "readiness":
            fix += " If it is only slow, allow more with a startup probe's failureThreshold."
        return f"finds nothing listening{target}: connection refused", fix
    if _TIMEOUT.search(said):
        fix = f"Raise the {kind} probe's timeoutSeconds, and check that a CPU limit is not slowing the agent."
        return f"times out after {probe.timeout} s" if probe else "times out", fix
    advice = advice_for(said)
    fix = advice.fix if advice else f"Mend what the {kind} probe reports, or correct the probe."
    return f"fails with {quoted(said)}" if said else f"fails{target}", fix


def _with_log(case: Case, container: Container, found: Diagnosis, ended: Exit | None) -> Diagnosis:
    """A probe may be right, and then the log says why."""
    words = words_of(case, container, ended)
    found = found._replace(evidence=(*found.evidence, *words.evidence))
    # The kubelet's own signal is no news.
    last_line = words.last_line.partition(THEN)[0]
    words = words._replace(last_line="" if SIGNALLED.search(last_line) else last_line)
    if not (advice_for(words.error) or names_a_reason(words.error)):
        words = words._replace(error=next(filter(names_a_reason, words.rivals), words.error))
    is_probe_wrong = re.search(r"gets HTTP 40\d", found.what) is not None
    if words.error and (words.is_sure or not is_probe_wrong):
        # Beside the agent's own error, how the probe fails is a detail.
        symptom = re.sub(r" fails with “.*", " fails", found.what) if words.is_sure else found.what
        found = found._replace(what=f"{symptom}, and it {words.verb} {quoted(words.error)}")
        if not words.is_sure:
            helped = advised(case, found, words.error)
            return helped if helped is found else helped._replace(fix=f"{helped.fix} Otherwise: {found.fix}")
        fix = f"Start with the error that it logs, since the probe may be right. Otherwise: {found.fix}"
        return advised(case, found._replace(fix=fix), words.error)
    if words.last_line and not is_probe_wrong and "fails with" not in found.what:
        remark = f"Its log ends with {quoted(words.last_line)}."
        if WAITING.search(words.last_line):
            found = found._replace(
                fix=f"Start with what its log says that it waits for. Otherwise: {found.fix}"
            )
        return found._replace(remarks=(remark,), needs=words.last_line)
    if WAITING.search(words.last_line) and not is_probe_wrong:
        found = found._replace(remarks=(f"Its log ends with {quoted(words.last_line)}.",))
    return found._replace(
        needs=f"{found.evidence[0].text} {words.last_line}" if "fails with" in found.what else ""
    )
