from datetime import timedelta

import pytest
from django.utils import timezone

from clusters.models import Finding, Silence
from clusters.recording.recorder import record
from tests.builders import observe
from tests.pages.crawl import text_of

HOLD = {"reason": "The vendor has a fix coming.", "until": 4}


@pytest.fixture
def stall(dead_node):
    return dead_node.findings.get(code="rollout-stalled")


def listed(client, **query):
    return list(client.get("/findings/", query).context["page"])


def test_a_finding_shows_its_cause_nodes_and_fix(viewer_client, stall):
    response = viewer_client.get(f"/findings/{stall.pk}/")

    assert stall.message in text_of(response)
    assert f"<code>kubectl describe node aks-general-4 --context {stall.cluster}</code>" in response.text
    [(node, _)] = viewer_client.get("/nodes/", {"finding": stall.pk}).context["rows"]
    assert node.name == "aks-general-4"


def test_an_acknowledged_finding_stays_in_view_until_that_expires(operator_client, stall):
    response = operator_client.post(f"/findings/{stall.pk}/acknowledge/", HOLD, follow=True)

    assert "Acknowledged by operator" in text_of(response)
    assert "acknowledged" in text_of(operator_client.get("/"))
    assert stall not in listed(operator_client, status="unacknowledged")
    Finding.objects.update(acknowledged_until=timezone.now())
    assert stall in listed(operator_client, status="unacknowledged")


def test_a_silenced_finding_leaves_the_fleet_page_until_that_expires(operator_client, stall):
    for _ in range(2):
        operator_client.post(f"/findings/{stall.pk}/silence/", HOLD)

    assert round((Silence.objects.get().expires_at - timezone.now()) / timedelta(hours=1)) == 4
    text = text_of(operator_client.get("/"))
    assert "Rollout stalled" not in text
    assert "1 silenced" in text
    assert listed(operator_client, status="silenced") == [stall]
    Silence.objects.update(expires_at=timezone.now())
    assert "Rollout stalled" in text_of(operator_client.get("/"))


@pytest.mark.parametrize("action", ["acknowledge", "silence"])
def test_either_can_be_withdrawn(operator_client, stall, action):
    operator_client.post(f"/findings/{stall.pk}/{action}/", HOLD)
    assert stall not in listed(operator_client, status="unacknowledged")

    operator_client.post(f"/findings/{stall.pk}/un{action}/")
    assert stall in listed(operator_client, status="unacknowledged")


@pytest.mark.parametrize("action", ["acknowledge", "silence"])
@pytest.mark.parametrize("wrong", [{"reason": " "}, {"until": "forever"}])
def test_either_needs_a_reason_and_an_expiry(operator_client, stall, action, wrong):
    response = operator_client.post(f"/findings/{stall.pk}/{action}/", HOLD | wrong)

    assert 'class="errorlist"' in response.text
    assert stall in listed(operator_client, status="unacknowledged")


@pytest.mark.parametrize("action", ["acknowledge", "unacknowledge", "silence", "unsilence"])
def test_a_viewer_can_do_neither(viewer_client, stall, action):
    assert viewer_client.post(f"/findings/{stall.pk}/{action}/", HOLD).status_code == 403


def test_resolved_findings_are_listed_apart(viewer_client, story):
    were_open = set(listed(viewer_client))

    record(story, observe(at=timezone.now()))

    assert listed(viewer_client) == []
    assert were_open == set(listed(viewer_client, status="resolved")) != set()


def test_every_finding_has_a_page(operator_client, incidents, dead_node):
    for finding in Finding.objects.all():
        assert finding.subject in text_of(operator_client.get(f"/findings/{finding.pk}/"))
