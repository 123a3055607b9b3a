"""Sorting and paging, both of which live in the URL."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from django.core.paginator import Page, Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest

PAGE_SIZE = 50
_Model = TypeVar("_Model", bound=Model)


def paginate(request: HttpRequest, rows: QuerySet[Any] | Sequence[Any], size: int = PAGE_SIZE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def chosen_sort(request: HttpRequest, keys: Collection[str], default: str) -> str:
    """One of `keys`, with "-" before it for descending order."""
    sort = request.GET.get("sort", "")
    return sort if sort.removeprefix("-") in keys else default


def in_order(rows: QuerySet[_Model], sort: str, orders: Mapping[str, Any], *ties: Any) -> QuerySet[_Model]:
    column = orders[sort.removeprefix("-")]
    return rows.order_by(column.desc() if sort.startswith("-") else column.asc(), *ties)
