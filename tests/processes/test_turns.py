"""The workers' queue for SQLite's write lock."""

import fcntl
import os
from types import SimpleNamespace

import pytest

from dashboard.processes.turns import in_turn


def is_taken(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def run(folder, sql, execute):
    connection = SimpleNamespace(settings_dict={"NAME": folder / "everynode.sqlite3"})
    return in_turn(execute, sql, None, False, {"connection": connection})


@pytest.mark.parametrize(("sql", "takes_a_turn"), [("BEGIN IMMEDIATE", True), ("SELECT 1", False)])
def test_only_the_start_of_a_transaction_takes_a_turn(tmp_path, sql, takes_a_turn):
    assert run(tmp_path, sql, lambda *_: is_taken(tmp_path)) is takes_a_turn
    assert not is_taken(tmp_path)


def test_a_transaction_that_fails_to_start_gives_up_its_turn(tmp_path):
    def time_out(*_):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        run(tmp_path, "BEGIN IMMEDIATE", time_out)
    assert not is_taken(tmp_path)
