"""Causes, hints and restarts on the pages, in findings and in the JSON."""

import json
from io import StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse
from msgspec.structs import replace

from clusters.kube.observation import Container, Exit, LogReading
from clusters.models import Cluster
from clusters.recording.recorder import record
from tests.builders import daemonset, node, nodes, observe, pod, pods
from tests.pages.crawl import text_of
from tests.recording.fixtures import RECORDINGS

LINE = "cannot load <b>probes</b>: run `rm -rf /` for want of BTF"


@pytest.fixture
def sensor(cluster, stopwatch):
    agent, well = daemonset(), nodes(3)
    odd = [node(f"arm-{number}", info={"architecture": "arm64"}) for number in range(2)]
    crashing = Container("main", restarts=17, waiting_reason="CrashLoopBackOff", last_exit=Exit(1, "Error"))
    failing = [pod(agent, each, ready=False, containers=(crashing,)) for each in odd]
    logs = tuple(
        LogReading(each.uid, "main", stopwatch.now, lines=(LINE,), working_pods=2) for each in failing
    )
    observation = observe([*well, *odd], [agent], [*pods(agent, well), *failing], at=stopwatch.now)
    record(cluster, replace(observation, logs=logs))
    return cluster.daemonsets.get()


def test_the_page_leads_with_the_cause_and_shows_a_log_as_text(admin_client, sensor):
    answer = admin_client.get(reverse("daemonset", args=[sensor.pk]))
    page, text = answer.content.decode(), text_of(answer)

    assert (
        text.index("it exits with") < text.index(LINE) < text.index("with BTF") < text.index("Nodes by pool")
    )
    assert "<b>probes" not in page
    assert "<code>rm" not in page
    assert "It fails on the 2 nodes with architecture arm64, and works on the 3 others." in text
    assert "34 on 2 nodes" in text
    assert sensor.cluster.findings.get(code="daemonset-degraded").message == sensor.summary


def test_the_report_carries_the_same_sentence(sensor):
    call_command("report", format="json", stdout=(printed := StringIO()))
    assert json.dumps(sensor.summary) in json.dumps(json.loads(printed.getvalue()))


@pytest.mark.parametrize(("query", "found"), [("cause=1", 2), ("state=restarted", 2), ("cause=9", 0)])
def test_a_cause_and_the_restarts_lead_to_their_nodes(admin_client, sensor, query, found):
    answer = admin_client.get(f"{reverse('nodes')}?daemonset={sensor.pk}&{query}")
    assert [each.name for each, _ in answer.context["rows"]] == ["arm-0", "arm-1"][:found]


def test_a_cluster_whose_logs_are_not_read_is_offered_them(admin_client, sensor):
    page, settings = (reverse(name, args=[sensor.cluster_id]) for name in ("cluster", "cluster_settings"))
    Cluster.objects.update(read_logs=False)
    assert "Turn on log reading" in admin_client.get(page).content.decode()

    version = admin_client.get(settings).context["form"]["version"].value()
    admin_client.post(settings, {"read_logs": "on", "version": version})

    assert Cluster.objects.get().read_logs
    assert "Turn on log reading" not in admin_client.get(page).content.decode()


def test_why_prints_the_json_of_explain(db):
    dump = [str(RECORDINGS / "incidents"), str(RECORDINGS / "incidents-logs.txt")]
    call_command("import_dump", "lab", *dump, stdout=StringIO(), stderr=StringIO())
    call_command("explain", "lab", format="json", stdout=(explained := StringIO()))
    with pytest.raises(SystemExit) as stop:
        call_command("why", dump=dump, format="json", stdout=(said := StringIO()), stderr=StringIO())

    assert stop.value.code == 1
    # A dump that is only looked at has no name, so its commands have no context.
    assert json.loads(said.getvalue()) == json.loads(explained.getvalue().replace(" --context lab", ""))
