"""What `import_kubeconfig` makes of files. Nothing here connects."""

import json
import os

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from clusters.kube.errors import InputError
from clusters.kube.kubeconfig import EXPORT_COMMAND, read_uploaded
from clusters.models import Cluster
from tests.kube.clients import connection_from, merged, offline_kubeconfig, refusal, run, upload
from tests.kube.savings import SAVINGS

ARN = "arn:aws:eks:eu-west-1:1:cluster/prod"


@pytest.fixture
def saved(tmp_path, db):
    def save(content, name="config"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return tmp_path / name

    return save


def servers():
    return dict(Cluster.objects.values_list("name", "server"))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("dumps", [yaml.safe_dump, lambda value: json.dumps(value, indent=2)])
def test_however_it_was_saved_it_gives_the_same_connection(saving, dumps):
    clean = offline_kubeconfig("münchen")
    untidy = offline_kubeconfig("münchen", **{"proxy-url": None, "unheard-of": 1}) | {"preferences": None}
    found = read_uploaded(upload(SAVINGS[saving](dumps(untidy)))).connection("münchen")
    assert found == connection_from(clean)


def test_every_context_is_imported_unless_some_are_chosen(saved):
    path = saved(merged(offline_kubeconfig(ARN), offline_kubeconfig("admin@lab")))
    assert "Choose one with --context" in refusal("import_kubeconfig", path, "--name=prod")
    assert f"It has: {ARN}, admin@lab" in refusal("import_kubeconfig", path, "--context=absent")
    run("import_kubeconfig", path, f"--context={ARN}", "--name=prod")
    assert list(servers()) == ["prod"]
    run("import_kubeconfig", path)
    assert set(servers()) == {"prod", ARN, "admin@lab"}


def test_a_kubeconfig_list_is_merged_and_the_first_entry_wins(saved, monkeypatch):
    first = saved(offline_kubeconfig("a", server="https://127.0.0.1:2") | {"users": []}, "first")
    second = saved(merged(offline_kubeconfig("a"), offline_kubeconfig("b")), "second")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, [first, first.with_name("absent"), second])))
    run("import_kubeconfig")
    assert servers() == {"a": "https://127.0.0.1:2", "b": "https://127.0.0.1:1"}


def test_a_known_name_moves_to_another_server_only_when_told_and_becomes_read_only(saved):
    run("import_kubeconfig", saved(offline_kubeconfig()))
    Cluster.objects.update(allow_changes=True)
    assert run("import_kubeconfig", saved(offline_kubeconfig(user={"token": "new"}))).startswith("Updated")
    assert Cluster.objects.get().allow_changes

    moved = saved(merged(offline_kubeconfig("other"), offline_kubeconfig(server="https://127.0.0.1:2")))
    assert "--replace" in refusal("import_kubeconfig", moved)
    assert servers() == {"test": "https://127.0.0.1:1"}
    run("import_kubeconfig", moved, "--replace")
    assert not Cluster.objects.get(server="https://127.0.0.1:2").allow_changes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (json.dumps(offline_kubeconfig()).encode()[:-20], "is cut off"),
        (b"CURRENT   NAME   CLUSTER\n*         prod   prod\n", "plain text or a table"),
        (offline_kubeconfig() | {"users": []}, "needs the user “test”"),
        (offline_kubeconfig(user={"token": "REDACTED"}), "without --raw"),
        (offline_kubeconfig(**{"certificate-authority-data": "LS0tLS1CRUdJ"}), "cut off, or is not PEM"),
        (offline_kubeconfig(server="ftp://127.0.0.1"), "no server address"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_the_cause_and_the_remedy(saved, content, cause):
    message = refusal("import_kubeconfig", saved(content, "lab.yaml"))
    assert all(part in message for part in ("lab.yaml", cause, EXPORT_COMMAND)), message
    assert "secret-token" not in message
    assert servers() == {}


def test_in_cluster_credentials_are_never_a_fallback(saved, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    assert "is missing or empty" in refusal("import_kubeconfig")


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)


@given(
    st.sampled_from(["server", "proxy-url", "certificate-authority-data", "extensions"]),
    st.sampled_from(["token", "exec", "client-key-data", "as-groups", "auth-provider"]),
    ANYTHING,
    ANYTHING,
)
def test_any_value_is_taken_or_refused_in_words(cluster_key, user_key, cluster_value, user_value):
    kubeconfig = offline_kubeconfig(user={user_key: user_value}, **{cluster_key: cluster_value})
    try:
        assert connection_from(kubeconfig).server.startswith("http")
    except InputError as error:
        assert "context" in str(error) or "file" in str(error)


@pytest.mark.parametrize(
    ("kubeconfig", "cause"),
    [
        (offline_kubeconfig(**{"certificate-authority-data": "DATA+OMITTED"}), "without --raw"),
        (offline_kubeconfig(**{"certificate-authority-data": "LS0tL"}), "not base64"),
        (offline_kubeconfig(server="https://me:secret-token@127.0.0.1:1"), "address with a login"),
        (offline_kubeconfig(user={"auth-provider": {"name": "azure"}}), "kubelogin"),
        (offline_kubeconfig() | {"contexts": []}, "has no contexts"),
    ],
)
def test_a_kubeconfig_that_cannot_work_is_refused_with_its_cause(saved, kubeconfig, cause):
    message = refusal("import_kubeconfig", saved(kubeconfig))
    assert cause in message
    assert ("secret-token" in message, servers()) == (False, {})
