"""Keeps text from a cluster as text, in the places that have no escaping of their own."""

import re

from clusters.analysis.wording import printable

_LOOK_ALIKES = str.maketrans({"<": "‹", ">": "›", "`": "'", "*": "∗", "\\": "∖"})
# "@" is left alone in an image digest, which people copy.
_MENTION = re.compile(r"@(?!sha256:)")
# Markdown links, strike-through and spoilers; emphasis at the edge of a word; and HTML entities.
_MARKUP = re.compile(r"(?<=\])(?=[(\[])|(?<=~)(?=~)|(?<=\|)(?=\|)|(?<=&)(?=#?\w+;)")
_EMPHASIS = re.compile(r"(?<![^\W_])[_~]")


def one_line(text: str) -> str:
    """Drops line breaks, terminal escapes and direction overrides."""
    return " ".join(printable(text).split())


def inert(text: str) -> str:
    """For chat services. Apprise escapes markup for only some, and `@everyone` for none."""
    text = _MENTION.sub("＠", one_line(text).translate(_LOOK_ALIKES))
    return _EMPHASIS.sub(lambda mark: "＿" if mark[0] == "_" else "∼", _MARKUP.sub(" ", text))
