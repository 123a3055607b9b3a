"""Makes the workers queue for SQLite's write lock.

SQLite has no queue: whoever finds the lock taken sleeps, and tries again. A worker that records one poll
after another would take it back each time, and starve the other workers and its own heartbeat.
"""

import fcntl
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db.backends.signals import connection_created


def take_turns_to_write() -> None:
    connection_created.connect(_join)


def _join(connection: Any, **_: Any) -> None:
    if connection.vendor == "sqlite" and in_turn not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, in_turn)


def in_turn(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
    """The turn lasts until the transaction has the write lock, so one thread at a time waits for that."""
    # A lone statement is over in an instant, and slips in between two transactions.
    if not sql.startswith("BEGIN"):
        return execute(sql, params, many, context)
    # Not the file itself: closing that would drop SQLite's own locks on it.
    folder = os.open(Path(context["connection"].settings_dict["NAME"]).parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        return execute(sql, params, many, context)
    finally:
        # A plug-in's process may have been forked meanwhile, with a copy of the descriptor.
        fcntl.flock(folder, fcntl.LOCK_UN)
        os.close(folder)
