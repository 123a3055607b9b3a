"""Stored data comes through an upgrade, a restore, a move and a change of key, whole."""

import json
import shutil
import subprocess
import tarfile
from contextlib import closing

import pytest
from cryptography.fernet import Fernet

from tests.processes.server import Server
from tests.tools import program
from tests.upgrade.comparing import assert_kept, stored_rows
from tests.upgrade.save_release import RELEASES, TOKEN_FILE

ARCHIVES = sorted(RELEASES.glob("*.tar.xz"))
UNSEAL_ALL = """
import json
from clusters.secrets import sealed_columns, unseal
sealed = [value for model, name in sealed_columns() for value in model.objects.values_list(name, flat=True)]
print(json.dumps([unseal(value).decode() for value in sealed if value]))
"""


def install(server, archive):
    with tarfile.open(archive) as saved:
        saved.extractall(server.data_dir, filter="data")


@pytest.fixture(scope="module")
def upgraded_folder(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("upgraded"))
    install(server, ARCHIVES[-1])
    server.run("migrate")
    return server.data_dir


@pytest.fixture
def used_server(embedded_server, upgraded_folder):
    shutil.copytree(upgraded_folder, embedded_server.data_dir)
    return embedded_server


def contents(server):
    rows = json.loads(server.run("dumpdata", "--all").stdout)
    return {(row["model"], row["pk"]): row["fields"] for row in rows}


def assert_usable(server, token_folder):
    server.start("web")
    admin, token = server.login("admin"), (token_folder / TOKEN_FILE).read_text()
    for path, shown in (
        ("/daemonsets/1/", "ImagePullBackOff"),
        ("/clusters/1/pools/gpu/edit/", "What this will do"),
        ("/changes/1/", "as predicted"),
        ("/reports/1/", "default/agent"),
        ("/alerts/", "coverage-gap"),
    ):
        assert shown in admin.get(server.url + path, timeout=60).text, path
    assert len(server.api(token, "/rollouts")["items"]) >= 2
    assert server.api(token, "/schedules/1/send", "POST")["id"] == 2
    assert len(server.python(UNSEAL_ALL)) == 2


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_each_release_opens_whole(embedded_server, archive):
    install(embedded_server, archive)
    before = stored_rows(embedded_server)
    embedded_server.run("migrate")
    assert_kept(before, stored_rows(embedded_server))
    assert_usable(embedded_server, embedded_server.data_dir)


def test_a_backup_made_while_running_is_a_data_folder(used_server, tmp_path):
    used_server.start("web")
    with closing(Server(tmp_path / "restored")) as restored:
        used_server.run("backup", restored.data_dir)
        assert contents(restored) == contents(used_server)
        assert_usable(restored, used_server.data_dir)
        assert "File exists" in used_server.refusal("backup", restored.data_dir)


def test_a_move_to_postgres_and_a_restore_of_its_dump(used_server, postgres, tmp_path):
    before = contents(used_server)
    used_server.env["DATABASE_URL"] = moved = postgres.new_database()
    assert used_server.run("move_to_postgres").stdout.startswith("Copied")
    assert contents(used_server) == before
    assert "already has users or clusters" in used_server.refusal("move_to_postgres")

    dump = tmp_path / "everynode.dump"
    used_server.env["DATABASE_URL"] = restored = postgres.new_database()
    subprocess.run([program("pg_dump"), "--format=custom", "--file", dump, moved], check=True)
    subprocess.run([program("pg_restore"), "--dbname", restored, dump], check=True)
    assert contents(used_server) == before
    assert_usable(used_server, used_server.data_dir)


def test_a_generated_key_is_rotated(used_server):
    secrets, key_file = used_server.python(UNSEAL_ALL), used_server.data_dir / "encryption.key"
    old_key = key_file.read_text()
    assert "Credentials encrypted again: 2." in used_server.run("rotate_key").stdout
    assert old_key.strip() not in key_file.read_text()
    assert used_server.python(UNSEAL_ALL) == secrets


def test_a_key_from_the_environment_is_rotated(used_server):
    secrets, new_key = used_server.python(UNSEAL_ALL), Fernet.generate_key().decode()
    old_key = (used_server.data_dir / "encryption.key").read_text().strip()
    used_server.env["EVERYNODE_ENCRYPTION_KEYS"] = f"{new_key},{old_key}"
    used_server.run("rotate_key")
    used_server.env["EVERYNODE_ENCRYPTION_KEYS"] = new_key
    assert used_server.python(UNSEAL_ALL) == secrets


def test_a_lost_key_costs_only_the_credentials(used_server, kube):
    rollouts = used_server.sql("select id from clusters_rollout")
    (used_server.data_dir / "encryption.key").unlink()

    failed = used_server.run("poll", check=False)
    assert failed.returncode != 0
    assert "a key that this server no longer has" in failed.stdout + failed.stderr
    assert "Traceback" not in failed.stderr
    used_server.start("web")
    page = used_server.login("admin").get(f"{used_server.url}/clusters/1/", timeout=60)
    assert "a key that this server no longer has" in page.text

    kube.add_node("general-0")
    used_server.run("import_kubeconfig", kube.plane.kubeconfig_path, "--replace")
    used_server.run("poll")
    assert used_server.sql("select id, failures from clusters_cluster") == [(1, 0)]
    assert used_server.sql("select id from clusters_rollout") == rollouts
