"""A log as entries. A stack trace or a usage text is reduced to the line that says what went wrong."""

import re
from collections.abc import Iterator

from clusters.kube.logs import phrases
from clusters.kube.logs.formats import Entry, Level, parse_line

LINE_LIMIT = 8000

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_FRAME = re.compile(
    r"\s+(?:at |from |File \"|\.\.\. \d+ |/\S+:\d+|\S+\.(?:go|s):\d+|\d+: (?:0x|\S+::)|#\d+ |[\^~]+$)"
    r"|goroutine \d+ |created by |runtime stack:|\[signal |stack backtrace:|note: run with |exit status \d+$"
    r"|[\w./*@()\[\]-]+\((?:(?:0x|\{|\.\.\.)[^()]*)?\)$|(?:r\w\w?|[cfg]s|rflags) +0x[0-9a-f]+$"
    r"|.{0,300}\.rb:\d+:in [`']|\s*--- End of |\s+>(?: \w+=|$)|[\w./*()-]+\.[A-Za-z]\w*(?:\.func\d+)*$"
    r"|During handling of the above|The above exception was|Node\.js v\d"
    r"|\*\*\* Check failure stack|(?:PC:|\s)\s*@ +0x"
    r"|\+ +~+$|\s+\+ (?:CategoryInfo|FullyQualifiedErrorId)"
    # The source that a compiler or a parser shows under its error, and the notes under that.
    r"|\s+(?:┌─|--> \S+:\d|[│|·](?: |$)|= [a-z])| {0,4}\d{1,5} [│|](?: (?![A-Z]{4,}\b)|$)"
)
# PowerShell says where an error arose after its message, which it has wrapped to the console's width.
_POWERSHELL_PLACE = re.compile(r"At .{1,300} char:\d+$")
_WRAPPED_FROM = 70
_PYTHON_TRACE = "Traceback (most recent call last)"
_CRASH = re.compile(
    r"panic: |fatal error: |Exception in thread |SIG[A-Z]+: |terminate called |Unhandled exception"
    r"|thread '.*' (?:\(\d+\) )?panicked at "
)
# Python prints these before the trace of an error that does not end the program.
_ASIDE = re.compile(r"(?P<ignored>Exception ignored |Error in atexit)|Exception in thread [^\"].*:$")
# A compiler's or a tool's "a.c:4: fatal error: ...".
_TOOL_FATAL = re.compile(r"\S+: fatal(?: error)?: ")
# A shell's echo of a command, whose words are no error.
_ECHO = re.compile(r"\++ \S")
_CLOCK = re.compile(r"(?<![\d:])(\d\d):(\d\d):(\d\d)(?![\d:])")
_THREAD = re.compile(r'^Exception in thread "[^"]*" ')
_EXCEPTION = re.compile(r"(?:[\w$]+\.)*[A-Z][\w$]*(?:Exception|Error)(?::|$)")
_CAUSED_BY = re.compile(r"Caused by: *")
_USAGE = re.compile(r"(?:Usage|USAGE|usage)(?: of \S+)?:|(?:Global )?Flags:$|Options:$|Available Commands:$")
_PEM_EDGE = re.compile(r"-----(BEGIN|END) [A-Z ]+-----")
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/=]+")
_NUMBERED = re.compile(r"^(?:\d+:|[*-]) ")
_ERROR = re.compile(r"(?i)error|fail|cannot|invalid|unable")
_LIST_HEAD = re.compile(r"error(?:s|\(s\)) \w+:")
_LONGEST_JOINED = 400


def entries_of(log: str) -> list[Entry]:
    entries: list[Entry] = []
    in_python_trace = in_usage = after_frames = False
    trace_level = Level.FATAL
    for line in _lines(log):
        is_indented = line[0].isspace()
        text = line.strip()
        if _PYTHON_TRACE in text:
            in_python_trace = True
        elif _POWERSHELL_PLACE.match(line) and entries:
            _unwrap_last(entries)
        elif _FRAME.match(line) or (is_indented and (in_python_trace or in_usage)):
            after_frames = True
        elif in_python_trace:
            in_python_trace = False
            entries.append(Entry(trace_level, text))
            trace_level = Level.FATAL
        elif aside := _ASIDE.match(text):
            trace_level = Level.INFO if aside["ignored"] else Level.ERROR
        elif _USAGE.match(text):
            in_usage = True
        elif (deeper := _CAUSED_BY.match(text)) and entries:
            entries[-1] = _with_deeper_cause(entries[-1], text[deeper.end() :])
            after_frames = False
        elif after_frames and is_indented and _is_bare(text):
            continue
        elif entries and _continues(entries[-1], text, is_indented):
            joined = f"{entries[-1].text} {_NUMBERED.sub('', text)}"
            entries[-1] = entries[-1]._replace(text=joined[:LINE_LIMIT])
        elif (entry := _entry(text)).text:
            in_usage = in_usage and entry.level is Level.UNSTATED
            after_frames = False
            entries.append(entry._replace(at=_second_of_day(text, entry.text)))
    return entries


def is_all_frames(log: str) -> bool:
    """True of the end of a long stack dump, whose reason lies further up."""
    lines = list(_lines(log))
    return bool(lines) and sum(_FRAME.match(line) is None for line in lines) <= len(lines) // 50


def _lines(log: str) -> Iterator[str]:
    in_key = False
    for raw in log.splitlines():
        line = _COLOUR.sub("", raw[:LINE_LIMIT]).rstrip()
        if edges := _PEM_EDGE.findall(line):
            in_key = edges[-1] == "BEGIN"
        elif in_key and _BASE64_LINE.fullmatch(line.strip()):
            continue
        if line:
            yield line


def _second_of_day(line: str, message: str) -> int | None:
    clock = _CLOCK.search(line)
    if clock is None or clock[0] in message:
        return None
    hours, minutes, seconds = map(int, clock.groups())
    return hours * 3600 + minutes * 60 + seconds


def _entry(text: str) -> Entry:
    if _ECHO.match(text):
        return Entry(Level.DEBUG, text)
    if _CRASH.match(text) or _TOOL_FATAL.match(text):
        return Entry(Level.FATAL, _THREAD.sub("", text))
    if _EXCEPTION.match(text):
        return Entry(Level.ERROR, text)
    entry = parse_line(text)
    is_pointer = phrases.POINTER.match(entry.text) and not phrases.REASON.search(entry.text)
    return entry._replace(level=Level.DEBUG) if is_pointer else entry


def _unwrap_last(entries: list[Entry]) -> None:
    text = entries.pop().text
    while (
        entries
        and entries[-1].level is Level.UNSTATED
        and len(entries[-1].text) >= _WRAPPED_FROM
        and " : " not in text
        and len(text) < _LONGEST_JOINED
    ):
        text = f"{entries.pop().text} {text}"
    entries.append(Entry(Level.ERROR, text))


def _with_deeper_cause(entry: Entry, cause: str) -> Entry:
    """Java names the deepest cause last. Rust leaves the line empty, and lists the causes below it."""
    level = max(entry.level, Level.ERROR)
    return Entry(level, cause or f"{entry.text.rstrip(':')}:")


def _continues(entry: Entry, text: str, is_indented: bool) -> bool:
    """An error goes on in indented lines, in a list, or in the bare line that its colon announces."""
    is_error = entry.level >= Level.ERROR or (entry.level is Level.UNSTATED and _ERROR.search(entry.text))
    if not is_error or len(entry.text) >= _LONGEST_JOINED:
        return False
    if entry.text.endswith(":") or (text.startswith(("* ", "- ")) and _LIST_HEAD.search(entry.text)):
        return _is_bare(text)
    return is_indented and entry.level >= Level.ERROR and _is_bare(text)


def _is_bare(text: str) -> bool:
    """Whether it has no time or level of its own."""
    return parse_line(text).text.endswith(text.lstrip("-: "))
