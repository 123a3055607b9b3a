"""One line of a log, without its time, level and source: plain text, JSON, logfmt or klog."""

import json
import re
from enum import IntEnum
from typing import Any, NamedTuple


class Level(IntEnum):
    DEBUG = 0
    INFO = 1
    # The line does not say, as with a shell's or a library's output.
    UNSTATED = 2
    WARNING = 3
    ERROR = 4
    FATAL = 5


class Entry(NamedTuple):
    level: Level
    text: str
    # The second of the day, by the program's own clock.
    at: int | None = None


_LEVELS = {
    **dict.fromkeys(("trace", "debug", "dbg", "trc", "fine", "d"), Level.DEBUG),
    **dict.fromkeys(("info", "inf", "information", "notice", "note", "i"), Level.INFO),
    **dict.fromkeys(("warn", "warning", "wrn", "w"), Level.WARNING),
    **dict.fromkeys(("error", "err", "erro", "eror", "severe", "e"), Level.ERROR),
    **dict.fromkeys(("fatal", "fata", "ftl", "crit", "critical", "emerg", "panic", "f"), Level.FATAL),
}
# As Bunyan and Pino number them.
_NUMBERED_LEVELS = {"10": "trace", "20": "debug", "30": "info", "40": "warn", "50": "error", "60": "fatal"}
_LEVEL_KEYS = ("level", "lvl", "severity", "levelname", "log.level", "@level", "loglevel", "l")
_MESSAGE_KEYS = ("msg", "message", "@message", "event", "log", "m")
_ERROR_KEYS = ("error", "err", "error.message", "exception", "reason", "cause")
_OBJECT_KEYS = ("path", "file", "filename", "url", "endpoint", "address", "addr", "device", "module")

_TIME = (
    r"(?:\d{4}[-/.]\d\d[-/.]\d\d[T -]|\d\d?[-/ ]\w{2,3}[-/ ]\d{4}[: ]|(?:\w{3},? )?[A-Z][a-z]{2} +\d\d?,? )?"
    r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d| UTC)?(?: \d{4}(?=[:\]]))?"
)
_LEADING_TIME = re.compile(rf"(?:\[{_TIME}\]|{_TIME}|\[ *\d+\.\d+\]|\d{{10}}\.\d+)[\s:|-]*")
_KLOG = re.compile(r"([IWEF])(?:\d{4}){1,2} \d\d:\d\d:\d\d\.\d+ +\d+ [^\s\]]+\] ?(.*)")
_WORDS = "|".join(word for word in _LEVELS if len(word) > 1)
_LEVEL_MARK = re.compile(
    rf"\[ ?(?i:({_WORDS})) *\]:?"
    rf"|(?<![\w/.=-])({_WORDS.upper()})(?:\[\d+\]|(?=[\s:|]))"
    rf"|^(?i:({_WORDS}))(?::|\t| {{2}})"
    r"|^([IWEF])[:!] "
    rf"|(?<=[\t|] )({_WORDS})(?= ?[\t|])"
)
# A level further in than this is part of the message.
_HEADER_WIDTH = 48
# What loggers put between the level and the message: a thread, a source file, a class.
_SOURCE = re.compile(
    r"(?:[\s:|-]+|\[\d+\]|\[main\]|#\d+|\d+#\d+:|\(?[\w/.@-]+\.(?:go|py|rs|cc|cpp|c|rb)(?::| )\d+"
    r"(?: in \w+)?\)?:?(?=\s)|(?:[a-z]\w*\.){2,}[A-Z]\w* +[-:] )*"
)
_PAIR = re.compile(r'(?<!\S)([\w.@-]+)=("(?:\\.|[^"\\])*"|\S*)')
_QUOTED_START = re.compile(r'"(?:\\.|[^"\\])*"')


def parse_line(line: str) -> Entry:
    if entry := _from_json(line):
        return entry
    if klog := _KLOG.match(line):
        return Entry(_LEVELS[klog[1].lower()], _klog_message(klog[2]))
    if time := _LEADING_TIME.match(line):
        line = line[time.end() :]
    return _from_json(line) or _from_logfmt(line) or _from_text(line)


def _from_json(line: str) -> Entry | None:
    fields = _json_object(line)
    return _from_fields(fields) if fields else None


def _json_object(text: str) -> dict[str, Any]:
    if not text.startswith("{"):
        return {}
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    # Rust's tracing keeps the message one level down.
    nested = fields.get("fields")
    merged = fields | nested if isinstance(nested, dict) else fields
    return {key.lower(): value for key, value in merged.items()}


def _from_logfmt(line: str) -> Entry | None:
    if not _PAIR.match(line):
        return None
    return _from_fields(_pairs(line))


def _pairs(text: str) -> dict[str, Any]:
    return {key.lower(): _unquoted(value) for key, value in _PAIR.findall(text)}


def _unquoted(value: str) -> str:
    if not value.startswith('"'):
        return value
    try:
        return str(json.loads(value, strict=False))
    except ValueError:
        return value.strip('"')


def _from_fields(fields: dict[str, Any]) -> Entry | None:
    text = _with_error(_first(fields, _MESSAGE_KEYS), fields)
    if not text:
        return None
    stated = _first(fields, _LEVEL_KEYS).lower()
    return Entry(_LEVELS.get(_NUMBERED_LEVELS.get(stated, stated), Level.UNSTATED), text)


def _with_error(message: str, fields: dict[str, Any]) -> str:
    """Other fields are left out: they vary from line to line, and may hold anything."""
    error = _first(fields, _ERROR_KEYS)
    subject = _first(fields, _OBJECT_KEYS)
    if error and subject and subject not in error + message and ".go:" not in subject:
        message = f"{message} ({subject})"
    if error in message or error in ("<nil>", "null"):
        return message
    return f"{message.rstrip('.:')}: {error}" if message else error


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        value = fields.get(key)
        if isinstance(value, dict):
            value = value.get("message")
        if value and isinstance(value, str | int):
            return str(value).strip()
    return ""


def _klog_message(text: str) -> str:
    if quoted := _QUOTED_START.match(text):
        return _with_error(_unquoted(quoted[0]), _pairs(text[quoted.end() :]))
    return text


def _from_text(line: str) -> Entry:
    mark = _LEVEL_MARK.search(line[: _HEADER_WIDTH + 12])
    if mark is None or mark.start() > _HEADER_WIDTH:
        return Entry(Level.UNSTATED, _without_source(line))
    word = next(filter(None, mark.groups())).lower()
    before = line[: mark.start()]
    # "modprobe: FATAL: ..." names its speaker, and "panic: ..." is no sentence without its first word.
    is_one_sentence = word == "panic" or re.search(r"[a-z]:? $", before) is not None
    text = line if is_one_sentence else _without_source(line[mark.end() :])
    message, brace, rest = text.partition("\t{")
    if brace:
        text = _with_error(message, _json_object("{" + rest))
    return Entry(_LEVELS[word], text)


def _without_source(text: str) -> str:
    text = text.lstrip().removeprefix(": ")
    if time := _LEADING_TIME.match(text):
        text = text[time.end() :]
    source = _SOURCE.match(text)
    return text[source.end() :] if source and not text.startswith("--") else text
