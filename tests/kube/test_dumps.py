"""Dumps as people really save them, and those that must be refused."""

import json
import resource
from copy import deepcopy
from datetime import UTC, datetime
from functools import cache
from itertools import groupby

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from clusters.kube.dump import DUMP_COMMAND, FILE_LIMIT, read_dump
from clusters.kube.errors import InputError
from clusters.kube.reduce import parse_count
from clusters.models import Cluster
from tests.controlplane import manifests
from tests.kube.clients import refusal, run, timeless, upload
from tests.kube.savings import SAVINGS
from tests.recording.fixtures import RECORDINGS

TEXT = (RECORDINGS / "dead-node/cluster.json").read_text()
DUMP = json.loads(TEXT)
ITEMS = DUMP["items"]
INCIDENT_NODE = "aks-batch-0"


def as_yaml(*documents):
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper)


def read(*contents):
    return read_dump([upload(each.encode() if isinstance(each, str) else each) for each in contents])


def edited(kind, part, **fields):
    """The dump's first object of a kind, alone, with some fields replaced."""
    found = next(each for each in ITEMS if each["kind"] == kind)
    return json.dumps(found | {part: found[part] | fields})


@cache
def clean():
    return read(TEXT)


def typed_lists():
    for (kind, version), items in groupby(ITEMS, lambda item: (item["kind"], item["apiVersion"])):
        bare = [{key: item[key] for key in item.keys() - {"kind", "apiVersion"}} for item in items]
        yield {"items": bare, "kind": f"{kind}List", "apiVersion": version}


def untidy():
    items = deepcopy(ITEMS)
    for item in items:
        item["metadata"] = {"deletionTimestamp": None, "fromTheFuture": {"a": [1]}} | item["metadata"]
    kruise = manifests.daemonset("kruise") | {"apiVersion": "apps.kruise.io/v1alpha1"}
    return DUMP | {"items": [*items, kruise, {"kind": "Service", "metadata": {"name": "web", "uid": "1"}}]}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("text", [TEXT, as_yaml(DUMP)], ids=["json", "yaml"])
def test_encodings_and_line_endings_change_nothing(text, saving):
    assert read(SAVINGS[saving](text)) == clean()


@pytest.mark.parametrize(
    "files",
    [
        [as_yaml(*ITEMS)],
        ITEMS,
        list(typed_lists()),
        ["\n".join(map(json.dumps, typed_lists()))],
        [untidy()],
        [DUMP, DUMP],
    ],
    ids=["documents", "single objects", "typed lists", "appended", "untidy", "twice"],
)
def test_the_arrangement_changes_nothing(files):
    assert read(*files) == clean()


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_a_cluster_info_folder_from_the_real_kubectl(kube, tmp_path, output):
    kube.add_nodes("general", 2)
    kube.add_daemonset("agent")
    kube.settle()
    # Logs would be fetched from kubelets, which are not there. kubectl writes that error to logs.txt.
    kube.plane.kubectl("cluster-info", "dump", "-A", "-o", output, f"--output-directory={tmp_path}")
    notes = []

    found = read_dump([tmp_path], note=notes.append)

    listed = read(kube.plane.kubectl("get", "nodes,daemonsets,pods", "-A", "-o", "json"))
    assert (found.nodes, found.daemonsets, found.pods) == (listed.nodes, listed.daemonsets, listed.pods)
    assert len(found.pods) == 2
    assert "logs.txt" in notes[0]


@pytest.mark.parametrize(
    ("version", "strategy"),
    [("apps/v1", "RollingUpdate"), ("apps/v1beta2", "RollingUpdate"), ("extensions/v1beta1", "OnDelete")],
)
def test_each_api_version_has_its_own_default_strategy(version, strategy):
    source = manifests.daemonset("agent") | {"apiVersion": version, "status": {"numberReady": 0}}
    [daemonset] = read_dump([upload(source)], datetime(2018, 1, 1, tzinfo=UTC)).daemonsets
    assert (daemonset.strategy, daemonset.max_unavailable) == (strategy, 1)


def test_both_forms_of_the_version_are_read():
    version = {"gitVersion": "v1.34.3"}
    for form in (version, {"clientVersion": {"gitVersion": "v1.30.0"}, "serverVersion": version}):
        assert timeless(read(DUMP, form)) == timeless(replace(clean(), server_version="v1.34.3"))


def test_without_pods_the_counters_are_used_and_that_is_said(db, tmp_path):
    (tmp_path / "any name").write_text(json.dumps([each for each in ITEMS if each["kind"] == "DaemonSet"]))
    assert "The dump has no events, pods" in run("import_dump", "lab", tmp_path / "any name")
    rows = {row.name: row for row in Cluster.objects.get().daemonsets.all()}
    assert all("counters" in row.summary for row in rows.values())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (TEXT[: len(TEXT) // 2], "is cut off"),
        (as_yaml(DUMP)[:50_000], "is cut off"),
        ("NAMESPACE   NAME   DESIRED\ndefault     logs   3\n", "table output"),
        (as_yaml(DUMP) + as_yaml(DUMP), "without a --- line"),
        (json.dumps(DUMP | {"metadata": {"continue": "more"}}), "only one page"),
        (as_yaml(manifests.daemonset("agent")), "a manifest rather than a dump"),
        ("Error from server (Forbidden)", "not a Kubernetes object"),
        ('{"kind": "Table", "rows": []}', "is a table"),
        ('{"kind": "List", "items": [,\n]}', "not valid JSON at line 1"),
        ('{"kind": "List", "items": [],\n}', "not valid JSON at line 2"),
        ("```json\n{}\n```", "Markdown fence"),
        ("kind: List\nitems: *nowhere", "alias with no anchor"),
        (edited("Node", "metadata", uid="from-elsewhere", name=INCIDENT_NODE), "a second Node"),
        (edited("DaemonSet", "status", numberReady="many"), "numberReady"),
        (edited("DaemonSet", "status", numberReady=2**40), "out of range"),
        ("[" * 100_000, "nested deeper"),
        ("a:\n" + "- " * 100_000 + "b", "nested deeper"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_by_name_and_changes_nothing(dead_node, tmp_path, content, cause):
    (tmp_path / "bad.out").write_text(content)
    before = list(Cluster.objects.values())
    for name in ("dead-node", "new"):
        message = refusal("import_dump", name, RECORDINGS / "incidents", tmp_path / "bad.out")
        assert all(part in message for part in ("bad.out", cause, DUMP_COMMAND)), message
    assert list(Cluster.objects.values()) == before


@settings(max_examples=40)
@given(st.floats(0, 0.99), st.sampled_from([TEXT, as_yaml(DUMP)]))
def test_a_dump_that_is_cut_anywhere_is_refused(share, text):
    with pytest.raises(InputError):
        read(text[: int(len(text) * share)])


def test_an_alias_bomb_and_a_huge_file_are_refused_under_a_memory_cap(migrated_server):
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]" for n in range(12)]
    (migrated_server.folder / "bomb").write_text("\n".join(["l0: &l0 laugh", *levels]))
    with (migrated_server.folder / "huge").open("wb") as sparse:
        sparse.truncate(FILE_LIMIT + 1)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (400_000_000, 400_000_000))

    for command in (["import_dump", "lab"], ["import_kubeconfig"]):
        for name, cause in (("bomb", "aliases that expand past"), ("huge", "larger than the limit")):
            done = migrated_server.run(*command, name, check=False, preexec_fn=cap)
            assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


@given(st.text(max_size=12) | st.from_regex(r"[0-9]{1,30}[a-zA-Z]{0,2}", fullmatch=True))
def test_any_quantity_is_a_count_or_nothing(text):
    found = parse_count(text)
    assert found is None or found >= 0


@pytest.mark.parametrize(("text", "number"), [("110", 110), ("1k", 1000), ("", None), ("-1", None)])
def test_quantities(text, number):
    assert parse_count(text) == number


@pytest.mark.parametrize(
    ("metadata", "manager"),
    [
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Helm"),
        ({"annotations": {"meta.helm.sh/release-name": "logs"}}, "Helm"),
        ({"labels": {"app.kubernetes.io/managed-by": "Helm", "helm.toolkit.fluxcd.io/name": "a"}}, "Flux"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "agents"}}, "Flux"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "a:apps/DaemonSet:b/c"}}, "Argo CD"),
        ({"annotations": {"configmanagement.gke.io/managed": "enabled"}}, "Config Sync"),
        ({"annotations": {"objectset.rio.cattle.io/owner-gvk": "k3s/v1, Kind=Addon"}}, "the add-on manager"),
        ({"labels": {"app.kubernetes.io/managed-by": "kops"}}, "the add-on manager"),
        ({"labels": {"app.kubernetes.io/instance": "logs"}}, ""),
    ],
)
def test_it_tells_what_manages_a_daemonset(metadata, manager):
    [daemonset] = read(edited("DaemonSet", "metadata", **metadata)).daemonsets
    assert daemonset.managed_by == manager


def test_yaml_anchors_and_merges_are_followed():
    node = next(each for each in ITEMS if each["kind"] == "Node")
    text = f"- &first {json.dumps(node)}\n- <<: *first\n  metadata: {{name: twin, uid: twin}}\n"
    assert [each.info for each in read(text).nodes] == [read(json.dumps(node)).nodes[0].info] * 2


def test_as_of_dates_a_dump_and_an_older_one_is_refused(db):
    def arguments(moment):
        return "import_dump", "lab", RECORDINGS / "dead-node", f"--as-of={moment}"

    assert "needs a time such as" in refusal(*arguments("yesterday"))
    run(*arguments("2026-12-01T12:00:00+02:00"))
    assert "already has newer data" in refusal(*arguments("2026-12-01T09:00:00"))
    assert Cluster.objects.get().observed_at == datetime(2026, 12, 1, 10, tzinfo=UTC)
