"""Which lines of a failing pod's log to blame: those that failing pods share and working ones lack.

Each line that working pods lack gets points for how grave and how specific it is, and loses points for
what the program went on to do. Below a threshold nothing is blamed: a wrong cause is worse than none.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clusters.kube.logs import phrases
from clusters.kube.logs.course import Course, Line, lines_of
from clusters.kube.logs.formats import Level
from clusters.kube.logs.templates import TemplateSet
from clusters.kube.observation import Exit

LINES_KEPT = 3
THRESHOLD = 2.5
# How many distinct lines are weighed, counting from the end.
_CANDIDATES = 60
# From here on, an exit code is that of a signal.
_FIRST_SIGNAL_CODE = 129


class Blame(NamedTuple):
    # The most telling first. None, if no line is telling enough.
    lines: tuple[str, ...] = ()
    # Where the log ends, if no line is blamed and that says something.
    last_line: str = ""


def names_a_reason(text: str) -> bool:
    return phrases.REASON.search(text) is not None


def gist_of_output(output: str) -> str:
    """The line that matters in what a probe or a hook printed, without its time and level."""
    lines = lines_of(output)
    blamed = blame(lines, None).lines
    return blamed[0] if blamed else lines[-1].text if lines else ""


def templates_of(lines: Iterable[Line]) -> TemplateSet:
    return TemplateSet(line.template for line in lines)


def blame(
    lines: Sequence[Line],
    working: TemplateSet | None,
    peers: Sequence[TemplateSet] = (),
    ended: Exit | None = None,
) -> Blame:
    """`working` is what working pods log, if any could be read. `peers` are the other failing pods."""
    course = Course(lines, ended)
    suspicious = sorted(places[-1] for places in course.places.values() if course.gravity[places[-1]])
    points = {
        place: _own_points(course, place)
        + _contrast_points(lines[place], working, peers)
        + _course_points(course, place, contrasted=working is not None)
        for place in suspicious[-_CANDIDATES:]
        if not (working and working.has(lines[place].template))
    }
    points = {place: worth for place, worth in points.items() if worth >= THRESHOLD}
    if not points:
        return _from_last_word(course, working)
    if working:
        points = {place: worth - _went_on(course, place, working) for place, worth in points.items()}
        # Of equals, the first is the cause and the rest follow from it.
        ranked = sorted(points, key=lambda place: (-points[place], course.places[lines[place].template][0]))
        kept = [place for place in ranked if points[place] >= points[ranked[0]] - 2]
    else:
        kept = _without_contrast(course, points, peers)
    if len(lines[kept[0]].template) <= 5 or not any(names_a_reason(lines[place].text) for place in kept):
        kept[1:1] = _explanation(course, kept, working)
    distinct = {lines[place].template: lines[place].text for place in kept}
    return Blame(tuple(distinct.values())[:LINES_KEPT])


def _went_on(course: Course, place: int, working: TemplateSet) -> float:
    """Odd nodes also log errors of their own that do no harm. This only ranks: it clears no line."""
    if phrases.ROOT_REASON.search(course.lines[place].text):
        return 0
    return min(0.5 * course.usual_steps_after(place, working), 1.5)


def _without_contrast(course: Course, points: dict[int, float], peers: Sequence[TemplateSet]) -> list[int]:
    """Any line may be mere noise, so only those that are as good and as late as the best stay beside it."""
    if len(peers) >= 2:
        points = {place: worth + 2 * _shared(course.lines[place], peers) for place, worth in points.items()}
    ranked = sorted(points, key=lambda place: (-points[place], -place))
    lateness = course.progress_after(ranked[0])
    kept = [
        place
        for place in ranked
        if points[place] >= points[ranked[0]] - 1 and course.progress_after(place) == lateness
    ]
    # If it went on after the best, and then gave a reason at a lower level, that may be the one.
    last = course.last_word()
    if last is not None and course.progress_after(last) < lateness:
        line = course.lines[last]
        if names_a_reason(line.text) and not _is_harmless(line):
            kept.insert(1, last)
    return kept


def _explanation(course: Course, kept: list[int], working: TemplateSet | None) -> list[int]:
    """A program may give the reason at a low level, just before an error on the same subject."""

    def subjects(place: int) -> set[str]:
        return set(re.findall(r"[a-z]{4,}", course.lines[place].text.lower())) - phrases.EMPTY_WORDS

    named = set().union(*map(subjects, kept))
    for place in range(max(min(kept) - 8, 0), min(kept)):
        line = course.lines[place]
        if course.progress_after(place) > course.progress_after(min(kept)):
            continue
        is_noise = _is_harmless(line) or (working and working.has_alike(line.template))
        is_refusal = phrases.FAILURE.search(line.text) and names_a_reason(line.text)
        if is_refusal and not is_noise and subjects(place) & named:
            return [place]
    return []


def _own_points(course: Course, place: int) -> float:
    line, points = course.lines[place], course.gravity[place]
    if names_a_reason(line.text):
        points += 1
    elif len(line.template) <= 5 and not any(word.startswith("/") for word in line.template):
        # So few words say little, unless they are among the errors that the log ends with.
        points -= 0.5 if line.level >= Level.ERROR and not course.progress_after(place) else 1.5
    if phrases.ROOT_REASON.search(line.text):
        points += 0.5
    if line.is_empty:
        points -= 3
    is_mild = phrases.MILD.search(line.text) and not phrases.FAILURE.search(line.text)
    if line.level is not Level.FATAL and (is_mild or phrases.TOLERATED.search(line.text)):
        points -= 3
    return points


def _contrast_points(line: Line, working: TemplateSet | None, peers: Sequence[TemplateSet]) -> float:
    if working is None:
        return -2 if line.level is not Level.FATAL and phrases.SIDE_ISSUE.search(line.text) else 0
    if working.has_alike(line.template):
        return -1.5
    return 1.5 * _shared(line, peers) if peers else 1


def _shared(line: Line, peers: Sequence[TemplateSet]) -> float:
    return sum(peer.has_alike(line.template) for peer in peers) / len(peers)


def _course_points(course: Course, place: int, contrasted: bool) -> float:
    line, points = course.lines[place], -_distance_penalty(course, place, contrasted)
    # Working pods do not shut down, so that they lack these lines proves nothing.
    if course.follows_a_signal(place) and line.level is not Level.FATAL:
        return points - 3.5
    if course.follows_the_end(place):
        points -= 2
    elif line.level is not Level.FATAL and phrases.TIDYING.search(line.text):
        points -= 1
    if not contrasted and course.is_routine(place):
        # It did not die of this, though this may well keep it from being ready.
        return points - (2.5 if course.ended else 2)
    if not contrasted and _chose_to_fail(course.ended) and course.was_outlived(place):
        return points - (0 if line.level is Level.FATAL else 2.5)
    is_still_trying = len(course.places[line.template]) >= 3 and len(course.lines) - place <= 5
    return points + (0.5 if is_still_trying else 0)


def _chose_to_fail(ended: Exit | None) -> bool:
    return ended is not None and 0 < ended.code < _FIRST_SIGNAL_CODE


def _distance_penalty(course: Course, place: int, contrasted: bool) -> float:
    lines, progress = course.lines, course.progress_after(place)
    following = range(place + 1, min(place + 3, len(lines)))
    if progress and any(not course.gravity[n] and phrases.RECOVERY.search(lines[n].text) for n in following):
        return 3
    # A stack trace looks fatal even when the program caught the error, and went on.
    was_caught = not contrasted and course.progress_after(place, Level.INFO) >= 3
    if lines[place].level is Level.FATAL and not was_caught:
        return min(0.2 * progress, 2)
    # A program that logs hundreds of lines after an error has survived it.
    survival = 1.5 if len(lines) - place > 101 else 0
    if not contrasted:
        went_on_to_succeed = progress and course.ended and course.ended.code == 0
        return min(0.8 * progress, 3) + survival + (1.5 if went_on_to_succeed else 0) + was_caught
    # Working pods lack this line, so a long shutdown after it proves little.
    per_step = 0.25 if names_a_reason(lines[place].text) else 0.35
    return min(per_step * progress, 2) + survival


def _is_harmless(line: Line) -> bool:
    return any(each.search(line.text) for each in (phrases.TOLERATED, phrases.MILD, phrases.SIDE_ISSUE))


def _from_last_word(course: Course, working: TemplateSet | None) -> Blame:
    if (place := course.last_word()) is None:
        return Blame()
    line = course.lines[place]
    # A working pod waited too, but not for ever.
    if phrases.WAITING.search(line.text) and not phrases.TOLERATED.search(line.text):
        return Blame(last_line=line.text)
    if course.signal and _chose_to_fail(course.ended):
        return Blame(last_line=course.signal)
    is_common = working is not None and working.has_alike(line.template)
    is_routine = course.ended and course.gravity[place] and course.is_routine(place)
    if is_common or is_routine or _is_harmless(line):
        return Blame()
    # A complaint needs no word for failure, if it is a warning that working pods lack and the program's last.
    if working and line.level is Level.WARNING and _chose_to_fail(course.ended):
        return Blame((line.text,))
    return Blame(last_line=line.text)
