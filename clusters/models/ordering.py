from collections.abc import Iterable
from enum import StrEnum

from django.db.models import Func, IntegerField


def rank(field: str, worst_first: Iterable[StrEnum]) -> Func:
    """An expression to order rows by. Django takes milliseconds to compile the same from Case and When."""
    places = " ".join(f"WHEN '{word}' THEN {place}" for place, word in enumerate(worst_first))
    return Func(field, template=f"CASE %(expressions)s {places} END", output_field=IntegerField())
