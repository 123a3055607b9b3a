"""Which lines of a failing pod's log to blame: those that failing pods share and working ones lack.

Each line that working pods lack gets points for how grave and how specific it is, and loses points for
what the program went on to do. Below a threshold nothing is blamed: a wrong cause is worse than none.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clusters.kube.logs.entries import entries_of
from clusters.kube.logs.formats import Level
from clusters.kube.logs.templates import Template, TemplateSet, template_of

LINES_KEPT = 3
THRESHOLD = 2.5
# How many distinct lines are weighed, counting from the end.
_CANDIDATES = 60


def _phrases(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{text})", re.IGNORECASE)


# What a kernel, a network, a parser or an API says when it refuses: a reason, not only a failure.
_REASON = _phrases(
    r"no such |not found|does ?n[o']t exist|permission denied|not permitted|denied|forbidden|unauthori[sz]ed"
    r"|refused|unreachable|no route|i/o timeout|too many |no space|read-only file"
    r"|out of memory|cannot allocate|exec format|illegal instruction|not support|unsupported|x509|expired"
    r"|invalid |unknown (?:flag|option|field|key|argument|command|shorthand)|unrecogni[sz]ed|not defined"
    r"|undefined|mismatch|incompatible|too (?:old|low|small|large|long)|not (?:set|enabled|loaded|mounted)"
    r"|is required|requires? |must |missing|malformed|corrupt|unmarshal|syntax error|resource busy"
    r"|exceed(?:s|ed) |(?:unable to|failed to|cannot|can't|could ?n[o']t) (?:find|locate)"
    r"|no \w+(?: \w+)? (?:found|available)|has no |not assigned|conflict|authentication fail|not implemented"
    r"|exhausted|no module named|nil pointer|no matches for|(?:is|are) not running|file busy|older than"
    r"|be found|unknown directive|already (?:in use|exists|using|locked|running|taken|bound)"
)
# Reasons that are seldom the mere result of another error.
_ROOT_REASON = _phrases(
    r"unsupported|not support|permission denied|not permitted|forbidden|already in use|too many open"
    r"|no space|read-only file|x509|exec format|unrecogni[sz]ed|unknown (?:flag|option|field|key)|too old"
)
_FAILURE = _phrases(
    r"error(?!s?[=:] ?(?:0|<nil>|null|none)\b)|fail(?!ures?[=:] ?0|over)|cannot|can't|could ?n[o']t|unable"
    r"|fatal|panic|exception|abort|timed out|timeout (?:while|waiting|after)|deadline exceeded|segmentation"
    r"|core dumped|rejected|unavailable|not (?:ready|available|running|healthy)|unhealthy|killed|crash"
)
_TOLERATED = _phrases(
    r"continu(?:e|ing)\b(?<!cannot continue)(?<!can't continue)(?<!to continue)(?<!not continue)|carrying on"
    r"|ignor(?:ed|ing)|skipp(?:ed|ing)|fall(?:ing|s)? ?back|assum(?:ed|ing)|using (?:the )?default"
    r"|defaults? appl|defaulting|non-fatal|harmless|proceeding|will be disabled|disabling|trying \w+ instead"
    r"|going on without"
)
# These excuse a line only if it does not also say that something failed.
_MILD = _phrases(r"deprecated|optional")
# What agents do on the side, and seldom die of.
_SIDE_ISSUE = _phrases(
    r"telemetry|update (?:check|service)|check for updates|usage (?:report|stat)|analytics"
)
_RECOVERY = _phrases(r"recovered|reconnected|succeeded|successfully|(?:re-?)?established|connected to")
_FAREWELL = _phrases(
    r"shut(?:ting)? ?down|exit(?:ing|ed)?\b|stopp(?:ing|ed)|terminat|clean(?:ing)? ?up|flush|clos(?:ing|ed)"
    r"|sig(?:term|int)|signal|bye|finish|releas|unload|unmount|drain|giving up|quit|context cancell?ed|abort"
)
_WAITING = _phrases(r"wait|not (?:\w+ )?yet|retry|again in|until|sleeping")
# A line made only of these words says that something failed, and not what.
_EMPTY_WORDS = frozenset(
    re.findall(
        r"\S+",
        """* a an the to of with in on and for due is was has have did not be will see above previous
        error errors err fatal failed failure fail failing cannot could unable exit exiting exited status code
        non-zero start start-up startup starting started run running complete initialize initialization init
        initialise initialisation command process program application agent daemon service server main manager
        problem unrecoverable unexpected occurred stopped stopping shutting shutdown down abort aborting
        aborted terminated terminating context canceled cancelled giving up after attempts retries
        node execution now continue child returned finished logs log details more setup one or received
        signal""",
    )
)


class Line(NamedTuple):
    level: Level
    text: str
    template: Template


class Blame(NamedTuple):
    # The most telling first. None, if no line is telling enough.
    lines: tuple[str, ...] = ()
    # Where the log ends, if no line is blamed and that says something.
    last_line: str = ""


def names_a_reason(text: str) -> bool:
    return _REASON.search(text) is not None


def gist_of_output(output: str) -> str:
    """The line that matters in what a probe or a hook printed, without its time and level."""
    lines = lines_of(output)
    blamed = blame(lines, None).lines
    return blamed[0] if blamed else lines[-1].text if lines else ""


def lines_of(log: str, own_names: Sequence[str] = ()) -> list[Line]:
    return [Line(entry.level, entry.text, template_of(entry.text, own_names)) for entry in entries_of(log)]


def templates_of(lines: Iterable[Line]) -> TemplateSet:
    return TemplateSet(line.template for line in lines)


def blame(lines: Sequence[Line], working: TemplateSet | None, peers: Sequence[TemplateSet] = ()) -> Blame:
    """`working` is what working pods log, if any could be read. `peers` are the other failing pods."""
    progress = _progress_after(lines)
    last_places = {line.template: place for place, line in enumerate(lines)}
    suspicious = [place for place in sorted(last_places.values()) if _gravity(lines[place])]
    repeats = Counter(line.template for line in lines)
    points = {}
    for place in suspicious[-_CANDIDATES:]:
        line = lines[place]
        if working and working.has(line.template):
            continue
        points[place] = _own_points(line) + _contrast_points(line, working, peers)
        # It was still trying the same thing at the end.
        if repeats[line.template] >= 3 and len(lines) - place <= 5:
            points[place] += 0.5
        points[place] -= _distance_penalty(lines, place, progress[place], contrasted=working is not None)
    # Of equals, the first is the cause and the rest follow from it. Without contrast it may be mere noise.
    first_places = {line.template: place for place, line in reversed(list(enumerate(lines)))}
    order = {place: first_places[lines[place].template] if working else -place for place in points}
    ranked = sorted(points, key=lambda place: (-points[place], order[place]))
    if blamed := [place for place in ranked if points[place] >= THRESHOLD]:
        close = [place for place in blamed if points[place] >= points[blamed[0]] - 2]
        return Blame(tuple(lines[place].text for place in close[:LINES_KEPT]))
    return Blame(last_line=_last_line(lines, working))


def _gravity(line: Line) -> float:
    if line.level >= Level.ERROR:
        return 4 if line.level is Level.FATAL else 3
    if line.level is Level.DEBUG or not (_FAILURE.search(line.text) or _REASON.search(line.text)):
        return 0
    return {Level.UNSTATED: 3, Level.WARNING: 1, Level.INFO: 0.5}[line.level]


def _own_points(line: Line) -> float:
    points = _gravity(line)
    if _REASON.search(line.text):
        points += 1
    if _ROOT_REASON.search(line.text):
        points += 0.5
    if _is_empty(line):
        points -= 3
    is_mild = _MILD.search(line.text) and not _FAILURE.search(line.text)
    if line.level is not Level.FATAL and (is_mild or _TOLERATED.search(line.text)):
        points -= 3
    if len(line.template) <= 5 and not _REASON.search(line.text):
        points -= 1.5
    return points


def _is_empty(line: Line) -> bool:
    return all(word.strip(".:!\"'") in _EMPTY_WORDS for word in line.template)


def _contrast_points(line: Line, working: TemplateSet | None, peers: Sequence[TemplateSet]) -> float:
    if working is None:
        return -2 if line.level is not Level.FATAL and _SIDE_ISSUE.search(line.text) else 0
    if working.has_alike(line.template):
        return -1.5
    if not peers:
        return 1
    sharing = sum(peer.has_alike(line.template) for peer in peers)
    return 1.5 * sharing / len(peers)


def _progress_after(lines: Sequence[Line]) -> list[int]:
    """For each line, how many new and ordinary things the program did later."""
    seen: set[Template] = set()
    steps = []
    for line in lines:
        is_ordinary = not _gravity(line) and line.level is not Level.DEBUG and not _FAREWELL.search(line.text)
        steps.append(is_ordinary and len(line.template) > 1 and line.template not in seen)
        seen.add(line.template)
    remaining = sum(steps)
    after = []
    for step in steps:
        remaining -= step
        after.append(remaining)
    return after


def _distance_penalty(lines: Sequence[Line], place: int, progress: int, contrasted: bool) -> float:
    later = lines[place + 1 :]
    if any(not _gravity(line) and _RECOVERY.search(line.text) for line in later[:2]) and progress:
        return 3
    if lines[place].level is Level.FATAL:
        return min(0.2 * progress, 2)
    # A program that logs hundreds of lines after an error has survived it.
    survival = 1.5 if len(later) > 100 else 0
    if not contrasted:
        return min(0.8 * progress, 3) + survival
    # Working pods lack this line, so a long shutdown after it proves little.
    per_step = 0.25 if names_a_reason(lines[place].text) else 0.35
    return min(per_step * progress, 2) + survival


def _last_line(lines: Sequence[Line], working: TemplateSet | None) -> str:
    for line in reversed(lines[-6:]):
        if _is_empty(line) or _FAREWELL.search(line.text):
            continue
        # A working pod waited too, but not for ever.
        if _WAITING.search(line.text) and not _TOLERATED.search(line.text):
            return line.text
        is_common = working is not None and working.has_alike(line.template)
        is_harmless = any(each.search(line.text) for each in (_TOLERATED, _MILD, _SIDE_ISSUE))
        return "" if is_common or is_harmless else line.text
    return ""
