"""Which lines of a failing pod's log to blame: those that failing pods share and working ones lack.

Each line that working pods lack gets points for how grave and how specific it is, and loses points for
what the program went on to do. Below a threshold nothing is blamed: a wrong cause is worse than none.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from clusters.kube.logs import phrases
from clusters.kube.logs.closing import closing_complaints, is_harmless, last_line
from clusters.kube.logs.course import Course, Line, lines_of
from clusters.kube.logs.formats import Level
from clusters.kube.logs.templates import TemplateSet
from clusters.kube.observation import Exit

LINES_KEPT = 3
THRESHOLD = 2.5
# How many distinct lines are weighed, counting from the end.
_CANDIDATES = 60
# A child failed, and said why in a line of its own.
_ONLY_A_STATUS = re.compile(r"exit (?:status|code):? \d+\W*$")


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


def templates_of(lines: Sequence[Line]) -> TemplateSet:
    return TemplateSet((line.template for line in lines), (line.text for line in lines))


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
        complaints = tuple(lines[place].text for place in closing_complaints(course, working))
        return Blame(complaints) if complaints else Blame(last_line=last_line(course, working))
    if working:
        points = {place: worth - _went_on(course, place, working) for place, worth in points.items()}
        # Of equals, the first is the cause and the rest follow from it.
        ranked = sorted(points, key=lambda place: (-points[place], course.places[lines[place].template][0]))
        kept = [place for place in ranked if points[place] >= points[ranked[0]] - 2]
    else:
        kept = _without_contrast(course, points, peers)
    kept = [place for place in kept if place <= kept[0] or _adds_to_an_error(lines[place], working)]
    kept[1:] = sorted(kept[1:], key=lambda place: place > kept[0] and not names_a_reason(lines[place].text))
    if len(lines[kept[0]].template) <= 5 or not any(names_a_reason(lines[place].text) for place in kept):
        kept[1:1] = _explanation(course, kept, working)
    kept[1:1] = _far_cause(course, kept[0], working)
    distinct = {lines[place].template: lines[place].text for place in kept}
    return Blame(tuple(distinct.values())[:LINES_KEPT])


def _adds_to_an_error(later: Line, working: TemplateSet | None) -> bool:
    """A few bare words do not. Nor does a likely result, where working pods show the first to be odd."""
    if working and phrases.CONSEQUENCE.search(later.text):
        return False
    return len(later.template) > 3 or names_a_reason(later.text)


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
        if names_a_reason(line.text) and not is_harmless(line):
            kept.insert(1, last)
    return kept


def _explanation(course: Course, kept: list[int], working: TemplateSet | None) -> list[int]:
    """Before a bare error, the reason may come at a low level, or in the first of a burst of errors."""

    def subjects(place: int) -> set[str]:
        return set(re.findall(r"[a-z]{4,}", course.lines[place].text.lower())) - phrases.EMPTY_WORDS

    first, named = min(kept), set().union(*map(subjects, kept))
    near = [
        place
        for place in range(max(first - 8, 0), first)
        if not _is_noise(course, place, working)
        and course.progress_after(place) - course.progress_after(first) <= 2
    ]
    refusals = [
        place
        for place in near
        if phrases.FAILURE.search(course.lines[place].text) and names_a_reason(course.lines[place].text)
    ]
    on_subject = [
        place
        for place in refusals
        if subjects(place) & named and course.progress_after(place) == course.progress_after(first)
    ]
    telling = [place for place in refusals if phrases.ROOT_REASON.search(course.lines[place].text)]
    burst = first
    while burst - 1 in near and course.lines[burst - 1].level >= Level.ERROR:
        burst -= 1
    before = [place for place in near[-1:] if place == first - 1 and course.gravity[place] >= 1]
    return (on_subject or telling or ([burst] if burst < first else before))[:1]


def _far_cause(course: Course, lead: int, working: TemplateSet | None) -> list[int]:
    """An error at the end may only be the result of a step that failed long before."""
    text = course.lines[lead].text
    is_bare_failure = phrases.FAILURE.search(text) and not names_a_reason(text)
    if phrases.ROOT_REASON.search(text) or not (is_bare_failure or phrases.CONSEQUENCE.search(text)):
        return []
    if phrases.MISHANDLING.search(text) and lead and course.gravity[lead - 1] >= 3:
        return [] if _is_noise(course, lead - 1, working) else [lead - 1]
    return [
        place
        for place, *_ in course.places.values()
        if place < lead
        and course.gravity[place] >= (1 if working else 3)
        and phrases.ROOT_REASON.search(course.lines[place].text)
        and not _is_noise(course, place, working)
    ][-1:]


def _is_noise(course: Course, place: int, working: TemplateSet | None) -> bool:
    line = course.lines[place]
    return is_harmless(line) or line.is_empty or bool(working and working.has_alike(line.template))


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
    elif _ONLY_A_STATUS.search(line.text) and not names_a_reason(line.text):
        points -= 1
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
    # A program that is stopped before it has started often trips over what it has not yet set up.
    if course.follows_a_signal(place) and line.text.startswith("panic: "):
        return points - 5
    if course.is_replayed(place):
        return points - 3.5
    if course.follows_the_end(place):
        points -= 2
    elif line.level is not Level.FATAL and phrases.TIDYING.search(line.text):
        points -= 1
    if not contrasted and course.is_routine(place):
        # It did not die of this, though this may well keep it from being ready.
        return points - (2.5 if course.ended else 2)
    if not contrasted and course.chose_to_fail and course.was_outlived(place):
        return points - (0 if line.level is Level.FATAL else 2.5)
    is_still_trying = len(course.places[line.template]) >= 3 and len(course.lines) - place <= 5
    return points + (0.5 if is_still_trying else 0)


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
        steps = progress + course.loops_after(place)
        return min(0.8 * steps, 3) + survival + (1.5 if went_on_to_succeed else 0) + was_caught
    # Working pods lack this line, so a long shutdown after it proves little.
    per_step = 0.25 if names_a_reason(lines[place].text) else 0.35
    return min(per_step * progress, 2) + survival
