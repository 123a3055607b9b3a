"""Keeps a process from starting on a database of another version."""

from django.db import connection, connections
from django.db.migrations.executor import MigrationExecutor

from clusters.kube.errors import InputError

NOT_MIGRATED = "The database is not set up for this version of Everynode. Run `everynode migrate` first."


def is_migrated(database: str = "default") -> bool:
    executor = MigrationExecutor(connections[database])
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def require_migrated() -> None:
    if not is_migrated():
        raise InputError(NOT_MIGRATED)
    # The caller is about to fork, or to run for good.
    connection.close()
