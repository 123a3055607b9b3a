"""The `everynode` command, which is also manage.py."""

import io
import os
import signal
import sys
from contextlib import suppress
from importlib.util import find_spec
from typing import NoReturn

from django.conf import settings
from django.core.management import BaseCommand, ManagementUtility, get_commands, load_command_class
from django.db import DatabaseError

from dashboard import __version__
from dashboard.environment import SettingError
from dashboard.processes.garbage import collect_rarely
from dashboard.processes.supervisor import die_with_supervisor

# These load neither the settings nor the models, so they need no data folder and write no file.
STANDALONE_COMMANDS = ("why", "push")
# These do the same when they are given one of these flags.
STANDALONE_FLAGS = {
    "apply": ("--server",),
    "export": ("--server",),
    "gate": ("--server",),
    "preview": ("--server", "--kubeconfig"),
}


class Utility(ManagementUtility):
    def main_help_text(self, commands_only: bool = False) -> str:
        """Everynode's commands, without the thirty that Django has for developers."""
        if commands_only:
            return super().main_help_text(commands_only)
        own = {name: app for name, app in get_commands().items() if app in ("clusters", "dashboard")}
        listed = own | {"migrate": "django.core"}
        lines = [f"  {name:19}{load_command_class(listed[name], name).help}" for name in sorted(listed)]
        footer = "`everynode help COMMAND` has the options. Django's other commands work too."
        return "\n".join(["usage: everynode COMMAND", "", *lines, "", footer])

    def fetch_command(self, subcommand: str) -> BaseCommand:
        try:
            return super().fetch_command(subcommand)
        except SystemExit:
            # Django has suggested a spelling, but its status of 1 is ours for "there are findings".
            sys.exit(2)


def main() -> None:
    die_with_supervisor()
    collect_rarely()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Whatever the locale: a report holds arrows and quotes, and its HTML says that it is UTF-8.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        if sys.argv[1:] in (["--version"], ["version"]):
            print(__version__)
        elif sys.argv[1:] and _is_standalone(*sys.argv[1:]):
            settings.configure()
            app = "clusters" if find_spec(f"clusters.management.commands.{sys.argv[1]}") else "dashboard"
            load_command_class(app, sys.argv[1]).run_from_argv(["everynode", *sys.argv[1:]])
        else:
            Utility(["everynode", *sys.argv[1:]]).execute()
        sys.stdout.flush()
    except SettingError as error:
        _fail(str(error))
    except DatabaseError as error:
        _fail(_explain(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would fail again, flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)


def _is_standalone(command: str, *arguments: str) -> bool:
    flags = {argument.partition("=")[0] for argument in arguments}
    return command in STANDALONE_COMMANDS or not flags.isdisjoint(STANDALONE_FLAGS.get(command, ()))


def _explain(error: DatabaseError) -> str:
    # Asked only after a failure, so that commands that work do not pay for loading the migrations.
    from dashboard.processes.database import NOT_MIGRATED, is_migrated

    with suppress(DatabaseError):
        if sys.argv[1] not in ("migrate", "serve") and not is_migrated():
            return NOT_MIGRATED
    return f"The database could not be used: {error}"


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)
