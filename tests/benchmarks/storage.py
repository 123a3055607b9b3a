"""The size of a month of history, at its worst: nodes are replaced and rolled one at a time."""

from django.apps import apps
from django.db import connection

from tests.benchmarks import month


def main(options):
    size = options.nodes // 10
    month.use_data_folder(month.emptied(options.folder / "storage"))
    month.live_a_month(size, replaced_at_once=1, rolled_at_once=1)
    rows = {model.__name__: model.objects.count() for model in apps.get_app_config("clusters").get_models()}
    connection.close()
    megabytes = sum(file.stat().st_size for file in (options.folder / "storage").glob("*.sqlite3*")) / 1e6
    print(f"\n{month.DAYS} days of {size:,} nodes: {megabytes:.1f} MB of SQLite, indexes included")
    print(
        "  " + ", ".join(f"{number:,} {name}" for name, number in rows.items() if number > 1000), flush=True
    )
