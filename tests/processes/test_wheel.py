"""The package, built from its source archive and installed away from the checkout."""

import re
import subprocess
import sys
import sysconfig
import venv

import pytest
import requests

from tests.processes.server import PASSWORD, ROOT, submit


@pytest.fixture(scope="module")
def everynode(tmp_path_factory):
    """The installed command. Its environment borrows this one's dependencies, so it needs no network."""
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "--target=sdist", f"--directory={folder}"]
    subprocess.run(build, cwd=ROOT, check=True)
    venv.create(folder / "venv", symlinks=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--ignore-installed"]
    install = [folder / "venv/bin/python", "-m", "pip", "install", *offline, *folder.glob("*.tar.gz")]
    subprocess.run(install, cwd=folder, check=True)
    return folder / "venv/bin/everynode"


def test_it_serves_the_recordings_with_every_static_file(everynode, embedded_server):
    server = embedded_server
    server.command = [everynode]
    server.env["XDG_DATA_HOME"] = str(server.folder / "share")
    del server.env["EVERYNODE_DATA_DIR"]
    server.start()
    server.run("load_demo")
    assert (server.folder / "share/everynode/everynode.sqlite3").exists()
    assets = server.python(
        "import json; from django.conf import settings; print(json.dumps(str(settings.ASSETS_DIR)))"
    )
    assert assets.startswith(str(everynode.parents[1]))

    browser = requests.Session()
    submit(browser, server.setup_link, username="first", password1=PASSWORD, password2=PASSWORD)
    fleet, admin = browser.get(server.url).text, browser.get(f"{server.url}/admin/").text
    assert "dead-node" in fleet
    linked = set(re.findall(r'"(/static/[^"#]+)', fleet + admin))
    assert any("htmx" in path for path in linked)
    ours = {f"/{path.relative_to(ROOT)}" for path in (ROOT / "static").rglob("*") if path.is_file()}
    assert [path for path in linked | ours if not requests.get(server.url + path).ok] == []


@pytest.mark.parametrize(
    "arguments", [["--version"], ["--help"], ["report", "--format=json"], ["explain", "absent"]]
)
def test_the_command_is_the_same_as_manage_py(everynode, migrated_server, arguments):
    checkout = migrated_server.run(*arguments, check=False)
    migrated_server.command = [everynode]
    installed = migrated_server.run(*arguments, check=False)
    assert installed.returncode == checkout.returncode == (2 if "absent" in arguments else 0)
    assert (installed.stdout, installed.stderr) == (checkout.stdout, checkout.stderr)
