import shutil
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection

from clusters.errors import InputError
from clusters.management.base import EverynodeCommand


class Command(EverynodeCommand):
    help = "Copies the SQLite database and the generated keys into a new data folder. Safe while running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="A folder that does not exist yet.")

    def handle(self, *args: Any, folder: Path, **options: Any) -> None:
        if connection.vendor != "sqlite":
            raise InputError("This database is PostgreSQL: back it up with pg_dump, and keep the keys too.")
        if not connection.introspection.table_names():
            raise InputError(
                f"There is nothing to back up in {settings.DATA_DIR}. Is EVERYNODE_DATA_DIR right?"
            )
        try:
            folder.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise InputError(f"Cannot create {folder}: {error.strerror}.") from None
        try:
            _copy_into(folder)
        except BaseException:
            # Leave nothing behind after a failure, or it could be mistaken for a complete backup.
            shutil.rmtree(folder)
            raise
        self.stdout.write(f"Backed up to {folder}. It holds the keys, so keep it private.")


def _copy_into(folder: Path) -> None:
    for key_file in settings.DATA_DIR.glob("*.key"):
        shutil.copy(key_file, folder)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(folder.resolve() / settings.SQLITE_FILE.name)])
