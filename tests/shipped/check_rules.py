"""Checks the example rules and the docs' scrape job with promtool. `make test-image` runs this."""

import re
import subprocess

import pytest
import yaml

from tests.processes.server import ROOT
from tests.tools import program

RULES = ROOT / "deploy/prometheus-rules.yaml"
TARGET = 'job="everynode",instance="web"'
QUIET = {
    "up": 1,
    "everynode_polling_stopped": 0,
    "everynode_polling_behind": 0,
    "everynode_poll_backlog": 0,
    'everynode_deliveries status="retrying"': 0,
    'everynode_cluster_unknown cluster="prod"': 0,
    'everynode_daemonset_health health="stalled"': 0,
    'everynode_daemonset_health health="healthy"': 1,
}
UNKNOWN = {'everynode_cluster_unknown cluster="prod"': 1}


def finding(code, seconds, silenced="false"):
    return {f'everynode_finding_persisting_seconds code="{code}",silenced="{silenced}"': seconds}


def promtool(*arguments):
    command = [program("promtool", "it comes with Prometheus"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_documented_scrape_job_loads_with_the_rules(tmp_path):
    docs = (ROOT / "docs/api-and-cli.md").read_text()
    job = re.search(r"```yaml\n(scrape_configs:.*?)```", docs, re.DOTALL)[1]
    (tmp_path / "everynode-token").write_text("token")
    config = yaml.safe_load(job.replace("/etc/prometheus", str(tmp_path))) | {"rule_files": [str(RULES)]}
    assert f'job="{config["scrape_configs"][0]["job_name"]}"' in RULES.read_text()
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(config))
    promtool("check", "config", tmp_path / "prometheus.yaml")


@pytest.mark.parametrize(
    ("changed", "firing"),
    [
        ({}, None),
        ({"up": 0}, "Down"),
        ({"up": "_"}, "Down"),
        (UNKNOWN, "ClusterUnknown"),
        (UNKNOWN | {"everynode_polling_stopped": 1, "everynode_poll_backlog": 9}, "PollerDead"),
        (UNKNOWN | {"everynode_polling_behind": 1, "everynode_poll_backlog": 9}, "PollsOverdue"),
        ({'everynode_deliveries status="retrying"': 1}, "DeliveriesFailing"),
        ({'everynode_daemonset_health health="stalled"': 1}, "RolloutStalled"),
        (finding("required-agent-missing", 400), "RequiredAgentMissing"),
        (finding("required-agent-missing", 400, silenced="true"), None),
        (finding("daemonset-degraded", 700), "DaemonSetDegraded"),
        (finding("daemonset-degraded", 400), None),
    ],
)
def test_each_trouble_fires_its_own_alert_and_no_other(tmp_path, changed, firing):
    series = []
    for key, value in (QUIET | changed).items():
        name, _, labels = key.partition(" ")
        series.append({"series": f"{name}{{{TARGET},{labels}}}", "values": " ".join([str(value)] * 21)})
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": f'{{alertname="Everynode{firing}"}}', "value": 1}] if firing else [],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.yaml")
