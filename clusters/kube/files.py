"""Reads a JSON or YAML file, whatever its name, within limits on size, nesting and aliases."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import yaml

from clusters.errors import InputError

MEGABYTE = 1_000_000
NESTING_LIMIT = 200
ALIASED_SIZE_LIMIT = 5 * MEGABYTE

# Sees each mapping as soon as it is complete, so that a large file can be shrunk while it is read.
Shrink = Callable[[dict[str, Any]], Any]

_YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_YAML_NULLS = ("", "~", "null", "Null", "NULL")
_JSON_START = re.compile(r'\s*(\[\s*)*(\{\s*("|\}|$)|\[\s*(\]|$))')
_BETWEEN_DOCUMENTS = re.compile(r"(\s|---|\ufeff)*+")


class UnreadableError(InputError):
    """The message goes on from a file's name: "is empty"."""


class Upload(NamedTuple):
    name: str
    file: IO[bytes]
    size: int


def read_documents(
    upload: Upload, limit: int, shrink: Shrink = dict, sift: Callable[[bytes], bytes] | None = None
) -> list[Any]:
    """The file's documents, without their null fields. A YAML scalar is always a string.

    `sift` first takes out whatever else the file holds, which may be all of it.
    """
    return list(each_document(upload, limit, shrink, sift))


def each_document(
    upload: Upload, limit: int, shrink: Shrink = dict, sift: Callable[[bytes], bytes] | None = None
) -> Iterator[Any]:
    """As `read_documents`, but YAML is parsed only as far as the caller goes."""
    # A pipe has no size, so the read is bounded too.
    if upload.size > limit or len(data := upload.file.read((upload.size or limit) + 1)) > limit:
        raise UnreadableError(f"is larger than the limit of {limit // MEGABYTE:,} MB")
    if sift and data.strip() and not (data := sift(data)).strip():
        return
    documents = (each for each in _parse(data, shrink) if each is not None)
    if (first := next(documents, None)) is None:
        raise UnreadableError("is empty")
    yield first
    yield from documents


def _without_nulls(mapping: dict[str, Any]) -> dict[str, Any]:
    if None in mapping.values():
        return {key: value for key, value in mapping.items() if value is not None}
    return mapping


def _parse(data: bytes, shrink: Shrink) -> Iterator[Any]:
    def finish(mapping: dict[str, Any]) -> Any:
        return shrink(_without_nulls(mapping))

    # No message quotes the file, which may hold credentials.
    try:
        documents: list[Any] | None = json.loads(data, cls=_JsonSequence, object_hook=finish)
        yield from _YamlBuilder(shrink).documents(data) if documents is None else documents
    except json.JSONDecodeError as error:
        rest = error.doc[error.pos :].rstrip()
        if error.msg.startswith("Unterminated") or ("\n" not in rest and rest not in ("}", "]")):
            raise UnreadableError(f"is cut off: its JSON breaks off at line {error.lineno:,}") from None
        raise UnreadableError(f"is not valid JSON at line {error.lineno:,}: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        if data.lstrip().startswith(b"```"):
            raise UnreadableError("begins with ```: remove the Markdown fence around it") from None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UnreadableError(f"is cut off, or is not JSON or YAML: line {line:,} cannot be read") from None
    except (UnicodeError, yaml.YAMLError):
        raise UnreadableError("is cut off, or is not UTF-8 or UTF-16 text") from None
    except ValueError:
        raise UnreadableError("holds a number that is too long") from None
    except RecursionError:
        raise UnreadableError(f"is nested deeper than the limit of {NESTING_LIMIT} levels") from None
    except MemoryError:
        raise UnreadableError("does not fit in this machine's memory") from None


class _JsonSequence(json.JSONDecoder):
    """Reads one value after another, as appending to a file leaves them. Gives None for other text."""

    def decode(self, s: str, _w: object = None) -> list[Any] | None:
        if not _JSON_START.match(s[:1000]):
            return None
        documents, position = [], 0
        while (gap := _BETWEEN_DOCUMENTS.match(s, position)) and gap.end() < len(s):
            document, position = self.raw_decode(s, gap.end())
            documents.append(document)
        return documents


@dataclass
class _Collection:
    anchor: str | None
    size_before: int
    children: list[Any] = field(default_factory=list)


class _YamlBuilder:
    """Builds values from the parser's events. PyYAML's own loader holds a whole document's syntax tree,
    some 40 times the file's size, and overflows the C stack on deep nesting."""

    def __init__(self, shrink: Shrink) -> None:
        self._shrink = shrink
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._aliased_size = 0

    def documents(self, data: bytes) -> Iterator[Any]:
        stack = [_Collection(None, 0)]
        for event in yaml.parse(data, _YAML_LOADER):
            if isinstance(event, yaml.ScalarEvent):
                value = None if not event.style and event.value in _YAML_NULLS else event.value
                self._size += len(event.value) + 1
                stack[-1].children.append(self._anchored(event.anchor, value, len(event.value) + 1))
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(stack) > NESTING_LIMIT:
                    raise RecursionError
                stack.append(_Collection(event.anchor, self._size))
                self._size += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                done = stack.pop()
                is_mapping = isinstance(event, yaml.MappingEndEvent)
                built = self._mapping(done) if is_mapping else done.children
                stack[-1].children.append(self._anchored(done.anchor, built, self._size - done.size_before))
            elif isinstance(event, yaml.AliasEvent):
                stack[-1].children.append(self._alias(event.anchor))
            elif isinstance(event, yaml.DocumentEndEvent):
                yield stack[-1].children.pop()

    def _anchored(self, anchor: str | None, value: Any, size: int) -> Any:
        if anchor:
            self._anchors[anchor] = value, size
        return value

    def _alias(self, anchor: str | None) -> Any:
        if anchor not in self._anchors:
            raise UnreadableError("has a YAML alias with no anchor before it")
        value, size = self._anchors[anchor]
        self._size += size
        self._aliased_size += size
        if self._aliased_size > ALIASED_SIZE_LIMIT:
            limit = ALIASED_SIZE_LIMIT // MEGABYTE
            raise UnreadableError(f"has YAML aliases that expand past the limit of {limit} MB")
        return value

    def _mapping(self, collection: _Collection) -> Any:
        children = collection.children
        pairs = zip(children[::2], children[1::2], strict=True)
        mapping = {key: value for key, value in pairs if isinstance(key, str)}
        if 2 * len(mapping) < len(children):
            # Keeping the last of each key would silently drop all but one of several joined files.
            raise UnreadableError("repeats a YAML key, as files joined without a --- line between them do")
        merged = mapping.pop("<<", ())
        for defaults in merged if isinstance(merged, list) else [merged]:
            if isinstance(defaults, dict):
                mapping = defaults | mapping
        mapping = _without_nulls(mapping)
        # One with an anchor stays whole, since a later mapping may merge its keys.
        return mapping if collection.anchor else self._shrink(mapping)
