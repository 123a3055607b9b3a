"""Statements that every poll runs, built once. Django takes far longer to build one than to run it."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

from django.db import connection, connections, models
from django.db.models.query import FlatValuesListIterable, ModelIterable

_Row = TypeVar("_Row")
# Marks the places of the ID among a query's parameters.
_SOME_ID = 2**31 - 7


class Prepared(Generic[_Row]):
    """A query that varies by one row ID at most. It gives rows of one table, whole or as a `values_list`."""

    def __init__(self, query: Callable[[int], models.QuerySet[Any, _Row]]) -> None:
        self._query = query

    @cached_property
    def _plan(self) -> tuple[str, tuple[Any, ...], Callable[[list[Any]], list[Any]]]:
        rows: Any = self._query(_SOME_ID)
        compiler = rows.query.get_compiler(rows.db)
        statement, parameters = compiler.as_sql()
        columns = [column for column, *_ in compiler.select]
        converters = compiler.get_converters(columns)

        def build(found: list[Any]) -> list[Any]:
            converted = compiler.apply_converters(found, converters)
            if rows._iterable_class is ModelIterable:
                names = [column.target.attname for column in columns]
                return [rows.model.from_db(compiler.using, names, row) for row in converted]
            is_flat = rows._iterable_class is FlatValuesListIterable
            return [row[0] if is_flat else tuple(row) for row in converted]

        return statement, parameters, build

    def __call__(self, pk: int = 0) -> list[_Row]:
        statement, parameters, build = self._plan
        with connection.cursor() as cursor:
            cursor.execute(statement, [pk if each == _SOME_ID else each for each in parameters])
            return build(cursor.fetchall())

    def first(self, pk: int) -> _Row | None:
        return next(iter(self(pk)), None)


def update_rows(model: type[models.Model], where: Mapping[str, object], **values: object) -> int:
    """As `filter(**where).update(**values)`, for plain values of the model's own columns."""
    if not values:
        return 0
    equal = {name: value for name, value in where.items() if value is not None}
    empty = tuple(name for name in where if name not in equal)
    statement, fields = _update(model, tuple(values), tuple(equal), empty)
    database = connections["default"]
    given = zip(fields, (*values.values(), *equal.values()), strict=True)
    with database.cursor() as cursor:
        cursor.execute(statement, [field.get_db_prep_save(value, database) for field, value in given])
        return int(cursor.rowcount)


@cache
def _update(
    model: type[models.Model], written: tuple[str, ...], equal: tuple[str, ...], empty: tuple[str, ...]
) -> tuple[str, list[Any]]:
    quote = connection.ops.quote_name
    fields: dict[str, Any] = {"pk": model._meta.pk}
    fields |= {name: each for each in model._meta.concrete_fields for name in (each.name, each.attname)}

    def clauses(names: tuple[str, ...], ending: str) -> list[str]:
        return [f"{quote(fields[name].column)} {ending}" for name in names]

    assignments = ", ".join(clauses(written, "= %s"))
    conditions = " AND ".join((*clauses(equal, "= %s"), *clauses(empty, "IS NULL")))
    statement = f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE {conditions}"
    return statement, [fields[name] for name in (*written, *equal)]


def assign(row: models.Model, **values: object) -> dict[str, object]:
    """Gives those of the values that the row did not have."""
    changed = {name: value for name, value in values.items() if getattr(row, name) != value}
    for name, value in changed.items():
        setattr(row, name, value)
    return changed


def save_changes(row: models.Model, **values: object) -> dict[str, object]:
    """As `assign`, and writes them. It sends no signal, so the audit log does not hear of it."""
    changed = assign(row, **values)
    update_rows(type(row), {"pk": row.pk}, **changed)
    return changed
