import math
from datetime import datetime

from django.utils import timezone


def local_time(at: datetime) -> str:
    local = timezone.localtime(at)
    return f"{local.day} {local:%b %H:%M}"


def percent(share: float | None) -> float | None:
    """Rounded down, so that only a whole is ever shown as 100."""
    return None if share is None else math.floor(round(share * 1000, 6)) / 10


def percent_text(share: float | None) -> str:
    return "—" if share is None else f"{percent(share):g}%"
