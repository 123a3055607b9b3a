"""Reads the logs that have changed, most useful first, and keeps only what may be quoted."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from clusters.kube.logs.blame import blame, templates_of
from clusters.kube.logs.course import Line, lines_of
from clusters.kube.logs.excerpts import TAIL_LINES, Excerpt
from clusters.kube.logs.plan import Patient, Study, plan_studies
from clusters.kube.logs.sources import FORBIDDEN, LogRequest, LogSource
from clusters.kube.logs.templates import TemplateSet, template_of
from clusters.kube.masking import quotable
from clusters.kube.observation import LogReading, Observation, Pod

RETRY_AFTER = timedelta(minutes=2)

# By pod UID and container.
_Readings = Mapping[tuple[str, str], LogReading]


def read_logs(
    source: LogSource, observation: Observation, known: Sequence[LogReading] = (), first: str = ""
) -> tuple[LogReading, ...]:
    """`known` is what the last poll read. `first` is the NAMESPACE/NAME to serve before the others."""
    before = {(reading.pod_uid, reading.container): reading for reading in known}
    now = observation.cluster_time
    cases = [_Case(study, before, now) for study in plan_studies(observation, source.pods_per_agent)]
    # Those that waited longest go first, so that a budget too small for all starves none.
    cases.sort(key=lambda case: (case.study.daemonset.subject != first, case.last_read))
    while batch := _next_batch(cases):
        answers = source.read([request for _, request in batch])
        for (excerpt, request), answer in zip(batch, answers, strict=False):
            excerpt.receive(request, answer)
        if len(answers) < len(batch):
            break
    readings = (reading for case in cases for reading in case.readings())
    return tuple(sorted(readings, key=lambda reading: (reading.pod_uid, reading.container)))


def has_unread(observation: Observation, only: str = "") -> bool:
    """Whether some failing container has had no log read at all. `only` is a NAMESPACE/NAME or a name."""
    read = {(each.pod_uid, each.container) for each in observation.logs or () if each.run or each.problem}
    return any(
        (study.failing[0].pod.uid, study.container) not in read
        for study in plan_studies(observation, 1)
        if only in ("", study.daemonset.subject, study.daemonset.name)
    )


def _next_batch(cases: list["_Case"]) -> list[tuple[Excerpt, LogRequest]]:
    """Each agent gets one failing and one working pod read before any agent gets more."""
    wanted = [
        (rank, excerpt, excerpt.wanted)
        for case in cases
        for rank, excerpt in case.ranked()
        if excerpt.wanted is not None
    ]
    wanted.sort(key=lambda each: each[0])
    return [(excerpt, request) for rank, excerpt, request in wanted if rank[0] == wanted[0][0][0]]


class _Case:
    """A Study, with the excerpts that this poll needs for it."""

    def __init__(self, study: Study, before: _Readings, now: datetime) -> None:
        self.study = study
        self._now = now
        found = (before.get((patient.pod.uid, study.container)) for patient in study.failing)
        self._known = {reading.pod_uid: reading for reading in found if reading}
        self.last_read = max((reading.read_at.timestamp() for reading in self._known.values()), default=0)
        self._failing = {each.pod.uid: self._excerpt_of(each) for each in study.failing if self._is_due(each)}
        controls = study.working if self._failing else []
        self._working = [(pod, Excerpt(self._request(pod))) for pod in controls]

    def _request(self, pod: Pod, previous: bool = False, tail_lines: int | None = None) -> LogRequest:
        return LogRequest(
            self.study.daemonset.namespace, pod.name, self.study.container, previous, tail_lines
        )

    def _excerpt_of(self, patient: Patient) -> Excerpt:
        current = self._request(patient.pod, tail_lines=TAIL_LINES)
        previous = current._replace(previous=True)
        if patient.ended is None:
            return Excerpt(current)
        # A waiting container may have started again since it was listed, and then its current log is new.
        return Excerpt(current, previous) if patient.container.exit else Excerpt(previous, current)

    def _run(self, patient: Patient) -> str:
        """Changes once for each run that fails, and when there comes to be a pod to compare with."""
        moment = patient.ended.finished_at if patient.ended else patient.container.started_at
        return f"{moment.isoformat() if moment else patient.container.restarts}/{bool(self.study.working)}"

    def _is_due(self, patient: Patient) -> bool:
        known = self._known.get(patient.pod.uid)
        # A refusal is quick, and a permission should work as soon as it is granted.
        if known is None or known.problem == FORBIDDEN:
            return True
        if known.problem:
            return self._now - known.read_at >= RETRY_AFTER
        return known.run != self._run(patient)

    def ranked(self) -> Iterator[tuple[tuple[int, int], Excerpt]]:
        """Each excerpt with its batch, and its place in that batch."""
        failing = list(self._failing.values())
        if any(excerpt.problem == FORBIDDEN for excerpt in failing):
            return
        for place, excerpt in enumerate(failing):
            yield (3 if excerpt.is_extra else min(place, 1), place), excerpt
        was_refused = any(reading.problem == FORBIDDEN for reading in self._known.values())
        if was_refused and not any(excerpt.is_read for excerpt in failing):
            return
        for place, (_, excerpt) in enumerate(self._working):
            yield (2 if place else 0, 0), excerpt

    def readings(self) -> Iterator[LogReading]:
        controls = [(pod, excerpt) for pod, excerpt in self._working if excerpt.is_read]
        working_lines = [line for pod, excerpt in controls for line in _lines(pod, excerpt)]
        # An empty log shows nothing about what a working pod logs.
        working = templates_of(working_lines) if working_lines else None
        logs = {
            patient.pod.uid: _lines(patient.pod, excerpt)
            for patient in self.study.failing
            if (excerpt := self._failing.get(patient.pod.uid)) and excerpt.is_read
        }
        peers = {uid: _quoted_templates(known) for uid, known in self._known.items() if known.lines}
        peers |= {uid: templates_of(lines) for uid, lines in logs.items()}
        for patient in self.study.failing:
            uid = patient.pod.uid
            if uid in logs:
                others = [templates for peer, templates in peers.items() if peer != uid]
                yield self._reading(patient, logs[uid], working, others)
            elif unread := self._unread(uid):
                yield unread

    def _reading(
        self, patient: Patient, lines: list[Line], working: TemplateSet | None, peers: list[TemplateSet]
    ) -> LogReading:
        found = blame(lines, working, peers, patient.ended)
        controls = [pod for pod, excerpt in self._working if excerpt.is_read] if working else []
        is_provisional = bool(self._working) and not any(
            excerpt.is_read or excerpt.problem for _, excerpt in self._working
        )
        is_of_ended_run = self._failing[patient.pod.uid].is_previous or not patient.container.running
        reading = LogReading(
            pod_uid=patient.pod.uid,
            container=self.study.container,
            read_at=self._now,
            run="" if is_provisional else self._run(patient),
            lines=tuple(map(quotable, found.lines)),
            last_line=quotable(found.last_line),
            is_of_ended_run=patient.ended is not None and is_of_ended_run,
            working_pods=len(controls),
            is_other_revision=any(pod.revision_hash != patient.pod.revision_hash for pod in controls),
        )
        return _in_known_words(reading, self._known.get(patient.pod.uid))

    def _unread(self, uid: str) -> LogReading | None:
        known, excerpt = self._known.get(uid), self._failing.get(uid)
        if excerpt is None or not excerpt.problem:
            return known
        if known and known.problem == excerpt.problem == FORBIDDEN:
            return known
        # What an earlier run of the same pod said is still the best that is known.
        kept = known or LogReading(uid, self.study.container, self._now)
        return replace(kept, read_at=self._now, problem=excerpt.problem)


def _lines(pod: Pod, excerpt: Excerpt) -> list[Line]:
    return lines_of(excerpt.text, (pod.name, pod.node_name))


def _quoted_templates(reading: LogReading) -> TemplateSet:
    return TemplateSet(map(template_of, reading.lines))


def _in_known_words(reading: LogReading, known: LogReading | None) -> LogReading:
    """A port or an ID that differs at each crash must not reword the verdict."""

    def templates(each: LogReading) -> list[object]:
        return [template_of(line) for line in (*each.lines, each.last_line)]

    if known and templates(known) == templates(reading):
        return replace(reading, lines=known.lines, last_line=known.last_line)
    return reading
