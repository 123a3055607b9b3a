"""An answer as text for a terminal, and as Markdown for a pull request's comment."""

import json
import re
from collections.abc import Callable, Iterator

from clusters.analysis.wording import count, listing, printable
from clusters.previews.summary import Group, Json, groups_of, oldest_reading, verdict_of

# GitHub takes 65,536 characters. Counting bytes, and leaving some over, makes room for a wrapper's own words.
COMMENT_LIMIT = 60_000
# Lets a pipeline find its earlier comment.
MARKER = "<!-- everynode-preview -->"

_SYMBOLS = {"bad": "🛑", "warn": "⚠️", "ok": "✅", "quiet": "✅"}
_CUT = "\n\n_The rest is left out, to fit in a comment. `--format json` has everything._\n"
_ITEMS_SHOWN = 25
_NAMES_SHOWN = 12
_LONGEST_TEXT = 700
_PLAIN_WORD = re.compile(r"[(“]?(?:[^\W_]+|[0-9][0-9,.]*(?:%|[A-Za-z]{0,2})|→)(?:'s)?[)”.,:;]*")
_COMMIT = re.compile(r"[0-9a-f]{7,}")
_PADDED = re.compile(r"([(“`]*)(.+?)([)”`.,:;]*)")


def as_json(answer: Json) -> str:
    return json.dumps(answer, indent=2)


def as_text(answer: Json) -> str:
    return "\n".join(map(printable, _text_lines(answer))).rstrip()


def _text_lines(answer: Json) -> Iterator[str]:
    yield answer["verdict"]
    if answer["skipped"]:
        yield from ("", "Skipped, so not known:")
        yield from (f"  {each['what']}: {each['why']}" for each in answer["skipped"])
    for group in groups_of(answer):
        yield from ("", listing(group.names, len(group.names)))
        if group.is_quiet:
            yield "  No agent stops, is stranded or lacks room, as far as it was judged."
        for agent in group.agents:
            yield f"  {agent.subject}"
            yield from (f"    {line.title} {line.text}" for line in agent.lines)
            yield from [f"    {agent.why}"] * bool(agent.why)
        if details := list(_text_details(group)):
            yield from [f"  In {group.names[0]}, for example:"] * (len(group.names) > 1)
            yield from details
    yield from ("", *answer["notes"], _age(answer))


def _age(answer: Json) -> str:
    oldest = oldest_reading(answer)
    return f"The oldest cluster data is from {oldest:%Y-%m-%d %H:%M} UTC." if oldest else ""


def _text_details(group: Group) -> Iterator[str]:
    for finding in group.findings:
        yield "  Opens {code} ({severity}) for {subject}: {message}".format(**finding)
        yield f"    {finding['fix']}"
    yield from (f"  Warning: {warning}" for warning in group.warnings)
    for pool, instance_type, (cpu, memory, pods) in group.costs:
        kind = f"{pool} ({instance_type})" if instance_type else pool
        yield f"  Agents' share of {kind}: CPU {cpu}, memory {memory}, pod slots {pods}"
    yield from (f"  Note: {note}" for note in group.notes)


def as_markdown(answer: Json) -> str:
    """The worst comes first, so what is cut matters least."""
    room = COMMENT_LIMIT - len(_CUT) - len(MARKER)
    kept = []
    for line in _markdown_lines(answer):
        room -= len(line.encode()) + 1
        if room < 0:
            kept.append(_CUT)
            break
        kept.append(line)
    return "\n".join([*kept, "", MARKER])


def _markdown_lines(answer: Json) -> Iterator[str]:
    verdict = verdict_of(answer)
    yield f"### {_SYMBOLS[verdict.tone]} {_prose(verdict.text)}"
    if answer["skipped"]:
        yield from ("", "#### Skipped, so not known")
        yield from _items([f"{_code(each['what'])}: {_prose(each['why'])}" for each in answer["skipped"]])
    for group in groups_of(answer):
        names = listing(list(map(_code, group.names)), _NAMES_SHOWN)
        yield from ("", f"#### {f'{len(group.names):,} clusters: ' if len(group.names) > 1 else ''}{names}")
        yield from _markdown_group(group)
    yield from ("", _age(answer))
    yield from _items(list(map(_prose, answer["notes"])))


def _markdown_group(group: Group) -> Iterator[str]:
    if group.is_quiet:
        yield from ("", "No agent stops, is stranded or lacks room, as far as it was judged.")
    agents = []
    for agent in group.agents:
        lines = [f"**{line.title}** {_prose(line.text)}" for line in agent.lines]
        agents.append("\n  - ".join([_code(agent.subject), *lines, *filter(None, [_prose(agent.why)])]))
    yield from _items(agents)
    details = [
        *map(_markdown_finding, group.findings),
        *(f"**Warning:** {_prose(text)}" for text in group.warnings),
        *map(_prose, group.notes),
    ]
    if details or group.costs:
        yield from (
            "",
            f"In {_code(group.names[0])}, for example:" if len(group.names) > 1 else "What follows:",
        )
    yield from _items(details)
    if group.costs:
        yield from (
            "",
            "| Agents' share of pool | Instance type | CPU | Memory | Pod slots |",
            "|---" * 5 + "|",
        )
    for pool, instance_type, shares in group.costs[:_ITEMS_SHOWN]:
        cells = (text and _code(text.replace("|", "¦")) for text in (pool, instance_type))
        yield f"| {' | '.join((*cells, *shares))} |"


def _markdown_finding(finding: Json) -> str:
    title = f"**Opens** {_code(finding['code'])} ({finding['severity']}) for {_code(finding['subject'])}."
    return f"{title} {_prose(finding['message'])} {_prose(finding['fix'])}"


def _items(items: list[str]) -> Iterator[str]:
    yield from [""] * bool(items)
    yield from (f"- {item}" for item in items[:_ITEMS_SHOWN])
    if len(items) > _ITEMS_SHOWN:
        yield f"- And {count(len(items) - _ITEMS_SHOWN, 'other')}, which `--format json` lists."


def _prose(text: str) -> str:
    """Any word that is not plainly one goes in a code span.

    Escaping is not enough: GitHub and GitLab find mentions, issue numbers and links after parsing.
    """
    text = printable(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…")
    pieces = re.findall(r"`[^`]+`|\S+", text)
    return re.sub(r"` ([.,;:])(?= |$)", r"`\1", " ".join(map(_word, pieces)))


def _word(word: str) -> str:
    if word in ".,;:" or (_PLAIN_WORD.fullmatch(word) and not _COMMIT.search(word)):
        return word
    before, middle, after = found.groups() if (found := _PADDED.fullmatch(word)) else ("", word, "")
    return f"{before.replace('`', '')}{_code(middle)}{after.replace('`', '')}"


def _code(text: str) -> str:
    return "`" + (printable(text[:_LONGEST_TEXT]).replace("`", "'").strip() or " ") + "`"


FORMATS: dict[str, Callable[[Json], str]] = {"text": as_text, "json": as_json, "markdown": as_markdown}
