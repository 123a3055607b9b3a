import io
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

EVERYTHING = Path(__file__).with_name("everything.yaml").read_text(encoding="utf-8")
PAGER_SECRET, CLUSTER_SECRET = "pager-s3cret", "cluster-s3cret"
PAGER_URL = f"json://127.0.0.1:9/{PAGER_SECRET}"


def kubeconfig_text(context="main", server="https://127.0.0.1:1", token=CLUSTER_SECRET):
    return f"""
        clusters: [{{name: c, cluster: {{server: "{server}"}}}}]
        users: [{{name: u, user: {{token: {token}}}}}]
        contexts: [{{name: {context}, context: {{cluster: c, user: u}}}}]
    """


class ConfigurationFile:
    def __init__(self, folder):
        self.path = folder / "everynode.yaml"
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.write_text(kubeconfig_text())
        self.notes = ""

    def run(self, *arguments):
        output, notes = io.StringIO(), io.StringIO()
        call_command(*arguments, stdout=output, stderr=notes)
        self.notes = notes.getvalue()
        return output.getvalue()

    def apply(self, content=EVERYTHING, *flags):
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.run("apply", str(self.path), *flags)

    def export(self):
        return self.run("export")

    def refusal(self, content, *flags):
        with pytest.raises(CommandError) as refused:
            self.apply(content, *flags)
        assert refused.value.returncode == 2
        return str(refused.value)


@pytest.fixture
def config(db, tmp_path, monkeypatch):
    monkeypatch.setenv("PAGER_URL", PAGER_URL)
    return ConfigurationFile(tmp_path)
