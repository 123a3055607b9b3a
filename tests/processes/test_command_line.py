"""Bad arguments and settings exit 2 with their cause."""

import pytest

from tests.tools import free_port

SECRET = "hunter2-hunter2"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"EVERYNODE_POLL_SECONDS": "soon"}, "EVERYNODE_POLL_SECONDS must be a whole number"),
        ({"EVERYNODE_POLL_SECONDS": "0"}, "from 1 to 86400"),
        ({"DATABASE_URL": f"mysql://me:{SECRET}@127.0.0.1/db"}, "DATABASE_URL must be a URL"),
        ({"DATABASE_URL": f"postgres://me:{SECRET}/@127.0.0.1/db"}, "Percent-encode"),
        ({"DATABASE_URL": f"postgres://me:{SECRET}@127.0.0.1"}, "the database's name"),
        ({"REDIS_URL": f"{SECRET}@127.0.0.1"}, "REDIS_URL must be a URL"),
        ({"EVERYNODE_ENCRYPTION_KEYS": SECRET}, "32 bytes in base64"),
        ({"EVERYNODE_SECRET_KEY_FILE": "absent"}, "EVERYNODE_SECRET_KEY_FILE: cannot read absent"),
        ({"EVERYNODE_BASE_URL": "https://example.com/everynode"}, "no path"),
        ({"EVERYNODE_DATA_DIR": "output.log/data"}, "cannot create"),
        ({"EVERYNODE_OIDC_ISSUER": "https://id.example.com"}, "also needs EVERYNODE_OIDC_CLIENT_ID"),
    ],
)
def test_a_bad_setting_is_named_and_its_secret_is_not_repeated(embedded_server, settings, cause):
    embedded_server.env |= settings
    message = embedded_server.refusal("migrate")
    assert cause in message
    assert SECRET not in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--bind", "8000"], "is not HOST:PORT"),
        (["serve", "--bind", "127.0.0.1:99999"], "is not HOST:PORT"),
        (["worker", "everything"], "invalid choice"),
        (["sevre"], "Did you mean serve?"),
        (["beat"], "Run `everynode migrate` first"),
        (["rotate_key"], "Run `everynode migrate` first"),
    ],
)
def test_a_bad_command_says_what_to_do(embedded_server, arguments, cause):
    assert cause in embedded_server.refusal(*arguments)


def test_a_database_that_cannot_be_reached_is_named(embedded_server):
    embedded_server.env["DATABASE_URL"] = f"postgresql://me:{SECRET}@127.0.0.1:{free_port()}/db"
    message = embedded_server.refusal("serve", "--bind", embedded_server.bind)
    assert "The database could not be used" in message
    assert SECRET not in message


def test_a_damaged_database_is_named_and_left_alone(migrated_server):
    database = migrated_server.data_dir / "everynode.sqlite3"
    database.write_text("not a database" * 100)
    assert "file is not a database" in migrated_server.refusal("migrate")
    assert database.read_text() == "not a database" * 100


def test_help_lists_everynodes_own_commands(embedded_server):
    listing = embedded_server.run("--help").stdout
    assert "serve" in listing
    assert "Migrates, then runs" in listing
    assert "startproject" not in listing
