"""Small pieces of English shared by every verdict."""

from collections.abc import Collection
from itertools import islice

NAMES_SHOWN = 3


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def agree(number: int, singular: str, plural: str) -> str:
    return singular if number == 1 else plural


def listing(names: Collection[str], shown: int = NAMES_SHOWN) -> str:
    """Gives "a, b and c", or "a, b, c and 4 more"."""
    parts = list(islice(names, shown))
    if len(names) > shown:
        parts.append(f"{len(names) - shown:,} more")
    return "".join(parts) if len(parts) < 2 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def sentence(text: str) -> str:
    text = text.strip()
    return text if text.endswith((".", "!", "?")) else f"{text}."


def printable(text: str) -> str:
    """One line with no control characters: a cluster's text must not drive a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
