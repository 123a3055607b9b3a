"""Readies the database connection of a process that runs for good."""

from django.db import connection, connections
from django.db.migrations.executor import MigrationExecutor

from clusters.errors import InputError

NOT_MIGRATED = "The database is not set up for this version of Everynode. Run `everynode migrate` first."
_KEPT_SECONDS = 600
_MAPPED_BYTES = 2**30


def is_migrated(database: str = "default") -> bool:
    executor = MigrationExecutor(connections[database])
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def require_migrated() -> None:
    if not is_migrated():
        raise InputError(NOT_MIGRATED)
    # The caller is about to fork, or to run for good.
    connection.close()


def tune_for_pages() -> None:
    """Each thread keeps its connection. SQLite maps its file, as every write empties its own cache."""
    connection.settings_dict |= {"CONN_MAX_AGE": _KEPT_SECONDS, "CONN_HEALTH_CHECKS": True}
    if connection.vendor == "sqlite":
        connection.settings_dict["OPTIONS"]["init_command"] += f"; PRAGMA mmap_size={_MAPPED_BYTES}"
