"""The command, the API and the page, on stored clusters."""

import io
import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.urls import reverse
from django.utils import timezone

from clusters.models import Cluster
from clusters.previews.proposal import MEDIA_TYPE
from clusters.recording.recorder import record
from tests.kube.clients import refusal, run
from tests.preview.checking import as_yaml, cluster, effects, manifest, node, skipped

TOO_LARGE = as_yaml(manifest(memory="1Gi")) + b"# hunter2\n"


@pytest.fixture
def fleet(db):
    for name, env in ("prod-1", "prod"), ("prod-2", "prod"), ("dev", "dev"):
        row = Cluster.objects.create(
            name=name, labels={"env": env}, source="upload", server=f"https://{name}"
        )
        record(row, cluster([node("full")], [manifest()], used={"full": 3800}, at=timezone.now()))


def preview(content, *flags):
    """The answer and the exit status."""
    output = io.StringIO()
    try:
        call_command("preview", "-", "--format=json", *flags, stdin=io.BytesIO(content), stdout=output)
    except CommandError as error:
        return json.loads(output.getvalue()), error.returncode
    return json.loads(output.getvalue()), 0


def test_the_command_answers_for_the_chosen_clusters(fleet):
    document, status = preview(TOO_LARGE, "--selector=env=prod", "--fail-on=warning")
    assert ([each["name"] for each in document["clusters"]], status) == (["prod-1", "prod-2"], 1)
    assert effects(document, "prod-2")["logs"]["no_room"] == ["full"]
    assert preview(as_yaml(manifest()), "--fail-on=info")[1] == 0
    assert "logs stops on 1 node" in run("preview", "--delete=agents/logs", "--cluster=dev")


def test_a_cluster_whose_data_is_old_is_not_a_pass(fleet):
    long_ago = timezone.now() - timedelta(days=1)
    Cluster.objects.filter(name="dev").update(observed_at=long_ago, recorded_at=long_ago)
    document, status = preview(as_yaml(manifest()), "--fail-on=critical")
    assert (len(document["clusters"]), status) == (2, 1)
    assert skipped(document).startswith("cluster dev: Its data is unknown.")


def test_choosing_nothing_is_an_error(fleet):
    assert "No cluster matches" in refusal("preview", "--delete=agents/logs", "--selector=env=prdo")
    assert "No cluster is named" in refusal("preview", "--delete=agents/logs", "--cluster=prdo")
    assert "cannot be read" in refusal("preview", "absent.yaml")
    assert "nothing to preview" in refusal("preview")


def test_the_api_takes_a_body_or_a_form_and_writes_nothing(fleet, api):
    def post(body, query="", **options):
        return api.client.post(f"/api/v1/fleet/previews?cluster=dev{query}", body, **options)

    raw = post(TOO_LARGE, content_type="application/x-www-form-urlencoded").json()
    assert raw == post({"file": io.BytesIO(TOO_LARGE)}).json() == preview(TOO_LARGE, "--cluster=dev")[0]
    assert post(TOO_LARGE, "&format=markdown", content_type="application/yaml").text.startswith("### ")
    assert "limit of 10 MB" in post(b"#" * 10_000_001, content_type="application/yaml").json()["detail"]
    odd = {"changes": [{"type": "pool", "what": "", "provider": "none", "name": ""}]}
    assert post(odd, content_type=MEDIA_TYPE).status_code == 422


def test_a_viewer_can_paste_and_nothing_is_echoed(fleet, viewer_client):
    page = viewer_client.post(reverse("check_change"), {"text": TOO_LARGE.decode(), "selector": "env=prod"})
    assert "In 2 clusters, logs has no room on 2 nodes." in page.text
    assert "hunter2" not in page.text
    wrong = viewer_client.post(reverse("check_change"), {"uploads": io.BytesIO(b"PK\x03\x04\xff")})
    assert "is a binary plan" in wrong.text


def test_a_pools_page_shows_what_agents_cost(fleet, viewer_client):
    page = viewer_client.get(reverse("pool", args=[Cluster.objects.get(name="dev").pk, "general"])).text
    assert "2.4%" in page
    assert "100Mi a node" in page
