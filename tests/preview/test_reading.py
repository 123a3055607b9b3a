"""Files as people really give them, and the comment that comes out."""

import json
import re
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from clusters.errors import InputError
from clusters.previews.formats import COMMENT_LIMIT, MARKER, as_markdown, as_text
from tests.preview.checking import as_yaml, check, cluster, manifest, node, plan, proposal

SOURCE = b"---\n# Source: logs/templates/daemonset.yaml\n" + as_yaml(manifest())
SMALL = cluster([node("a"), node("b")], [manifest()])
NARROWED = manifest(nodeSelector={"zone": "x"})


@pytest.mark.parametrize(
    "content",
    [
        SOURCE.replace(b"\n", b"\r\n"),
        SOURCE.decode().encode("utf-16"),
        SOURCE.decode().encode("utf-8-sig"),
        b"Pulled: registry.invalid/logs:1\nDigest: sha256:00\n" + SOURCE + b"---\n# Source: empty.yaml\n",
        {"apiVersion": "v1", "kind": "List", "items": [manifest()]},
    ],
    ids=["crlf", "utf-16", "bom", "helm's chatter", "list"],
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert proposal(content).changes == proposal(manifest()).changes


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b"PK\x03\x04\x14\x00\x08\x00\xff\xfe", "terraform show -json"),
        (b"namespace: agents\nresources: [../base]\n", "kustomize build"),
        (b"NAME: logs\nLAST DEPLOYED: Tue\nMANIFEST:\n" + SOURCE + b"NOTES:\nIt: is: in\n", "--dry-run"),
        (
            b"OpenTofu will perform the following actions:\n\n  # a.b will be created\n",
            "terraform show -json",
        ),
        (b"\x1b[0m\x1b[1mPlan:\x1b[0m 1 to add, 0 to change, 0 to destroy.\n", "terraform show -json"),
        (b'{"@level":"info","type":"version"}\n{"@level":"info"}', "terraform show -json"),
        (b'{"format_version":"1.0","values":{}}', "state, not a plan"),
        (b'resource "aws_eks_node_group" "a" {\n  x = 1\n}\n', "configuration, not a plan"),
        (as_yaml(manifest()).replace(b"logs:1", b"{{ .Values.image }}"), "helm template"),
        (SOURCE.replace(b"logs:1", b'"{{ .Values.image }}"'), "helm template"),
        (b"{{- if .Values.enabled }}\n" + as_yaml(manifest()) + b"{{- end }}\n", "helm template"),
        (SOURCE.replace(b"logs:1", b"logs:${TAG}"), "envsubst"),
        (b"image:\n  tag: 1\n", "helm template"),
        (b"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "kustomize build"),
        (b"", "that command has failed"),
        (json.dumps(plan("eks-update")).encode()[:3000], "cut off"),
        (manifest() | {"kind": "Daemonset"}, "Write DaemonSet"),
        (manifest(memory="512MB"), "not a quantity"),
        (manifest(tolerations=[{"value": "x"}]), "operator must be Exists"),
        (manifest(tolerations={"key": "x"}), "$.spec.template.spec.tolerations"),
        (manifest(containers=[{"name": "agent"}]), "If it is a patch"),
        (manifest(spec={"updateStrategy": {"rollingUpdate": {"maxSurge": 1}}}), "exactly one"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_wrong_file_gets_the_right_advice(content, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        proposal(content)


def test_the_limit_is_on_all_the_files_together():
    with pytest.raises(InputError, match="limit of 1 MB in all"):
        proposal(*[SOURCE + b"#" * 600_000] * 2, limit=1_000_000)


def test_a_manifests_secrets_are_left_behind():
    document = manifest()
    document["metadata"]["annotations"] = document["spec"]["template"]["metadata"]["annotations"] = {
        "a": "hunter2"
    }
    secret = {"env": [{"name": "KEY", "value": "hunter2"}], "args": ["--key=hunter2", "{{ .Node }}"]}
    document["spec"]["template"]["spec"]["containers"][0] |= secret
    stored = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": "hunter2"}}
    assert b"hunter2" not in msgspec.json.encode(proposal(as_yaml(document, stored)))


def _places(value):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        if each not in (None, False, [], {}):
            yield value, key
        if isinstance(each, dict | list):
            yield from _places(each)


@settings(max_examples=150)
@given(st.data(), st.sampled_from([None, True, -1, 2**70, "", "x\0", [], [None], {}, {"a": [1]}]))
def test_any_odd_value_gives_an_answer_or_a_message(data, odd):
    name = data.draw(st.sampled_from(["", "eks-update", "aks-update", "gke-create", "kubernetes-update"]))
    document = plan(name) if name else manifest()
    holder, key = data.draw(st.sampled_from(list(_places(document))))
    holder[key] = odd
    with suppress(InputError):
        assert as_markdown(check({"c": SMALL}, document, narrowed=True)).endswith(MARKER)


def test_clusters_with_the_same_effect_are_grouped():
    spared = cluster([node("a", labels={"zone": "x"})], [manifest()])
    document = check({"one": SMALL, "spared": spared, "two": cluster([node("c")], [manifest()])}, NARROWED)
    lines = as_markdown(document).splitlines()
    assert lines[0].startswith("### 🛑 In 2 of 3 clusters, logs stops on 3 nodes.")
    assert [line for line in lines if line.startswith("####")] == [
        "#### 2 clusters: `one` and `two`",
        "#### `spared`",
    ]


def test_a_comment_fits_githubs_limit():
    one = check(SMALL, NARROWED)["clusters"][0]
    [effect] = one["daemonsets"]
    clusters = [
        one
        | {"name": f"é{number}", "daemonsets": [effect | {"name": f"{number}-{n}" * 20} for n in range(30)]}
        for number in range(200)
    ]
    comment = as_markdown({"clusters": clusters, "skipped": [], "notes": []})
    assert COMMENT_LIMIT - 2000 < len(comment.encode()) <= COMMENT_LIMIT
    assert "The rest is left out" in comment


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([*"`*_[]()<>|\\#@!~&\n\x1b x", "<img>", "@all", "#12", "www.x.io"]), max_size=9)
)
def test_names_stay_text(pieces):
    name = "".join(pieces) + "[a](b)"
    document = check({name: replace(SMALL, nodes=(node("a", name), node("b")))}, NARROWED)
    document["skipped"].append({"what": name, "why": f"Because {name} {name}."})
    assert "\x1b" not in as_text(document)
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(as_markdown(document).removesuffix(MARKER))
    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not re.search(r"[@#<`]|www\.", "".join(token.content for token in inline if token.type == "text"))
