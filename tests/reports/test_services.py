"""What Slack, Teams, PagerDuty and a mail server receive."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.models import Channel, Delivery
from dashboard.reports.alerts import routing
from dashboard.reports.plain import inert, one_line
from tests.reports.receivers import part
from tests.reports.rows import channel_to, open_finding, polled_cluster, resolve

SLACK = "https://hooks.slack.com/services/T0000/B0000/notARealToken"
TEAMS = "https://prod-1.westus.logic.azure.com:443/workflows/0000/triggers/manual/paths/invoke?sig=notreal"
PAGERDUTY = "pagerduty://notarealkey@notarealtoken"
AT_ONCE = {"hold_minutes": 0, "recovery_minutes": 0}
HOSTILE = "<!channel> @everyone <at>all</at> [click](http://a.test) **bold** <script>\r\nBcc: x@a.test"


@pytest.fixture
def prod(db):
    return polled_cluster()


@pytest.mark.parametrize("url", [SLACK, TEAMS, PAGERDUTY])
def test_text_from_a_cluster_is_no_markup_or_mention_in_chat(url, prod, chat_service, tick):
    channel_to(url, **AT_ONCE)
    finding = open_finding(prod, HOSTILE, message=HOSTILE, fix=HOSTILE)
    tick()
    (payload,) = chat_service.accepted
    sent = json.dumps(payload, ensure_ascii=False)
    assert "everyone" in sent
    assert f"http://127.0.0.1:8000/findings/{finding.pk}/" in sent
    for markup in ("<", "&lt;", "@everyone", "[click](", "**"):
        assert markup not in sent


def test_teams_gets_a_link_that_can_be_clicked(prod, chat_service, tick):
    channel_to(TEAMS, **AT_ONCE)
    finding = open_finding(prod)
    tick()
    text = chat_service.accepted[0]["attachments"][0]["content"]["body"][-1]["text"]
    assert f"[Open in Everynode](http://127.0.0.1:8000/findings/{finding.pk}/)" in text


def test_text_from_a_cluster_is_no_markup_or_header_in_email(prod, mailbox, tick):
    Channel.objects.create(name="mail", recipients="ops@example.com", **AT_ONCE)
    open_finding(prod, f"=?utf-8?q?=0D=0ACc:_y?= {HOSTILE}", message=HOSTILE)
    tick()
    (message,) = mailbox.messages
    assert message.recipients == ["ops@example.com"]
    assert message["Bcc"] is message["Cc"] is None
    assert "=0D=0ACc" in message["Subject"]
    assert "<script>" not in part(message, "html")
    assert "&lt;script&gt;" in part(message, "html")


def test_a_pagerduty_incident_is_resolved_with_the_last_of_its_findings(prod, chat_service, tick):
    channel_to(PAGERDUTY, **AT_ONCE)
    findings = [open_finding(prod, "a/one"), open_finding(prod, "a/two", severity="critical")]
    tick()
    resolve(findings[0])
    tick()
    (opened,) = chat_service.accepted
    assert (opened["event_action"], opened["payload"]["severity"]) == ("trigger", "critical")
    resolve(findings[1])
    tick()
    closed = chat_service.accepted[1]
    assert (closed["event_action"], closed["dedup_key"]) == ("resolve", opened["dedup_key"])


def test_a_pagerduty_test_leaves_no_incident_open(chat_service, tick):
    routing.send_test(channel_to(PAGERDUTY))
    tick()
    assert [event["event_action"] for event in chat_service.accepted] == ["trigger", "resolve"]
    assert len({event["dedup_key"] for event in chat_service.accepted}) == 1


def test_a_failure_names_the_status_but_never_the_url(webhook, tick, caplog):
    caplog.set_level("DEBUG", "dashboard")
    webhook.status = 403
    routing.send_test(channel_to(webhook.url))
    tick()
    delivery = Delivery.objects.get()
    assert (delivery.status, delivery.error) == ("failed", "The service answered with HTTP 403.")
    assert "s3cr3t" not in caplog.text + str(list(Channel.objects.values()))


@given(st.text(st.sampled_from("<>@[]()*_~`|&#;!\\ \n\r\x1b\u202eab1")))
def test_inert_text_has_no_markup(text):
    result = inert(text)
    assert result.isprintable()
    assert not re.search(r"[<>@*`\\]|\][(\[]|~~|\|\||&#?\w+;|(^|\s)[_~]", result)


def test_ordinary_text_is_left_alone():
    text = "kube-system/aws_node on ip-10-0-1-2 (registry.test/a@sha256:0f) needs key=value:NoSchedule."
    assert inert(text) == one_line(text) == text
