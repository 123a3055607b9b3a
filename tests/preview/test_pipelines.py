"""Runs the commands of the recipes in docs/previews.md against a served Everynode."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml
from django.utils import timezone

from clusters.recording.recorder import record
from tests.preview.checking import as_yaml, manifest, plan
from tests.preview.test_plans import EKS, EKS_EDIT, with_pool
from tests.processes.server import ROOT
from tests.tools import program

GITHUB, GITLAB, ATLANTIS = map(
    yaml.safe_load, re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/previews.md").read_text(), re.DOTALL)
)
# Each stand-in posts the file that its arguments name.
POST = 'for word; do case $word in *preview.md) cp "${word#body@}" posted.md;; esac; done'


@pytest.fixture
def job(cluster, api, live_server, tmp_path):
    """Runs commands as a runner does, in a checkout whose chart asks for too much memory."""
    cluster.labels = {"env": "prod"}
    cluster.save()
    record(cluster, with_pool(EKS, "edit", at=timezone.now()))
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("apiVersion: v2\nname: logs\nversion: 1.0.0\n")
    (tmp_path / "chart/values.yaml").write_text("memory: 8Gi\n")
    template = manifest(memory="{{ .Values.memory }}", tolerations=[{"operator": "Exists"}])
    (tmp_path / "chart/templates/logs.yaml").write_bytes(as_yaml(template | {"metadata": {"name": "logs"}}))
    (tmp_path / "plan.json").write_text(json.dumps(plan("eks-update", EKS_EDIT)))
    (tmp_path / "bin").mkdir()
    programs = {
        "everynode": f'exec "{sys.executable}" "{ROOT}/manage.py" "$@"',
        "pip": "",
        "gh": POST,
        "curl": POST,
    }
    for name, text in (programs | {"helm": f'exec "{program("helm")}" "$@"'}).items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    env = {
        "PATH": f"{tmp_path / 'bin'}:{os.defpath}",
        "HOME": str(tmp_path),
        "EVERYNODE_DATA_DIR": str(tmp_path / "data"),
        "EVERYNODE_URL": live_server.url,
        "EVERYNODE_TOKEN": api.headers["Authorization"].split()[1],
        "SHOWFILE": "plan.json",
    }

    def run(commands):
        shell = ["bash", "-eo", "pipefail", "-c", "\n".join(commands)]
        return subprocess.run(shell, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def test_each_recipe_fails_a_harmful_change_and_says_why(job, tmp_path):
    *steps, comment = [step["run"] for step in GITHUB["jobs"]["agents"]["steps"] if "run" in step]
    for script, afterwards in (
        (steps, [comment]),
        (GITLAB["agents"]["script"], GITLAB["agents"]["after_script"]),
    ):
        done = job(script)
        assert (done.returncode, job(afterwards).returncode) == (1, 0), done.stderr
        assert "logs has no room on 1 node" in (tmp_path / "posted.md").read_text().splitlines()[0]
        (tmp_path / "posted.md").unlink()

    done = job([ATLANTIS["workflows"]["default"]["plan"]["steps"][-1]["run"]])
    assert done.returncode == 1, done.stderr
    assert "by-taint is stranded on 1 node" in done.stdout.splitlines()[0]
    assert not (tmp_path / "data").exists()
