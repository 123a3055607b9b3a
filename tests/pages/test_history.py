import json
import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
from django.http import QueryDict
from django.utils import timezone

from dashboard.forms.moments import MomentsForm
from tests.pages.crawl import text_of
from tests.pages.story import live_cluster, tell_story


def history(client, cluster, name="logs", **query):
    return client.get(f"/daemonsets/{cluster.daemonsets.get(name=name).pk}/history/", query)


def minutes_ago(minutes):
    return f"{timezone.now() - timedelta(minutes=minutes):%Y-%m-%dT%H:%M}"


def test_the_chart_has_no_numbers_where_no_poll_succeeded(viewer_client, story):
    response = history(viewer_client, story)
    data = json.loads(response.context["chart"].data)

    [(since, until)] = data["gaps"]
    assert until - since == pytest.approx(7200)
    assert [row[1:] for row in zip(*data["columns"], strict=True) if since < row[0] < until] == [(None,) * 3]
    assert "Hatched: 2 h in which no poll succeeded" in text_of(response)


def test_a_shorter_period_can_be_chosen(viewer_client, story):
    data = json.loads(history(viewer_client, story, period="1h").context["chart"].data)

    assert data["end"] - data["start"] == pytest.approx(3600)


def test_a_running_rollout_has_an_estimated_finish(viewer_client, story):
    assert "Should finish in" in text_of(history(viewer_client, story))


def test_a_single_dump_has_no_chart_and_nothing_to_compare(viewer_client, dead_node):
    assert "A dump is one moment" in text_of(history(viewer_client, dead_node, "log-shipper"))
    assert "only one moment" in text_of(viewer_client.get(f"/clusters/{dead_node.pk}/compare/"))


def test_the_timeline_pages_through_every_event_and_shows_a_gap_once(viewer_client, db, slow_polls):
    cluster = tell_story(live_cluster("large"), size=240)

    pages = [viewer_client.get(f"/clusters/{cluster.pk}/timeline/", {"page": number}) for number in (1, 2)]

    assert [row for page in pages for row in page.context["events"]][:-1] == list(cluster.events.all())
    assert [text_of(page).count("No data for 2 h") for page in pages] == [0, 1]


def test_the_timeline_can_be_filtered(viewer_client, story):
    text = text_of(viewer_client.get(f"/clusters/{story.pk}/timeline/", {"kind": "upgrade", "q": "node-3"}))

    assert text.count("Changed kernel") == 1
    assert "Left the cluster" not in text


def test_two_moments_are_compared(viewer_client, story):
    url = f"/clusters/{story.pk}/compare/"

    whole = text_of(viewer_client.get(url))
    quiet = text_of(viewer_client.get(url, {"before": minutes_ago(190), "after": minutes_ago(170)}))

    assert "Nodes joined 2 Nodes left 2 Nodes changed 6" in whole
    assert "node-0 sensor ready → failing" in whole
    assert "Nodes joined 0 Nodes left 0 Nodes changed 0" in quiet
    assert "No poll succeeded" not in whole + quiet


def test_the_next_page_of_a_comparison_names_its_moments(viewer_client, story, monkeypatch):
    monkeypatch.setattr("dashboard.views.history._PAIRS_SHOWN", 1)
    page = viewer_client.get(f"/clusters/{story.pk}/compare/")

    query = QueryDict(unescape(re.search(r'rel="next" href="\?([^"#]*)', page.text)[1]))

    assert query.dict() == QueryDict(page.context["form"].link_query()).dict() | {"daemonsets": "2"}


def test_a_link_to_the_hour_that_the_clocks_repeat_means_one_moment(story):
    query = QueryDict("before=2025-10-26T00:30:00Z&after=2025-10-26T01:30:00Z")
    with timezone.override("Europe/Berlin"):
        form = MomentsForm(query, story, datetime(2025, 1, 1, tzinfo=UTC))

        assert form.is_valid(), form.errors
        assert form.cleaned_data["after"] - form.cleaned_data["before"] == timedelta(hours=1)
        assert form["before"].value() == form["after"].value() == "2025-10-26T02:30:00"


def test_a_moment_in_a_gap_is_unknown(viewer_client, story):
    text = text_of(viewer_client.get(f"/clusters/{story.pk}/compare/", {"before": minutes_ago(100)}))

    assert "No poll succeeded at" in text
    assert "agents/sensor unknown last healthy" in text


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"before": "0001-01-01T00:00"}, "The history runs from"),
        ({"after": "9999-12-31T23:59:59"}, "The history runs from"),
        ({"before": "yesterday"}, "Enter a valid date/time"),
    ],
)
def test_a_moment_outside_the_history_is_refused(viewer_client, story, query, message):
    viewer_client.cookies["time_zone"] = "Asia/Tokyo"

    assert message in text_of(viewer_client.get(f"/clusters/{story.pk}/compare/", query))
