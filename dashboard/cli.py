"""The `everynode` command, which is also manage.py."""

import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from django.core.management import execute_from_command_line
from django.db import DatabaseError, OperationalError, ProgrammingError

from dashboard import __version__
from dashboard.environment import SettingError
from dashboard.processes.supervisor import die_with_supervisor


def main() -> None:
    die_with_supervisor()
    try:
        if sys.argv[1:] in (["--version"], ["version"]):
            print(__version__)
        else:
            execute_from_command_line(["everynode", *sys.argv[1:]])
        sys.stdout.flush()
    except SettingError as error:
        _fail(str(error))
    except (OperationalError, ProgrammingError) as error:
        _fail(_explain(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would fail again, flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)


def _explain(error: DatabaseError) -> str:
    # Asked only after a failure, so that commands that work do not pay for loading the migrations.
    from dashboard.schema import NOT_MIGRATED, is_migrated

    with suppress(DatabaseError):
        if sys.argv[1] not in ("migrate", "serve") and not is_migrated():
            return NOT_MIGRATED
    return f"The database could not be used: {error}"


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)
