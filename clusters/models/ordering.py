from collections.abc import Iterable

from django.db.models import Case, When


def rank(field: str, worst_first: Iterable[str]) -> Case:
    """An expression to order rows by."""
    return Case(*(When(**{field: value}, then=place) for place, value in enumerate(worst_first)))
