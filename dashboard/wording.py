"""Codes, times and shares as pages and reports write them."""

import math
from datetime import datetime, timedelta
from itertools import pairwise

from django.utils import timezone

NOTHING = "—"
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def words(code: str) -> str:
    return code.replace("_", " ").replace("-", " ")


def duration(length: timedelta | None) -> str:
    """Gives "14 min" or "2 h 5 min": the second unit only while it still matters."""
    if not isinstance(length, timedelta):
        return NOTHING
    seconds = max(0, int(length.total_seconds()))
    for (unit, size), (next_unit, next_size) in pairwise(_UNITS):
        whole, rest = divmod(seconds, size)
        if whole and whole < 10 and rest >= next_size:
            return f"{whole} {unit} {rest // next_size} {next_unit}"
        if whole:
            return f"{whole} {unit}"
    return f"{seconds} s"


def local_time(at: datetime) -> str:
    local = timezone.localtime(at)
    return f"{local.day} {local:%b %H:%M}"


def percent(share: float | None) -> float | None:
    """Rounded down, so that only a whole is ever shown as 100."""
    return None if share is None else math.floor(round(share * 1000, 6)) / 10


def percent_text(share: float | None) -> str:
    return NOTHING if share is None else f"{percent(share):g}%"
