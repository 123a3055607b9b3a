"""`serve` as a person runs it: starting, the first login, stopping, and crashes."""

import signal
import socket
import stat

import pytest
import requests

from tests.processes.server import PASSWORD, child, descendants, have_ended, submit
from tests.tools import eventually

CHILDREN = ("web", "worker polls", "worker tasks", "beat")


def background_is_up(server):
    return len(server.sql("SELECT name FROM clusters_heartbeat WHERE name <> 'ticks'")) >= 3


@pytest.mark.on_postgres
def test_the_first_start_needs_no_settings_and_ctrl_c_stops_everything(new_server):
    server = new_server
    serve = server.start()
    assert server.sql("SELECT count(*) FROM auth_user") == [(0,)]
    for private in (server.data_dir, server.data_dir / "secret.key", server.data_dir / "encryption.key"):
        assert not private.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    assert (server.data_dir / "everynode.sqlite3").exists() == ("DATABASE_URL" not in server.env)

    browser = requests.Session()
    submit(browser, server.setup_link, username="first", password1=PASSWORD, password2=PASSWORD)
    assert "Everynode admin" in browser.get(f"{server.url}/admin/").text
    assert requests.get(server.setup_link).status_code == 404
    assert "DEBUG" not in browser.get(f"{server.url}/no-such-page/").text

    eventually(lambda: background_is_up(server))
    family = descendants(serve)
    serve.send_signal(signal.SIGINT)
    assert serve.wait(60) == 0
    eventually(lambda: have_ended(family))
    assert "Traceback" not in server.log

    server.start()
    assert server.log.count("one-time link") == 1
    assert "Everynode admin" in browser.get(f"{server.url}/admin/").text


def test_killed_children_are_restarted_and_a_killed_serve_leaves_no_orphans(server):
    serve = server.start()
    eventually(lambda: background_is_up(server))
    first = descendants(serve)
    for name in CHILDREN:
        child(serve, name).kill()
    eventually(lambda: have_ended(first) and all(child(serve, name) for name in CHILDREN))
    eventually(server.is_up)
    assert "“worker polls” was killed by signal 9. Starting it again." in server.log

    second = descendants(serve)
    # What a child runs, such as a cloud's credential plug-in, must not get this Python's modules.
    assert child(serve, "worker polls").environ().get("PYTHONPATH") == server.env.get("PYTHONPATH")
    serve.kill()
    eventually(lambda: have_ended(second))
    assert not server.is_up()


def test_a_child_that_keeps_crashing_ends_the_whole_with_a_message(migrated_server):
    serve = migrated_server.start()
    family = descendants(serve)

    def gave_up():
        if beat := child(serve, "beat"):
            beat.kill()
        return serve.poll() is not None

    eventually(gave_up)
    assert serve.returncode == 1
    assert "“beat” was killed by signal 9, and has now ended 5 times in a row" in migrated_server.log
    eventually(lambda: have_ended(family))
    assert "Traceback" not in migrated_server.log


@pytest.mark.parametrize("command", ["serve", "web"])
def test_a_port_in_use_is_named(migrated_server, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"Cannot listen on {address}" in migrated_server.refusal(command, "--bind", address)
