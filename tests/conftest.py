import gc
import os
import shutil
from pathlib import Path

import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.test import Client
from hypothesis import settings

from dashboard.roles import OPERATORS_GROUP

pytest_plugins = [
    "tests.selection",
    *(f"tests.{path.parent.name}.fixtures" for path in Path(__file__).parent.glob("*/fixtures.py")),
]
pytest.register_assert_rewrite("tests.realnodes.likeness", "tests.upgrade.comparing")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # What has been imported lives for the whole run, so the garbage collector has little to do.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip in CI: {report.longrepr}"
    elif report.skipped and isinstance(report.longrepr, tuple):
        # pytest groups skips by their place, so this makes one line for each missing tool.
        report.longrepr = (str(Path(__file__).parent), None, report.longrepr[2])
    return report


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_keepdb, django_db_modify_db_settings, migrated_folder):
    """On SQLite, pytest-django is handed a copy of a migrated database, and told to keep it."""
    if connection.vendor != "sqlite":
        return django_db_keepdb
    shutil.copy(migrated_folder / "everynode.sqlite3", connection.settings_dict["TEST"]["NAME"])
    return True


def _logged_in(user):
    client = Client()
    client.force_login(user)
    client.user = user
    return client


@pytest.fixture
def viewer_client(django_user_model):
    return _logged_in(django_user_model.objects.create_user("viewer"))


@pytest.fixture
def operator_client(django_user_model):
    user = django_user_model.objects.create_user("operator")
    user.groups.add(Group.objects.get_or_create(name=OPERATORS_GROUP)[0])
    return _logged_in(user)
