"""Reads the file's YAML, and remembers the line of each value. It needs no Django."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from clusters.analysis.wording import printable
from clusters.errors import InputError

SIZE_LIMIT = 1_000_000
# With aliases expanded.
VALUE_LIMIT = 200_000
PROBLEMS_SHOWN = 20
_NESTING_LIMIT = 20
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_OWN_TAGS = "tag:yaml.org,2002:"
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
_QUOTED = re.compile("“(.*?)”")

# The keys and positions that lead to a value, such as ("clusters", 0, "name").
Place = tuple[str | int, ...]


@dataclass
class Source:
    """Every scalar is a string, so that a label such as 1.10 or `no` stays as it was written."""

    name: str
    data: object = None
    lines: dict[Place, int] = field(default_factory=dict)

    def line_of(self, place: Place) -> int:
        """A key that is missing is blamed on what should hold it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def narrowed(self, place: Place, sentence: str) -> Place:
        """In a list or mapping of many lines, the entry that the sentence quotes first."""
        quoted = _QUOTED.findall(sentence)[:1]
        within = (inner for inner in self.lines if inner[: len(place)] == place and inner != place)
        return next((inner for inner in within if quoted in ([inner[-1]], [self.value_at(inner)])), place)

    def value_at(self, place: Place) -> object:
        value: Any = self.data
        for step in place:
            value = value[step]
        return value

    def located(self, place: Place, sentence: str) -> str:
        return printable(f"{self.name}, line {self.line_of(place)}: {sentence}")

    def refusal(self, problems: Iterable[tuple[Place, str]]) -> InputError:
        ordered = sorted(problems, key=lambda problem: self.line_of(problem[0]))
        lines = [self.located(self.narrowed(*each), each[1]) for each in ordered[:PROBLEMS_SHOWN]]
        if len(ordered) > PROBLEMS_SHOWN:
            lines.append(f"And {len(ordered) - PROBLEMS_SHOWN:,} more.")
        return InputError("\n".join([*lines, "Nothing was changed."]))


class _Loader(yaml.SafeLoader):
    """Not the C loader, which overflows its stack on deep nesting. This one would only slow down."""

    def fetch_more_tokens(self) -> None:
        if self.flow_level > _NESTING_LIMIT:
            raise RecursionError
        super().fetch_more_tokens()


def decoded(name: str, content: bytes) -> str:
    if len(content) > SIZE_LIMIT:
        raise _too_large(name)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}, line {line}: This is not UTF-8 text. Save the file as UTF-8.") from None


def read(name: str, text: str) -> Source:
    if len(text) > SIZE_LIMIT:
        raise _too_large(name)
    source = Source(name)
    if text.lstrip().startswith("{"):
        # JSON may be indented with tabs, which PyYAML refuses.
        text = _INDENT.sub(lambda found: found[0].expandtabs(1), text)
    try:
        source.data = _Builder(source).value(_only_document(name, text), ())
    except RecursionError:
        raise InputError(f"{name} is nested too deeply, or has an alias that refers to itself.") from None
    return source


def _too_large(name: str) -> InputError:
    return InputError(f"{name} is larger than the limit of {SIZE_LIMIT // 10**6} MB.")


def _only_document(name: str, text: str) -> yaml.Node:
    # No message quotes a line, in case a secret was pasted there.
    try:
        documents = [node for node in yaml.compose_all(text, _Loader) if node.tag != _NULL]
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{name}, {_syntax_problem(error, text)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{name}, line {line}: This holds a control character.") from None
    except (ValueError, OverflowError):
        raise InputError(f"{name} has an escape or a directive that YAML does not allow.") from None
    if not documents:
        raise InputError(f"{name} is empty. For a configuration with nothing in it, write {{}}.")
    if len(documents) > 1:
        line = documents[1].start_mark.line + 1
        raise InputError(f"{name}, line {line}: A second YAML document starts here. Join the two into one.")
    node: yaml.Node = documents[0]
    return node


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    begun = error.context_mark.line + 1 if error.context_mark else line
    within = f" ({error.context}, from line {begun})" if begun != line else ""
    hint = " Indent with spaces, not tabs." if r"'\t'" in str(error.problem) else ""
    if "alias" in f"{error.context} {error.problem}":
        hint += " YAML reads a leading * as an alias. Put a value such as a cron time in quotes."
    if "\N{NO-BREAK SPACE}" in text:
        hint += " The file holds no-break spaces, which YAML does not take for spaces."
    return f"line {line}: This is not valid YAML: {error.problem}{within}.{hint}"


class _Builder:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._count = 0

    def value(self, node: yaml.Node, place: Place) -> object:
        self._source.lines.setdefault(place, node.start_mark.line + 1)
        self._check(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(each, (*place, number)) for number, each in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag == _NULL else node.value
        mapping = {}
        for key, value in self._pairs(node):
            if key.value not in mapping:
                self._source.lines[(*place, key.value)] = key.start_mark.line + 1
                mapping[key.value] = self.value(value, (*place, key.value))
        return mapping

    def _pairs(self, node: yaml.MappingNode) -> Iterator[tuple[yaml.Node, yaml.Node]]:
        """Its own, and then those that `<<` merges in."""
        seen: set[str] = set()
        merged: list[yaml.Node] = []
        for key, value in node.value:
            self._check(key)
            if not isinstance(key, yaml.ScalarNode):
                raise self._refusal(key, "A key must be plain text. Is a template left unfilled?")
            if key.value in seen:
                raise self._refusal(key, f"“{key.value}” is given twice.")
            seen.add(key.value)
            if key.tag == _MERGE:
                merged = value.value if isinstance(value, yaml.SequenceNode) else [value]
            else:
                yield key, value
        for defaults in merged:
            self._check(defaults)
            if not isinstance(defaults, yaml.MappingNode):
                raise self._refusal(defaults, "Only a mapping can be merged with <<.")
            yield from self._pairs(defaults)

    def _check(self, node: yaml.Node) -> None:
        self._count += 1
        if self._count > VALUE_LIMIT:
            raise self._refusal(node, f"The file has more than {VALUE_LIMIT:,} values, counting aliases.")
        if not node.tag.startswith(_OWN_TAGS):
            raise self._refusal(node, "YAML reads a leading ! as a tag. Put the value in quotes.")
        if isinstance(node, yaml.ScalarNode):
            # JSON escapes an emoji as two halves, which PyYAML leaves apart.
            node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            if not all(map(_is_storable, node.value)):
                raise self._refusal(node, "This holds a character that cannot be stored.")

    def _refusal(self, node: yaml.Node, sentence: str) -> InputError:
        return InputError(printable(f"{self._source.name}, line {node.start_mark.line + 1}: {sentence}"))


def _is_storable(character: str) -> bool:
    return character != "\0" and not "\ud800" <= character <= "\udfff"
