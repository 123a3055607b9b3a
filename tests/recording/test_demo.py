from io import StringIO

from django.core.management import call_command

from clusters.models import Cluster, TimelineEvent
from tests.pages.crawl import crawl, text_of


def test_the_demo_loads_once_and_is_labelled_as_a_recording(admin_client):
    call_command("load_demo", stdout=StringIO())
    events = TimelineEvent.objects.count()
    call_command("load_demo", stdout=StringIO())

    assert TimelineEvent.objects.count() == events
    assert Cluster.objects.filter(is_recording=True).count() == 3
    staging = Cluster.objects.get(name="staging")
    assert staging.daemonsets.get(name="node-metrics").rollouts.count() >= 2
    for name in ("staging", "incidents"):
        sensor = Cluster.objects.get(name=name).daemonsets.get(name="runtime-security")
        assert "with kernel 6.8.0-1034-azure it exits with “cannot load probes: failed" in sensor.summary
    assert "Recording" in text_of(crawl(admin_client)["/"])
