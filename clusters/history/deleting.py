"""Deletes many rows and frees their space, in steps so short that no poll or page is kept waiting."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection
from django.db.models import QuerySet

BATCH_SIZE = 1000
# Finding the rows takes no lock, but may pass over all that stay.
_FOUND_AT_ONCE = 100_000
_PAGES_AT_ONCE = 1000


@contextmanager
def _then_giving_way() -> Iterator[None]:
    """SQLite's waiting writers only look now and then, so they would never find the lock free."""
    started = time.monotonic()
    yield
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        time.sleep(time.monotonic() - started)


def delete_in_batches(rows: QuerySet[Any]) -> None:
    while found := list(rows.order_by().values_list("pk", flat=True)[:_FOUND_AT_ONCE]):
        for start in range(0, len(found), BATCH_SIZE):
            with _then_giving_way():
                rows.model._base_manager.filter(pk__in=found[start : start + BATCH_SIZE]).delete()


def shrink_file() -> None:
    """Gives SQLite's free pages back to the disk. PostgreSQL reuses its own."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    with connection.cursor() as cursor:
        (free_pages,) = cursor.execute("PRAGMA freelist_count").fetchone()
        for _ in range(0, free_pages, _PAGES_AT_ONCE):
            with _then_giving_way():
                # `execute` would stop after the first page.
                connection.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
        cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")
