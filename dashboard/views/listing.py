"""Sorting and paging, both of which live in the URL."""

from collections.abc import Collection, Sequence
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

PAGE_SIZE = 50


def paginate(request: HttpRequest, rows: QuerySet[Any] | Sequence[Any], size: int = PAGE_SIZE) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def chosen_sort(request: HttpRequest, keys: Collection[str], default: str) -> str:
    """One of `keys`, with "-" before it for descending order."""
    sort = request.GET.get("sort", "")
    return sort if sort.removeprefix("-") in keys else default
