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
    f"tests.{path.parent.name}.fixtures" for path in Path(__file__).parent.glob("*/fixtures.py")
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--only-configured-services",
        action="store_true",
        help="Leave out the tests that DATABASE_URL and REDIS_URL cannot affect.",
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("--only-configured-services"):
        config.hook.pytest_deselected(items=[item for item in items if not _uses_configured_services(item)])
        items[:] = filter(_uses_configured_services, items)


def _uses_configured_services(item):
    fixtures = {"db", "transactional_db", "live_server", "server"}
    return bool(item.get_closest_marker("django_db") or fixtures.intersection(item.fixturenames))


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
