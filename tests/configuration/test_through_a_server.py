from tests.configuration.fixtures import EVERYTHING, PAGER_URL, kubeconfig_text
from tests.processes.server import Server


def test_a_pipeline_applies_and_exports_with_no_database(server, tmp_path):
    server.add_user("pipeline")
    token = server.run("create_token", "--user", "pipeline").stdout.strip()
    server.start("web")
    pipeline = Server(tmp_path / "pipeline", EVERYNODE_TOKEN=token, PAGER_URL=PAGER_URL)
    (pipeline.folder / "kubeconfig").write_text(kubeconfig_text())
    (pipeline.folder / "wrong.yaml").write_text(EVERYTHING.replace("Europe/Berlin", "Berlin"))

    assert "wrong.yaml, line 22: " in pipeline.refusal("apply", "wrong.yaml", "--server", server.url)
    applied = pipeline.run("apply", "-", "--server", server.url, input=EVERYTHING)
    assert applied.stdout.endswith("Applied: 9 created.\n")
    exported = pipeline.run("export", "--server", server.url).stdout
    assert pipeline.run("apply", "-", f"--server={server.url}", input=exported).stdout == "No changes.\n"
    assert "create_token --push" in pipeline.refusal(
        "push", "--once", "--kubeconfig=kubeconfig", f"--server={server.url}/api/v1/push"
    )
    assert not pipeline.data_dir.exists()
