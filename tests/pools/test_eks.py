"""EKS managed node groups, against moto."""

import base64
import hashlib
import hmac
import json
import shlex
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest
from django.utils import timezone

from clusters.changes import drafts, workflow
from clusters.changes.inventory import find_pool, pool_summaries
from clusters.changes.reverting import draft_revert
from clusters.models import Cluster, PoolLink
from clusters.pools.providers import provider_for
from clusters.pools.providers.links import SignIn
from clusters.pools.syntax import parse_mark_edit
from clusters.recording.recorder import record
from clusters.secrets import seal
from tests import builders as build
from tests.pools.aws import ACCOUNT, ARN, KEY_ID, NODE_ROLE, SECRET, refusal
from tests.pools.driving import accepted, exported, noticed, pool_draft, queue, refreshed, step, written

TAINT = "team=web:NoSchedule"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/everynode"


def observe(cluster, **fields):
    nodes = [build.node(f"web-{n}", "", {"eks.amazonaws.com/nodegroup": "web"}, **fields) for n in range(2)]
    record(cluster, build.observe(nodes, [build.daemonset("logs")], at=timezone.now(), on=nodes))


@pytest.fixture
def link(cluster, aws):
    """To a cluster with the node group `web`, of two nodes."""
    Cluster.objects.update(allow_changes=True)
    observe(cluster)
    aws.add("web")
    keys = {"method": "access_key", "client_id": KEY_ID, "sealed_client_secret": seal(SECRET.encode())}
    return refreshed(PoolLink.objects.create(cluster=cluster, resource_id=ARN, **keys))


def test_it_creates_edits_scales_and_deletes(link, aws):
    prod, marks = link.cluster, parse_mark_edit(add_taints=["gpu:NoSchedule"], set_labels=["a=1"])
    accepted(drafts.draft_new_pool(prod, marks, {"name": "gpu", "vm_size": "g5.xlarge", "priority": "Spot"}))
    made = aws.group("gpu")
    assert (made["subnets"], made["nodeRole"], made["capacityType"]) == (["subnet-0a"], NODE_ROLE, "SPOT")
    assert {pool.name: pool.nodes for pool in pool_summaries([prod])} == {"gpu": 0, "web": 2}

    edit = {"add_taints": [TAINT], "remove_taints": ["gpu"], "set_labels": ["b=2"], "remove_labels": ["a"]}
    change = accepted(pool_draft(prod, "gpu", {"count": 3, "max_count": 5}, **edit))
    group = aws.group("gpu")
    assert (group["labels"], group["taints"]) == (
        {"b": "2"},
        [{"key": "team", "value": "web", "effect": "NO_SCHEDULE"}],
    )
    assert group["scalingConfig"] == {"minSize": 1, "maxSize": 5, "desiredSize": 3}
    accepted(draft_revert(change))
    assert find_pool(prod, "gpu").spec.marks.lines() == ["a=1", "gpu:NoSchedule"]

    deletion = accepted(drafts.draft_pool_deletion(prod, "gpu"))
    assert aws.client.list_nodegroups(clusterName="prod")["nodegroups"] == ["web"]
    accepted(draft_revert(deletion))
    assert aws.group("gpu")["instanceTypes"] == ["g5.xlarge"]


def test_a_size_that_an_autoscaler_moved_is_left_alone_but_other_edits_refuse_it(link, aws):
    change = queue(pool_draft(link.cluster, "web", add_taints=[TAINT]))
    aws.edit("web", scalingConfig={"desiredSize": 7})
    assert written(change).status == "verifying"
    assert aws.group("web")["scalingConfig"]["desiredSize"] == 7
    observe(link.cluster, taints=[TAINT])
    assert step(change).status == "succeeded"

    change = queue(pool_draft(link.cluster, "web", {"count": 3}))
    aws.edit("web", labels={"addOrUpdateLabels": {"theirs": "1"}})
    assert written(change).status == "refused"


def test_it_waits_for_another_update_and_tells_why_its_own_failed(link, aws):
    aws.refusals.append(refusal(409, "ResourceInUseException", "An update is in progress."))
    aws.ending = "Failed"
    change = step(queue(pool_draft(link.cluster, "web", {"count": 3})))
    assert (change.status, "An update is in progress." in change.result) == ("applying", True)
    change = written(change)
    assert (change.status, "NodeCreationFailure: No capacity." in change.result) == ("failed", True)


def test_what_eks_would_refuse_is_not_proposed(link):
    [empty] = pool_draft(link.cluster, "web", set_labels=["a="]).problems
    [fixed] = pool_draft(link.cluster, "web", {"vm_size": "m7g.large"}).problems
    [image] = drafts.draft_new_pool(
        link.cluster, parse_mark_edit(), {"name": "a", "vm_size": "m7g.large"}
    ).problems
    assert ("empty value" in empty.message, fixed.field, image.field) == (True, "vm_size", "ami_type")


def test_keys_of_another_account_are_not_trusted(link):
    PoolLink.objects.update(resource_id=ARN.replace(ACCOUNT, "999999999999"))
    assert f"are for the account {ACCOUNT}" in refreshed(link).error


@pytest.mark.parametrize("method", ["assumed role", "web_identity"])
def test_it_signs_in_with_temporary_keys(link, aws, method, monkeypatch, tmp_path):
    if method == "web_identity":
        (tmp_path / "token").write_text("a-projected-token")
        monkeypatch.setenv("AWS_ROLE_ARN", ROLE)
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    PoolLink.objects.update(**{"role": ROLE} if method == "assumed role" else {"method": method})
    aws.keys.clear()
    assert refreshed(link).error == ""
    assert {key[:4] for key in aws.keys} == {"ASIA"}


@pytest.mark.parametrize("method", ["web_identity", "pod_identity"])
def test_a_method_that_is_not_set_up_does_not_fall_back_on_the_environments_keys(
    link, aws, method, monkeypatch
):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    PoolLink.objects.update(method=method)
    aws.keys.clear()
    assert (refreshed(link).error.startswith("Cannot sign in to AWS"), aws.keys) == (True, [])


def test_the_exported_command_is_taken_by_eks_and_the_change_is_noticed(link, aws):
    draft = pool_draft(link.cluster, "web", add_taints=[TAINT], set_labels=["a=1"])
    exports = exported(draft)
    assert exports["terraform"].splitlines()[1:5] == ["labels = {", '  a = "1"', "}", "taint {"]
    words = shlex.split(exports["aws"])
    assert words[:3] == ["aws", "eks", "update-nodegroup-config"]
    aws.edit("web", labels={"addOrUpdateLabels": {"theirs": "1"}})
    aws.edit(
        "web", **{flag[2:]: json.loads(text) for flag, text in zip(words[6::2], words[7::2], strict=True)}
    )
    assert aws.group("web")["labels"] == {"a": "1", "theirs": "1"}

    change = workflow.propose(draft, "first")
    refreshed(link)
    assert noticed(change).status == "proposed"
    observe(link.cluster, taints=[TAINT])
    change = step(noticed(change))
    assert (change.by_hand, "has not reached web-0" in change.result) == (True, True)


def test_a_cluster_token_is_a_request_to_sts_that_is_signed_for_this_cluster(aws):
    token = provider_for(ARN).cluster_token(ARN, SignIn("access_key", client_id=KEY_ID, client_secret=SECRET))
    prefix, _, encoded = token.partition(".")
    url = urlsplit(base64.urlsafe_b64decode(encoded + "==").decode())
    query = dict(parse_qsl(url.query))
    signature = query.pop("X-Amz-Signature")
    assert (prefix, query["Action"]) == ("k8s-aws-v1", "GetCallerIdentity")

    # Signature Version 4, worked out here without botocore.
    headers = f"host:{url.netloc}\nx-k8s-aws-id:prod\n\nhost;x-k8s-aws-id"
    ordered = urlencode(sorted(query.items()), quote_via=quote)
    request = f"GET\n/\n{ordered}\n{headers}\n{hashlib.sha256().hexdigest()}"
    scope = query["X-Amz-Credential"].partition("/")[2]
    signed = (
        f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    )
    key = f"AWS4{SECRET}".encode()
    for part in (*scope.split("/"), signed):
        key = hmac.digest(key, part.encode(), "sha256")
    assert key.hex() == signature
