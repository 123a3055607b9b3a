"""Causes from real kubelets' logs and events."""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from django.core.management import call_command
from django.urls import reverse

from clusters.models import Cluster
from clusters.polling import poll
from clusters.recording import store
from tests.kube.accounts import MANIFEST, Reader
from tests.realnodes import failures

MANAGE = Path(__file__).parents[2] / "manage.py"
# Pods that are only slow get five minutes before they count as failing.
PAST_THE_GRACE = 330


def why(*arguments, **options):
    done = subprocess.run(
        [sys.executable, MANAGE, "why", *arguments], capture_output=True, text=True, **options
    )
    assert done.returncode == 1, done.stderr
    return done.stdout


def summaries_in(output):
    return {each["name"]: each["summary"] for each in json.loads(output)["daemonsets"]}


def polled(cluster):
    poll(cluster)
    cluster.refresh_from_db()
    return dict(cluster.daemonsets.values_list("name", "summary"))


def test_a_log_is_quoted_once_its_permission_is_granted(real_nodes, admin_client, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(json.dumps(Reader(real_nodes.plane).kubeconfig()))
    call_command("import_kubeconfig", str(kubeconfig), stdout=(said := io.StringIO()))
    assert "logs of failing agents will be read" in said.getvalue()
    for flags, is_on in (["--no-logs"], False), ([], False), (["--logs"], True):
        call_command("import_kubeconfig", str(kubeconfig), *flags, stdout=io.StringIO())
        assert Cluster.objects.get().read_logs is is_on
    cluster = Cluster.objects.get()
    connection_test = reverse("check_cluster", args=[cluster.pk])
    assert "get pods/log" in admin_client.post(connection_test).text
    (real_nodes.machines["node-0"].files / "vmlinux").touch()
    failures.add_sensor(real_nodes)

    real_nodes.wait(lambda: "may not read its log (pods/log)" in polled(cluster)["ebpf-sensor"])
    real_nodes.plane.kubectl("apply", "-f", str(MANIFEST.with_name("rbac-logs.yaml")))
    real_nodes.wait(lambda: "On node-1 it exits with “cannot load probes" in polled(cluster)["ebpf-sensor"])

    assert "get pods/log" not in admin_client.post(connection_test).text
    [cause] = cluster.daemonsets.get().causes
    assert "not in the log of 1 working pod" in cause["evidence"][0]["source"]
    assert "https://***@hub.invalid: kernel has no BTF" in cause["sentence"]
    assert failures.PASSWORD not in repr(store.load(cluster))

    home = tmp_path / "home"
    home.mkdir()
    alone = {"HOME": str(home), "KUBECONFIG": str(kubeconfig), "PATH": os.environ["PATH"]}
    assert "kernel has no BTF" in why(env=alone, cwd=home)
    assert list(home.iterdir()) == []


@pytest.mark.long
def test_every_failure_is_named_by_polls_by_why_and_from_dumps(real_nodes, real_cluster, tmp_path):
    failures.add_all(real_nodes)
    time.sleep(PAST_THE_GRACE)
    plane = real_nodes.plane

    # One poll's twenty requests do not reach every failing agent.
    for _ in range(3):
        summaries = polled(real_cluster)
    assert failures.misses(summaries) == {}
    for _ in range(12):
        time.sleep(10)
        assert failures.misses(polled(real_cluster)) == {}
    assert failures.PASSWORD not in repr(store.load(real_cluster))

    assert failures.misses(summaries_in(why("--kubeconfig", plane.kubeconfig_path, "--format=json"))) == {}
    plane.kubectl("cluster-info", "dump", "-A", f"--output-directory={tmp_path / 'folder'}")
    (tmp_path / "printed").write_bytes(plane.kubectl("cluster-info", "dump", "-A"))
    for dump in ("folder", "printed"):
        assert failures.misses(summaries_in(why("--dump", tmp_path / dump, "--format=json"))) == {}
