"""Patterns that are compiled when first used. Compiling them all would be a quarter of a command's start."""

import re
from functools import cached_property


class Caseless:
    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._source, re.IGNORECASE)

    def search(self, text: str, start: int = 0) -> re.Match[str] | None:
        return self._compiled.search(text, start)

    def match(self, text: str) -> re.Match[str] | None:
        return self._compiled.match(text)

    def sub(self, replacement: str, text: str) -> str:
        return self._compiled.sub(replacement, text)
