import shutil
from contextlib import ExitStack, closing

import pytest
from django.conf import settings

from tests import templates
from tests.processes.server import Server
from tests.processes.services import Postgres, Redis


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as service:
        yield service


@pytest.fixture
def redis_server():
    with Redis() as service:
        yield service


@pytest.fixture
def embedded_server(tmp_path):
    """Not started, on SQLite and the file broker."""
    yield from _closing(Server(tmp_path / "embedded"))


@pytest.fixture(scope="session")
def migrated_folder():
    """A data folder after `migrate`. Copy it, and never change it."""
    return templates.migrated_folder()


@pytest.fixture
def migrated_server(embedded_server, migrated_folder):
    """As `embedded_server`, after `migrate`."""
    shutil.copytree(migrated_folder, embedded_server.data_dir)
    return embedded_server


@pytest.fixture
def postgres_server(tmp_path, postgres, redis_server):
    """Not started, on an empty PostgreSQL database and its own Redis."""
    urls = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis_server.url}
    yield from _closing(Server(tmp_path / "postgres", **urls))


@pytest.fixture(scope="session")
def migrated_postgres(postgres):
    """The URL of a database after `migrate`. Copy it, and never change it."""
    return templates.migrated_database(postgres)


@pytest.fixture
def migrated_postgres_server(postgres_server, postgres, migrated_postgres):
    postgres_server.env["DATABASE_URL"] = postgres.new_database(copy_of=migrated_postgres)
    return postgres_server


@pytest.fixture
def server(request):
    """Migrated and not started, on the kind of database and broker that this run of the suite uses."""
    return request.getfixturevalue("migrated_server" if on_sqlite() else "migrated_postgres_server")


@pytest.fixture(scope="module")
def module_server(request, tmp_path_factory):
    """As `server`, for all of a file's tests."""
    with ExitStack() as stack:
        server = Server(tmp_path_factory.mktemp("server"))
        if on_sqlite():
            shutil.copytree(request.getfixturevalue("migrated_folder"), server.data_dir)
        else:
            postgres, migrated = map(request.getfixturevalue, ("postgres", "migrated_postgres"))
            server.env["DATABASE_URL"] = postgres.new_database(copy_of=migrated)
            server.env["REDIS_URL"] = stack.enter_context(Redis()).url
        yield stack.enter_context(closing(server))


@pytest.fixture
def new_server(request):
    """As `server`, before `migrate`, which takes seconds."""
    return request.getfixturevalue("embedded_server" if on_sqlite() else "postgres_server")


def on_sqlite():
    return "sqlite" in settings.DATABASES["default"]["ENGINE"]


def _closing(server):
    yield server
    server.close()
    # pytest shows this when the test has failed.
    print(server.log)
