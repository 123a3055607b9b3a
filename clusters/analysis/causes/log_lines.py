"""What a container's own words show: its log, its termination message or an event that it sent."""

from typing import NamedTuple

from clusters.analysis.causes.advice import advice_for
from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.own_events import own_warning
from clusters.analysis.verdicts import Evidence
from clusters.analysis.wording import agree, count
from clusters.kube.logs.blame import names_a_reason
from clusters.kube.observation import Container, Exit, LogReading

_PROBLEMS = {
    "forbidden": "Everynode may not read its log (pods/log).",
    "slow": "Its log was too slow to read.",
    "unavailable": "Its log is not available.",
}


class Words(NamedTuple):
    # The line to blame, if there is one.
    error: str = ""
    # Otherwise where the log ends, if that says something.
    last_line: str = ""
    evidence: tuple[Evidence, ...] = ()
    # The container gave it as its reason, or working pods lack it.
    is_sure: bool = False
    # Why there is no log to go by, if that is so.
    lack: str = ""
    # How the agent said it.
    verb: str = "logs"
    # The lines that came close to being blamed.
    rivals: tuple[str, ...] = ()


def words_of(case: Case, container: Container, ended: Exit | None) -> Words:
    words = _written(case, container, ended)
    event = own_warning(case, container)
    if event is None:
        return words
    quote = case.quote_event(event)
    if words.error and names_a_reason(words.error) and (words.is_sure or not names_a_reason(event.message)):
        return words._replace(evidence=(*words.evidence, quote))
    return Words(event.message, evidence=(quote, *words.evidence), is_sure=True, verb="reports")


def _written(case: Case, container: Container, ended: Exit | None) -> Words:
    reading = case.reading(container)
    was_read = reading is not None and (not reading.problem or bool(reading.lines))
    logged = _logged(case, container, reading) if reading and was_read else Words(lack=_lack(case, reading))
    if ended and reading and was_read and not (reading.is_of_ended_run or reading.lines):
        logged = Words(lack="Only the log of its new run was there to read.")
    if not ended or not ended.message:
        return logged
    message = case.quote("termination", ended.message, container)
    if ended.is_from_log:
        # The whole log, which was set against others, is a better guide than the end of it.
        is_better = reading is not None and was_read and (reading.is_of_ended_run or bool(reading.lines))
        return logged if is_better else Words(ended.message, evidence=(message,))
    if logged.error and advice_for(logged.error) and not advice_for(ended.message) and logged.is_sure:
        return logged._replace(evidence=(*logged.evidence, message))
    others = [each for each in logged.evidence if logged.error and each.text != ended.message]
    return Words(ended.message, evidence=(message, *others), is_sure=True)


def _logged(case: Case, container: Container, reading: LogReading) -> Words:
    source = case.quote("log", "", container).source
    if not reading.lines:
        ending = (Evidence("log", f"{source}, last line", reading.last_line),) if reading.last_line else ()
        return Words(last_line=reading.last_line, evidence=ending)
    if working := reading.working_pods:
        revision = " of another revision" if reading.is_other_revision else ""
        source += f"; not in the {agree(working, 'log', 'logs')} of {count(working, 'working pod')}{revision}"
    evidence = tuple(Evidence("log", source, line) for line in reading.lines)
    is_sure = bool(working) and not reading.is_other_revision
    return Words(reading.lines[0], evidence=evidence, is_sure=is_sure, rivals=reading.lines[1:])


def _lack(case: Case, reading: LogReading | None) -> str:
    if reading:
        return _PROBLEMS.get(reading.problem, _PROBLEMS["unavailable"])
    return "Logs are not read here." if case.agent.index.observation.logs is None else "Its log was not read."


def advised(case: Case, found: Diagnosis, error: str) -> Diagnosis:
    """With the fix for that kind of error in place of its own, if the kind is known."""
    if not (advice := advice_for(error)):
        return found
    return found._replace(
        fix=case.edit(advice.fix) if advice.is_edit else advice.fix,
        about=advice.about,
        remarks=(advice.meaning, *found.remarks) if advice.meaning else found.remarks,
        needs=found.needs or (error if advice.is_dependent else ""),
    )
