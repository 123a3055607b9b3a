"""Dumps that are packed, partial, undated, misspelt, or of another cluster."""

import bz2
import gzip
import io
import json
import lzma
import re
import tarfile
import zipfile
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from clusters.connecting import import_dump
from clusters.errors import InputError
from clusters.kube import files
from clusters.kube.dump import read_dump
from clusters.models import Cluster, Requirement
from tests.kube.clients import refusal, run, upload
from tests.recording.fixtures import RECORDINGS

DATA = (RECORDINGS / "dead-node/cluster.json").read_bytes()
ITEMS = json.loads(DATA)["items"]
CLEAN = read_dump([upload(DATA)])
FOLDER = {
    "./prod/cluster.json": DATA,
    "prod/._cluster.json": b"\0\5",
    "__MACOSX/x": b"\0",
    "notes.txt": b"hi",
}


def as_tar(members, mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def as_zip(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


PACKINGS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "tar.gz": lambda data: as_tar(FOLDER | {"./prod/cluster.json": data}, "w:gz"),
    "zip": lambda data: as_zip(FOLDER | {"./prod/cluster.json": data}),
    "gz in a zip": lambda data: as_zip({"cluster.json.gz": gzip.compress(data)}),
}


def notes_of(*uploads):
    notes = []
    read_dump(uploads, note=notes.append)
    return " ".join(notes)


@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
def test_packing_changes_nothing_and_the_limit_counts_after_unpacking(pack):
    packed = pack(DATA)
    assert read_dump([upload(packed)]) == CLEAN
    with pytest.raises(InputError, match="once unpacked"):
        read_dump([upload(packed)], unpacked_limit=len(DATA) // 2)
    with pytest.raises(InputError, match="cut-off archive"):
        read_dump([upload(packed[:-30])])


def test_a_tar_that_ends_between_two_files_is_refused():
    whole = as_tar({"a.json": DATA, "b.json": DATA})
    with pytest.raises(InputError, match="cut-off archive"):
        read_dump([upload(whole[: whole.index(b"b.json")])])


def test_an_upload_is_limited_once_unpacked_and_says_what_it_skipped(admin_client):
    def post(content):
        dump = SimpleUploadedFile("dump.gz", content)
        return admin_client.post("/upload/", {"name": "lab", "dump": dump}, follow=True).text

    assert "larger than the limit of 50 MB, once unpacked" in post(gzip.compress(bytes(51_000_000), 1))
    assert "Skipped dump.gz/notes.txt" in post(PACKINGS["zip"](DATA))


@pytest.mark.parametrize(
    "line",
    [
        b"- {id: 1, name: a}\n",
        b'{"level": "info"}\n',
        b"---\napiVersion: v1\nkind: ConfigMap\n",
        b'{"kind":"Event","apiVersion":"audit.k8s.io/v1","requestObject":{"kind":"Node","status":{}}}\n',
        b"---\napiVersion: v1\nkind: Event\ninvolvedObject: {kind: Node}\n",
        b"---\napiVersion: v1\nkind: Namespace\nstatus: {phase: Active}\n",
    ],
)
def test_a_large_file_that_is_no_dump_is_refused_without_being_parsed(monkeypatch, line):
    monkeypatch.delattr(files, "_parse")
    with pytest.raises(InputError, match=r"big\.out"):
        read_dump([upload(line * 50_000, "big.out")])


def test_a_large_file_with_no_nodes_is_still_read_as_one_part_of_a_dump():
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "wordy", "uid": "wordy"}}
    others = [each for each in ITEMS if each["kind"] != "Namespace"]
    parts = [upload([namespace | {"padding": "x" * 300_000}], "namespaces.json"), upload(others)]
    assert [each.name for each in read_dump(parts).namespaces] == ["wordy"]


def test_a_dump_with_no_timestamps_is_taken_as_of_now():
    undated = re.sub(rb'"20\d\d-\d\d-\d\dT[^"]*"', b"null", DATA)
    assert "no timestamps" in notes_of(upload(undated))
    assert timezone.now() - read_dump([upload(undated)]).observed_at < timedelta(minutes=1)


def test_one_node_with_a_wild_clock_does_not_date_the_dump():
    node = next(each for each in ITEMS if each["kind"] == "Node")
    status = {
        "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": "2099-01-01T00:00:00Z"}]
    }
    wild = node | {"metadata": {"name": "wild", "uid": "wild"}, "status": status}
    assert read_dump([upload([*ITEMS, wild])]).observed_at == CLEAN.observed_at


@pytest.mark.parametrize(
    ("kind", "version", "note"),
    [
        ("Deamonset", "apps/v1", "“Deamonset” and apiVersion “apps/v1”. Was DaemonSet of apps/v1 meant?"),
        ("DaemonSet", "app/v1", "Was DaemonSet of apps/v1 meant?"),
        ("node", "v1", "Was Node of v1 meant?"),
        ("Service", "v1", "does not read: Service (1)."),
        ("DaemonSet", "apps.kruise.io/v1alpha1", "does not read: DaemonSet of apps.kruise.io/v1alpha1 (1)."),
    ],
)
def test_it_says_what_it_skipped(kind, version, note):
    odd = {"kind": kind, "apiVersion": version, "metadata": {"name": "odd", "uid": "odd"}}
    assert note in notes_of(upload([*ITEMS, odd]))


def is_shipper(item):
    return (item["kind"], item["metadata"]["name"]) == ("DaemonSet", "log-shipper")


def elsewhere(item):
    return item | {"metadata": item["metadata"] | {"namespace": "other"}}


def is_dead_node(item):
    return (item["kind"], item["metadata"]["name"]) == ("Node", "aks-general-4")


ONE_NAMESPACE = [
    elsewhere(each) if "namespace" in each["metadata"] else each for each in ITEMS if not is_shipper(each)
]


@pytest.mark.parametrize(
    "partial",
    [
        [each for each in ITEMS if each["kind"] == "Node"],
        [each for each in ITEMS if each["kind"] == "DaemonSet"],
        [each | {"kind": "Daemonset"} if is_shipper(each) else each for each in ITEMS],
        [elsewhere(each) for each in ITEMS if each["kind"] != "Namespace" and not is_shipper(each)],
        ONE_NAMESPACE,
        [each | {"kind": "Nod"} if is_dead_node(each) else each for each in ITEMS],
        [each for each in ITEMS if not is_dead_node(each)],
    ],
    ids=["only nodes", "only DaemonSets", "misspelt", "another namespace", "-n", "misspelt node", "-l"],
)
def test_what_a_dump_does_not_cover_stays_open_and_shows_its_age(db, viewer_client, partial):
    cluster = import_dump("lab", [upload(DATA)])
    before, first_time = set(cluster.findings.all()), cluster.observed_at
    import_dump("lab", [upload(partial)], first_time + timedelta(minutes=1))

    assert before <= set(cluster.findings.open())
    stall = cluster.findings.get(code="rollout-stalled")
    assert stall.unconfirmed_since == first_time
    assert "Last seen" in viewer_client.get(f"/findings/{stall.pk}/").text

    import_dump("lab", [upload(DATA)], first_time + timedelta(minutes=2))
    assert cluster.findings.get(code="rollout-stalled").unconfirmed_since is None


@pytest.mark.parametrize(
    ("flags", "namespaces"), [(["--all-namespaces"], ["default", "other"]), ([], ["other"])]
)
def test_a_dump_of_one_namespace_shows_a_deletion_if_it_is_whole(db, tmp_path, flags, namespaces):
    cluster = import_dump("lab", [upload(DATA)])
    listed = [{"kind": "Namespace", "metadata": {"name": name, "uid": name}} for name in namespaces]
    rest = [each for each in ONE_NAMESPACE if each["kind"] != "Namespace"]
    (tmp_path / "dump.json").write_text(json.dumps([*listed, *rest]))
    run("import_dump", "lab", tmp_path / "dump.json", f"--as-of={cluster.observed_at + timedelta(1)}", *flags)
    assert cluster.findings.get(code="rollout-stalled").outcome == "deleted"


def test_a_dump_of_another_namespace_does_not_say_that_a_required_agent_is_absent(db):
    Requirement.objects.create(name="Logs", daemonsets=["default/log-shipper"])
    finding = import_dump("lab", [upload(ONE_NAMESPACE)]).findings.get(code="required-agent-missing")
    assert "cannot be confirmed. The latest dump covers only other" in finding.message


def test_a_time_in_the_future_is_refused(db):
    assert "future" in refusal("import_dump", "lab", RECORDINGS / "dead-node", "--as-of=2999-01-01")
    assert not Cluster.objects.exists()


def test_a_future_time_that_is_already_stored_shuts_nothing_out(dead_node):
    Cluster.objects.update(observed_at=timezone.now() + timedelta(days=365))
    assert import_dump(dead_node.name, [upload(DATA)]).observed_at == CLEAN.observed_at


@pytest.mark.on_postgres
def test_another_clusters_dump_needs_replace_and_starts_afresh(dead_node):
    arguments = "import_dump", dead_node.name, RECORDINGS / "incidents", "--as-of=2020-01-01"
    assert "--replace" in refusal(*arguments)
    assert dead_node.nodes.current().count() == 5

    assert "26 nodes" in run(*arguments, "--replace")
    assert (dead_node.nodes.count(), dead_node.events.count()) == (26, 0)
    assert set(dead_node.findings.exclude(resolved_at=None).values_list("outcome", flat=True)) == {"deleted"}


def test_a_cluster_whose_nodes_were_all_replaced_is_still_itself(dead_node):
    def renewed(item):
        return item | {"metadata": item["metadata"] | {"uid": f"new-{item['metadata']['uid']}"}}

    import_dump(
        dead_node.name, [upload([renewed(each) if each["kind"] == "Node" else each for each in ITEMS])]
    )
    assert dead_node.events.filter(kind="node-left").count() == 5
