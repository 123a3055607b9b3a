"""What the end of a log says, when none of its lines is grave enough to be blamed by itself."""

import re

from clusters.kube.logs import phrases
from clusters.kube.logs.course import Course, Line
from clusters.kube.logs.formats import Level
from clusters.kube.logs.templates import TemplateSet

# Between the last thing that a program did and its line about a signal.
THEN = " … "
# A script's trace: it reads something of the node, tests that, and exits.
_FAILED_CHECK = re.compile(
    r"^\++ ((?:cat|sysctl|uname|stat|which) .*)\n\++ ((?:'?\[|test ).*)\n\++ (exit [1-9]\d*)\Z", re.MULTILINE
)


def is_harmless(line: Line) -> bool:
    return any(each.search(line.text) for each in (phrases.TOLERATED, phrases.MILD, phrases.SIDE_ISSUE))


def closing_complaints(course: Course, working: TemplateSet | None) -> list[int]:
    """A program may give its reason at a low level and then quit. The likeliest comes first."""
    if course.ended is None:
        return _standing_warnings(course, working)[-1:] if working else []
    last = course.last_word()
    if last is None or not course.chose_to_fail or course.signal:
        return []
    line = course.lines[last]
    is_odd = working is not None and not working.has_alike(line.template)
    if not (course.quits_after(last) or (is_odd and line.level is Level.WARNING)):
        return []
    # A library's or a tool's own output has no level, and any words.
    if not _is_complaint(course, last, working, Level.UNSTATED if is_odd else Level.WARNING):
        return []
    found = [last, last - 1] if last and _is_complaint(course, last - 1, working) else [last]
    found.sort(key=lambda place: course.lines[place].level < Level.ERROR)
    # With nothing to compare, a bare "exiting" does not show that the warning before it mattered.
    admits_failure = any(gravity >= 3 for gravity in course.gravity[min(found) :])
    return found if working or admits_failure or phrases.REASON.search(line.text) else []


def _standing_warnings(course: Course, working: TemplateSet) -> list[int]:
    """What a running program keeps warning of, and working pods do not."""
    return [
        place
        for place, line in list(enumerate(course.lines))[-8:]
        if line.level is Level.WARNING
        and len(course.places[line.template]) >= 3
        and not (working.has_alike(line.template) or is_harmless(line) or phrases.WAITING.search(line.text))
    ]


def _is_complaint(
    course: Course, place: int, working: TemplateSet | None, grave: Level = Level.WARNING
) -> bool:
    line = course.lines[place]
    if line.level is Level.DEBUG or line.is_empty or is_harmless(line) or phrases.WAITING.search(line.text):
        return False
    if course.is_routine(place) or course.was_outlived(place) or _is_common(line, working):
        return False
    return line.level >= grave or bool(course.gravity[place] or phrases.LACK.search(line.text))


def _is_common(line: Line, working: TemplateSet | None) -> bool:
    """In "found 0 devices" or "at least 4.19 is needed" the number is the news."""
    if working is None or not working.has_alike(line.template):
        return False
    return line.text in working.texts or not phrases.SHORTFALL.search(line.text)


def last_line(course: Course, working: TemplateSet | None) -> str:
    """Where the log ends, if that says something."""
    if check := _FAILED_CHECK.search("\n".join(line.text for line in course.lines[-3:])):
        return THEN.join(check.groups())
    word = _last_word(course, working)
    # Exit code 0 alone would not show that it was stopped.
    if course.signal and course.ended and course.ended.code == 0:
        return f"{word}{THEN}{course.signal}" if word else course.signal
    return word


def _last_word(course: Course, working: TemplateSet | None) -> str:
    if (place := course.last_word()) is None:
        return course.signal if course.chose_to_fail else ""
    line = course.lines[place]
    # A working pod waited too, but not for ever.
    if phrases.WAITING.search(line.text) and not phrases.TOLERATED.search(line.text):
        return line.text
    if course.signal and course.chose_to_fail:
        return course.signal
    is_routine = course.ended and course.gravity[place] and course.is_routine(place)
    return "" if _is_common(line, working) or is_routine or is_harmless(line) else line.text
