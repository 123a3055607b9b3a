from typing import Any

from django.db import migrations


def let_the_file_shrink(apps: Any, editor: Any) -> None:
    """SQLite can change this mode only by writing the file anew."""
    if editor.connection.vendor == 'sqlite':
        editor.execute('PRAGMA auto_vacuum=INCREMENTAL')
        editor.execute('VACUUM')


class Migration(migrations.Migration):
    # VACUUM cannot run in a transaction.
    atomic = False

    dependencies = [('clusters', '0014_scheduling')]

    operations = [migrations.RunPython(let_the_file_shrink, migrations.RunPython.noop)]
