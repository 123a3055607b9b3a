"""Keeps what is taken from an object within what pages, arithmetic and databases can bear.

An API server checks little of a status, so any text can be 100 kB long and any time can be in the year 9999.
"""

from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple

TEXT_LIMIT = 500
NAME_LIMIT = 253
CONDITIONS_KEPT = 40
EARLIEST, LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)
# 68 years: as good as for ever, and short enough to add to any time between the two above.
LONGEST_SECONDS = 2**31 - 1
INT64 = range(-(2**63), 2**63)

_Kept = TypeVar("_Kept", bound=msgspec.Struct)


def bounded(kept: _Kept) -> _Kept:
    """Long texts are cut and impossible times are dropped. An ordinary object is returned as it is."""
    within: _Kept = _bounded(kept)
    return within


def _bounded(value: Any) -> Any:
    if isinstance(value, str):
        return value if len(value) <= TEXT_LIMIT else f"{value[: TEXT_LIMIT - 1]}…"
    if isinstance(value, datetime):
        if value.tzinfo is None:
            raise msgspec.ValidationError(f"the time {value.isoformat()} has no time zone")
        return value if EARLIEST <= value < LATEST else None
    if isinstance(value, int) and value not in INT64:
        raise msgspec.ValidationError("a number in it is out of range")
    if isinstance(value, msgspec.Struct):
        parts = astuple(value)
        within = _bounded(parts)
        return value if within is parts else type(value)(*within)
    if isinstance(value, tuple):
        within = tuple([_bounded(part) if part else part for part in value])
        return value if within == value else within
    return value


def seconds(amount: int) -> int:
    return min(max(amount, 0), LONGEST_SECONDS)


def as_name(text: str) -> str:
    """Free text, such as an annotation, made fit to name something in a URL or on one line."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text[: 2 * NAME_LIMIT])
    return " ".join(printable.split())[:NAME_LIMIT].rstrip()
