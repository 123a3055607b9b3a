import os
import subprocess
import sys

from dashboard.models import ApiToken
from tests.agents.fleets import CRASHING, hosts, report


def test_the_gate_asks_a_server_and_needs_no_data_folder(live_server, admin_user, tmp_path):
    report("old", hosts(20))
    report("new", [CRASHING] * 6)
    environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    environment |= {
        "EVERYNODE_TOKEN": ApiToken.issue(admin_user, "ci"),
        "EVERYNODE_DATA_DIR": str(tmp_path / "data"),
    }
    command = [sys.executable, "manage.py", "gate", "sensor", "2.1", "--server", live_server.url]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout.startswith("sensor 2.1 is worse")) == (1, True), done.stderr
    assert not (tmp_path / "data").exists()
