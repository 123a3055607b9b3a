import pytest

from clusters.models import Heartbeat
from clusters.recording.recorder import record
from tests.builders import nodes, observe


@pytest.mark.parametrize(
    ("alive", "verdict"),
    [
        ([], "Beat is not running"),
        (["beat", "worker:polls@host"], "ticks reach no worker"),
        (["beat", "ticks", "worker:tasks@host"], "Polls are due but are not being taken"),
    ],
)
def test_it_names_the_part_that_has_stopped(viewer_client, cluster, stopwatch, alive, verdict):
    for name in ("beat", "ticks", "worker:polls@host", "worker:tasks@host"):
        Heartbeat.objects.create(name=name, seen_at=stopwatch.now)
    stopwatch.advance(minutes=5)
    Heartbeat.objects.filter(name__in=alive).update(seen_at=stopwatch.now)
    page = viewer_client.get("/status/")
    assert verdict in page.text
    assert page.text.count(">Stopped<") == 4 - len(alive)
    assert (page.context["overdue_polls"], page.context["unreachable"]) == (1, [cluster])


def test_it_is_calm_while_all_is_running(viewer_client, cluster, stopwatch, tick):
    record(cluster, observe(nodes(1), at=stopwatch.now))
    cluster.next_poll_at = stopwatch.now
    cluster.save()
    Heartbeat.objects.create(name="beat", seen_at=stopwatch.now)
    tick()
    assert "Background work is running" in viewer_client.get("/status/").text


@pytest.mark.parametrize("path", ["/", "/nodes/", "/reports/", "/tokens/", "/channels/new/", "/admin/"])
def test_every_page_says_when_polling_has_stopped(admin_client, cluster, stopwatch, path):
    record(cluster, observe(nodes(1), at=stopwatch.now))
    assert "Polling has stopped" not in admin_client.get(path).text
    stopwatch.advance(minutes=5)
    assert "Polling has stopped" in admin_client.get(path).text
