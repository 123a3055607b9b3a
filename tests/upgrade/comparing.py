"""Compares a database before and after `migrate`, value by value."""

from datetime import UTC, datetime, timedelta

_STATE_CODES = {"ready": "\x01", "starting": "\x02", "outdated": "\x03"}
_TABLES = "select name from sqlite_master where type = 'table' and name not like 'sqlite%'"

# What a migration does on purpose. Everything else must come through as it was. New columns need no entry.

# Table -> its new name.
RENAMED_TABLES = {}
# (table, column) -> the column's new name.
RENAMED_COLUMNS = {}
# (table, column) -> a function from the old row, as a dict, to the column's new value.
REWRITTEN = {
    ("django_content_type", "model"): lambda row: row["model"].replace("azurelink", "poollink"),
    ("clusters_pastnodestate", "since"): lambda row: _microseconds(row["since"]),
    ("clusters_pastnodestate", "until"): lambda row: _microseconds(row["until"]),
    ("clusters_pastnodestate", "state"): lambda row: _STATE_CODES.get(row["state"], row["state"]),
}
# (table, column) -> the test which shows that its values live on elsewhere.
MOVED = {}
# Tables to which `migrate` adds rows.
GROWING = {"django_migrations", "django_content_type", "auth_permission"}


def stored_rows(server):
    """Every row of a SQLite installation as a dict, by table and then by primary key."""
    tables = {}
    for (table,) in server.sql(_TABLES):
        columns = server.sql(f"select name, pk from pragma_table_info('{table}')")
        names = [name for name, _ in columns]
        key = next(name for name, is_key in columns if is_key)
        rows = [dict(zip(names, values, strict=True)) for values in server.sql(f'select * from "{table}"')]
        tables[table] = {row[key]: row for row in rows}
    return tables


def assert_kept(before, after):
    for table, old_rows in before.items():
        new_rows = after[RENAMED_TABLES.get(table, table)]
        if table not in GROWING:
            assert new_rows.keys() == old_rows.keys(), table
        for key, old_row in old_rows.items():
            expected = _as_migrated(table, old_row)
            assert {column: new_rows[key][column] for column in expected} == expected, (table, key)


def _as_migrated(table, old_row):
    row = {}
    for column, value in old_row.items():
        place = (table, column)
        if place not in MOVED:
            row[RENAMED_COLUMNS.get(place, column)] = (
                REWRITTEN[place](old_row) if place in REWRITTEN else value
            )
    return row


def _microseconds(text):
    since_epoch = datetime.fromisoformat(f"{text}Z") - datetime(2030, 1, 1, tzinfo=UTC)
    return since_epoch // timedelta(microseconds=1)
