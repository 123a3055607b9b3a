from typing import Any

from django.db import migrations


def link(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    findings = apps.get_model("clusters", "Finding").objects.using(database)
    for requirement in apps.get_model("clusters", "Requirement").objects.using(database):
        findings.filter(subject_kind="requirement", subject=requirement.name).update(requirement=requirement)


class Migration(migrations.Migration):
    # On its own, as PostgreSQL cannot index a table in the transaction that has changed its rows.
    dependencies = [("clusters", "0011_finding_endings")]

    operations = [migrations.RunPython(link, migrations.RunPython.noop)]
