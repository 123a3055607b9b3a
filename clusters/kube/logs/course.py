"""The course of one run: what the program did before and after each line of its log.

With no working pod to compare, this is what tells the error that ended a run from one that it survived,
and from one that it met on its way out.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC
from itertools import pairwise
from typing import NamedTuple

from clusters.kube.logs import phrases
from clusters.kube.logs.entries import entries_of
from clusters.kube.logs.formats import Level
from clusters.kube.logs.templates import Template, TemplateSet, template_of
from clusters.kube.observation import Exit

_DAY = 86_400
# Time zones differ by multiples of this.
_ZONE_STEP = 900
# A program that ran on for this many seconds did not exit for that error.
_OUTLIVED_AFTER = 60
# From here on, an exit code is that of a signal.
_FIRST_SIGNAL_CODE = 129


class Line(NamedTuple):
    level: Level
    text: str
    template: Template
    at: int | None = None

    @property
    def is_empty(self) -> bool:
        """It says at most that something failed, and not what."""
        # A template spells out the number that follows these words.
        words = (word for before, word in pairwise(("", *self.template)) if before not in ("status", "code"))
        is_bare = all(word.strip(".:!\"'") in phrases.EMPTY_WORDS for word in words)
        return is_bare or bool(phrases.DID_NOT_START.fullmatch(self.text) or phrases.ABORTED.match(self.text))

    @property
    def is_pause(self) -> bool:
        return all(word.strip(".:!") in phrases.PAUSE_WORDS for word in self.template)


def lines_of(log: str, own_names: Sequence[str] = ()) -> list[Line]:
    return [
        Line(each.level, each.text, template_of(each.text, own_names), each.at) for each in entries_of(log)
    ]


def _gravity(line: Line) -> float:
    if line.level >= Level.ERROR:
        return 4 if line.level is Level.FATAL else 3
    if line.level is Level.DEBUG or not (
        phrases.FAILURE.search(line.text) or phrases.REASON.search(line.text)
    ):
        return 0
    is_verdict = phrases.VERDICT.search(line.text) and not phrases.SIGNALLED.search(line.text)
    if is_verdict or line.text.lower().startswith("error: "):
        return 3
    return {Level.UNSTATED: 3, Level.WARNING: 1, Level.INFO: 0.5}[line.level]


class Course:
    """Its methods take a line's place in the log. `ended` is None for a run that goes on."""

    def __init__(self, lines: Sequence[Line], ended: Exit | None) -> None:
        self.lines = lines
        self.ended = ended
        self.gravity = list(map(_gravity, lines))
        self.places: dict[Template, list[int]] = defaultdict(list)
        for place, line in enumerate(lines):
            self.places[line.template].append(place)
        self._steps = [place for place, *_ in self.places.values() if self._is_ordinary(place)]
        self._shutdown = self._start_of_shutdown()
        if self._shutdown is not None:
            self._steps = [step for step in self._steps if step < self._shutdown or self._begins(step)]

    @property
    def chose_to_fail(self) -> bool:
        return self.ended is not None and 0 < self.ended.code < _FIRST_SIGNAL_CODE

    def _is_ordinary(self, place: int) -> bool:
        line = self.lines[place]
        if self.gravity[place] or line.level is Level.DEBUG or len(line.template) <= 1:
            return False
        is_nil = phrases.TALLY.fullmatch(line.text) and line.text.endswith((":", " 0"))
        return not (is_nil or phrases.FAREWELL.search(line.text) or phrases.UNDOING.match(line.text))

    def _begins(self, place: int) -> bool:
        return phrases.BEGINNING.search(self.lines[place].text) is not None

    def progress_after(self, place: int, level: Level | None = None) -> int:
        """How many new and ordinary things the program did later."""
        return sum(step > place and level in (None, self.lines[step].level) for step in self._steps)

    def loops_after(self, place: int) -> int:
        """How many errors it began to repeat later. It lived to meet those."""
        return sum(
            each[0] > place and len(each) >= 3 and self.gravity[each[0]] > 0 for each in self.places.values()
        )

    def usual_steps_after(self, place: int, working: TemplateSet) -> int:
        """Those that working pods take too. Unlike the steps of a shutdown, they show that it went on."""
        return sum(step > place and working.has(self.lines[step].template) for step in self._steps)

    def _start_of_shutdown(self) -> int | None:
        for place in range(max(len(self.lines) - 40, 0), len(self.lines)):
            text = self.lines[place].text
            says_so = phrases.SIGNALLED.search(text) or phrases.STOPPING.search(text)
            if not says_so or self.gravity[place]:
                continue
            later = [step for step in self._steps if step > place]
            if len(later) <= 2 or (self.ended and len(later) <= 10 and not any(map(self._begins, later))):
                return place
        return None

    @property
    def signal(self) -> str:
        """The line in which it says that it was told to stop, if that is how its shutdown began."""
        opening = [] if self._shutdown is None else self.lines[self._shutdown : self._shutdown + 2]
        # One part of a program may speak of stopping just before another names the signal.
        if self._shutdown and self._is_error(self._shutdown - 1):
            opening = opening[:1]
        return next((line.text for line in opening if phrases.SIGNALLED.search(line.text)), "")

    def follows_a_signal(self, place: int) -> bool:
        """Some programs send themselves that signal, after which they say why they give up."""
        is_later = self._shutdown is not None and place > self._shutdown
        return is_later and bool(self.signal) and not phrases.ROOT_REASON.search(self.lines[place].text)

    def follows_the_end(self, place: int) -> bool:
        """Whether an earlier error had already ended the run: a fatal one, or one that began a shutdown."""
        line = self.lines[place]
        if line.level is Level.FATAL or phrases.VERDICT.search(line.text):
            return False
        if self._shutdown and place > self._shutdown and self._is_error(self._shutdown - 1):
            return True
        if self._fails_to_undo(place):
            return True
        return any(
            self.lines[each].level is Level.FATAL and self._is_error(each) and not self.progress_after(each)
            for each in range(max(place - 10, 0), place)
        )

    def _fails_to_undo(self, place: int) -> bool:
        start = place
        while start and phrases.UNDOING.match(self.lines[start - 1].text):
            start -= 1
        is_absence = phrases.ABSENCE.search(self.lines[place].text) is not None
        return is_absence and 0 < start < place and self._is_error(start - 1)

    def is_replayed(self, place: int) -> bool:
        """A script tidies up before its work and after it. What it got past the first time did not end it."""
        first = self.places[self.lines[place].template][0]
        if not 0 < first < place or not phrases.FAREWELL.search(self.lines[place - 1].text):
            return False
        is_same_step = self.lines[first - 1].template == self.lines[place - 1].template
        return is_same_step and self.progress_after(first) - self.progress_after(place) >= 2

    def quits_after(self, place: int) -> bool:
        """Whether a later line says that the program is ending."""
        return any(
            phrases.QUITTING.search(line.text) or (line.is_empty and gravity)
            for line, gravity in zip(self.lines[place + 1 :], self.gravity[place + 1 :], strict=True)
        )

    def _is_error(self, place: int) -> bool:
        line = self.lines[place]
        is_excused = phrases.TOLERATED.search(line.text) or phrases.SIDE_ISSUE.search(line.text)
        return self.gravity[place] >= 3 and not line.is_empty and not is_excused

    def is_routine(self, place: int) -> bool:
        """It logged this again and again, and got work done in between. A loop of retries gets none done."""
        places = self.places[self.lines[place].template][-3:]
        if len(places) < 3 or self.lines[place].level is Level.FATAL:
            return False
        texts = [line.text for line in self.lines[places[0] :]]
        if any(phrases.ATTEMPT.search(text) or phrases.VERDICT.search(text) for text in texts):
            return False
        return all(any(map(self._is_work, range(start + 1, end))) for start, end in pairwise(places))

    def _is_work(self, place: int) -> bool:
        text = self.lines[place].text
        is_done = phrases.ACHIEVEMENT.search(text) and not phrases.WAITING.search(text)
        return bool(is_done) and self._is_ordinary(place)

    def was_outlived(self, place: int) -> bool:
        """By the clock. It is never said where a time zone could explain the gap."""
        at, ended = self.lines[place].at, self.ended
        if at is None or ended is None or ended.started_at is None or ended.finished_at is None:
            return False
        end = ended.finished_at.astimezone(UTC)
        gap = (end.hour * 3600 + end.minute * 60 + end.second - at) % _DAY
        is_within_run = gap <= (end - ended.started_at).total_seconds() + 2
        return is_within_run and _OUTLIVED_AFTER < gap % _ZONE_STEP < _ZONE_STEP - _OUTLIVED_AFTER

    def _is_winding_down(self, place: int) -> bool:
        if self.ended is None or self._shutdown is None or place < self._shutdown:
            return False
        return not (self.gravity[place] or self._begins(place))

    def last_word(self) -> int | None:
        """The last line that is more than a farewell."""
        for place in reversed(range(max(len(self.lines) - 20, 0), len(self.lines))):
            line = self.lines[place]
            if self._is_winding_down(place):
                continue
            is_aftermath = self.gravity[place] and (self.follows_a_signal(place) or self.is_replayed(place))
            is_filler = line.is_empty or line.is_pause or phrases.TALLY.fullmatch(line.text)
            if not (is_filler or is_aftermath or phrases.FAREWELL.search(line.text)):
                return place
        return None
