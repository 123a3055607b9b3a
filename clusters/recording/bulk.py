"""Writes many rows at once. Building 50,000 model instances would take longer than judging them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connection, connections, models

_Item = TypeVar("_Item")
# Well under SQLite's limit on a statement's parameters.
BATCH_SIZE = 2000
# The database takes their values as they are.
_PLAIN_FIELDS = (models.TextField, models.CharField, models.BooleanField, models.ForeignKey)


def batches(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    return (items[start : start + BATCH_SIZE] for start in range(0, len(items), BATCH_SIZE))


def stamp(moment: datetime) -> object:
    """A time, as `write_rows` takes it."""
    return connection.ops.adapt_datetimefield_value(moment)


def write_rows(
    model: type[models.Model],
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    key: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> None:
    """Inserts the rows. One with the same `key` is overwritten instead, but for the columns in `keep`."""
    if not rows:
        return
    quote = connection.ops.quote_name
    names, values = ", ".join(map(quote, columns)), ", ".join(["%s"] * len(columns))
    statement = f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES ({values})"
    if key:
        changed = (quote(column) for column in columns if column not in (*key, *keep))
        assignments = ", ".join(f"{column} = excluded.{column}" for column in changed)
        statement += f" ON CONFLICT ({', '.join(map(quote, key))}) DO UPDATE SET {assignments}"
    with connection.cursor() as cursor:
        cursor.executemany(statement, rows)


def write_models(
    model: type[models.Model], rows: Sequence[models.Model], key: Sequence[str] = (), keep: Sequence[str] = ()
) -> None:
    """As `write_rows`, for whole rows. Unlike `bulk_create`, it leaves them without their IDs."""
    database = connections["default"]
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns = []
    for field in fields:
        values = list(map(attrgetter(field.attname), rows))
        is_plain = type(field) in _PLAIN_FIELDS
        columns.append(values if is_plain else [field.get_db_prep_save(value, database) for value in values])
    write_rows(model, [field.attname for field in fields], list(zip(*columns, strict=True)), key, keep)


def rewrite_rows(model: type[models.Model], rows: Sequence[models.Model]) -> None:
    """Replaces rows with smaller ones, inside a transaction. SQLite frees no space when one is updated."""
    statement = f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)} WHERE id = %s"
    with connection.cursor() as cursor:
        cursor.executemany(statement, [(row.pk,) for row in rows])
    model._base_manager.bulk_create(rows)
