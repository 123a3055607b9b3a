from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, connections, models, transaction

from clusters.errors import InputError
from clusters.management.base import EverynodeCommand
from clusters.models import Cluster
from dashboard import environment
from dashboard.processes.database import is_migrated
from dashboard.processes.heartbeat import any_worker_alive

SOURCE = "sqlite"


class Command(EverynodeCommand):
    help = "Copies the data folder's SQLite database into the empty PostgreSQL database at DATABASE_URL."

    def handle(self, *args: Any, **options: Any) -> None:
        if connection.vendor != "postgresql":
            raise InputError("Set DATABASE_URL to the PostgreSQL database to move to.")
        _open_source()
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        if User.objects.exists() or Cluster.objects.exists():
            raise InputError("The PostgreSQL database already has users or clusters. Give an empty one.")
        tables = apps.get_models(include_auto_created=True)
        with transaction.atomic(SOURCE), transaction.atomic(), connection.cursor() as cursor:
            # `migrate` made some rows of its own, whose ids may differ from those that the copy refers to.
            for statement in connection.ops.sql_flush(no_style(), [model._meta.db_table for model in tables]):
                cursor.execute(statement)
            rows = sum(_copy(model, cursor) for model in tables)
            for statement in connection.ops.sequence_reset_sql(no_style(), tables):
                cursor.execute(statement)
        self.stdout.write(f"Copied {rows:,} rows. Keep the same keys. {settings.SQLITE_FILE} is unchanged.")


def _open_source() -> None:
    if not settings.SQLITE_FILE.exists():
        raise InputError(f"{settings.SQLITE_FILE} does not exist. Is EVERYNODE_DATA_DIR right?")
    connections.settings[SOURCE] = connection.settings_dict | environment.sqlite(settings.SQLITE_FILE)
    if not is_migrated(SOURCE):
        raise InputError(
            "The SQLite database is of an older version. Run `migrate` without DATABASE_URL first."
        )
    if any_worker_alive(SOURCE):
        raise InputError("Everynode is still running on the SQLite database. Stop it first.")


def _copy(model: type[models.Model], cursor: Any) -> int:
    """Streams one table. `loaddata` would save row by row, and cut times to milliseconds."""
    fields = model._meta.concrete_fields
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    rows = model._base_manager.using(SOURCE).order_by().values_list(*(field.attname for field in fields))
    target = connections["default"]
    with (
        target.wrap_database_errors,
        cursor.copy(f"COPY {quote(model._meta.db_table)} ({columns}) FROM STDIN") as copy,
    ):
        for row in rows.iterator():
            copy.write_row(
                [field.get_db_prep_save(value, target) for field, value in zip(fields, row, strict=True)]
            )
    return rows.count()
