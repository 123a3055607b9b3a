"""Pages and commands that could look well when nothing shows that, and lists that must lead to the rest."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from clusters.analysis.vocabulary import Severity
from clusters.kube.observation import Toleration
from clusters.models import Cluster, Finding, Requirement, Waiver
from clusters.recording.recorder import record, rejudge
from dashboard.models import Channel, Report, Schedule
from dashboard.reports import archive
from dashboard.reports.contents import gather
from tests.builders import daemonset, later, node, nodes, observe, pod, pods, waiting
from tests.pages.crawl import links_of, text_of
from tests.recording.fixtures import RECORDINGS
from tests.reports.rows import open_finding, polled_cluster
from tests.reports.test_command import run as run_report

AGENT = daemonset()
GPUS = nodes(2, "gpu", taints=["gpu=true:NoSchedule"])
PLAIN = nodes(3)


def dump_of(name, observation):
    cluster = Cluster.objects.create(name=name, source="dump")
    record(cluster, observation)
    return cluster


@pytest.fixture
def logs(db):
    return Requirement.objects.create(name="Logs", daemonsets=[AGENT.subject])


@pytest.fixture
def gapped(logs):
    return dump_of("prod", observe([*GPUS, *PLAIN], [AGENT], on=PLAIN))


def waive(requirement, cluster, selector):
    until = timezone.now() + timedelta(days=1)
    Waiver.objects.create(requirement=requirement, cluster=cluster, node_selector=selector, expires_at=until)
    rejudge(cluster)


def test_a_required_agents_page_leads_with_its_gap(viewer_client, gapped):
    text = text_of(viewer_client.get(f"/daemonsets/{gapped.daemonsets.get().pk}/"))
    assert text.index("Required, and missing: Not running on 2 nodes") < text.index("Healthy")


def test_the_matrix_shows_required_missing_and_waived(viewer_client, logs, gapped):
    def matrix():
        return text_of(viewer_client.get("/coverage/", {"cluster": gapped.pk}))

    assert "gpu 0/2 uncovered required: 2 missing" in matrix()
    assert "general 3/3 required" in matrix()
    waive(logs, gapped, "agentpool=gpu")
    assert "gpu 0/2 uncovered 2 waived" in matrix()
    dump_of("bare", observe(PLAIN))
    assert "absent required: 3 missing" in text_of(viewer_client.get("/coverage/"))


def test_a_gap_is_laid_only_to_the_variant_that_is_meant_for_the_place(viewer_client, logs):
    other = daemonset("other", selector={"agentpool": "gpu"}, tolerations=[Toleration(operator="Exists")])
    Requirement.objects.update(daemonsets=[AGENT.subject, other.subject])
    crashing = [waiting(AGENT, PLAIN[0]), *pods(AGENT, PLAIN[1:])]
    dump_of("one", observe(PLAIN, [AGENT], crashing))
    both = dump_of("two", observe([*PLAIN, *GPUS], [AGENT, other], [*crashing, *pods(other, GPUS)]))
    for query, place in (({}, "one"), ({"cluster": both.pk}, "general")):
        rows = {str(row.place): row for row in viewer_client.get("/coverage/", query).context["rows"]}
        assert [stake.missing for stake in rows[place].stakes] == [1, 0]


def test_a_requirement_whose_cluster_selector_matches_nothing_fails_the_report(logs):
    Requirement.objects.update(all_clusters=False, cluster_selector="env=prd")
    dump_of("prod", observe(PLAIN, [AGENT]))

    def contents():
        return gather(Cluster.objects.all(), timezone.now(), timezone.now(), "Daily")

    assert [entry.title for entry in contents().urgent.entries] == ["Logs"]
    assert contents().failure(Severity.WARNING) == "No cluster matches the selector of Logs."
    assert not contents().failure(Severity.CRITICAL)
    Cluster.objects.update(labels={"env": "prd"})
    assert not contents().urgent.entries


def test_a_cell_shows_the_version_that_serves_during_a_surge(db, viewer_client):
    agent = daemonset(version=3, max_surge=3, max_unavailable=0)
    running = [*pods(agent, PLAIN, version=1), *(waiting(agent, each, "ErrImagePull") for each in PLAIN)]
    cluster = dump_of("prod", observe(PLAIN, [agent], running))
    for query in ({}, {"cluster": cluster.pk}):
        [row] = viewer_client.get("/coverage/", query).context["rows"]
        assert row.cells[0].versions == [":1"]


def test_a_crashing_agent_leaves_its_requirement_unmet(viewer_client, logs):
    dump_of("prod", observe(PLAIN, [AGENT], [waiting(AGENT, PLAIN[0]), *pods(AGENT, PLAIN[1:])]))
    assert re.search("not met.*3 required, 1 missing", text_of(viewer_client.get("/required/")))
    assert len(viewer_client.get("/findings/", {"requirement": "Logs"}).context["page"]) == 1
    assert len(viewer_client.get("/findings/", {"requirement": "Other"}).context["page"]) == 0


@pytest.mark.on_postgres
def test_a_selector_that_matches_nothing_anywhere_is_one_finding(viewer_client, logs):
    Requirement.objects.update(node_selector="agentpool=gpu")
    for name in ("one", "two"):
        dump_of(name, observe(PLAIN, [AGENT]))
    assert [each.code for each in Finding.objects.open()] == ["requirement-matches-nothing"]
    assert "matches no node" in text_of(viewer_client.get("/required/"))

    gpus = nodes(1, "gpu")
    dump_of("three", observe(gpus, [AGENT]))
    for cluster in Cluster.objects.all():
        rejudge(cluster)
    assert not Finding.objects.open().exists()


def test_a_waiver_that_matches_nothing_is_a_finding(logs, gapped):
    waive(logs, gapped, "agentpool=gpus")
    assert gapped.findings.open().get(code="requirement-matches-nothing").subject_kind == "waiver"


@pytest.mark.parametrize(
    ("selector", "answer"),
    [("agentpool=gpu", "Matches 2 of 5 nodes"), ("agentpol=gpu", "Matches 0 of 5 nodes.*agentpool=gpu")],
)
def test_nodes_are_counted_as_a_selector_is_typed(operator_client, gapped, selector, answer):
    for scope in ({"all_clusters": "on"}, {"cluster": gapped.pk}):
        response = operator_client.post("/required/matching/", {"node_selector": selector} | scope)
        assert re.search(answer, response.text, re.S)


def test_a_waiver_that_is_sent_twice_is_added_once(operator_client, logs, gapped):
    form = operator_client.get(f"/required/{logs.pk}/waive/").context["form"]
    fields = {
        "cluster": gapped.pk,
        "owner": "ann",
        "reason": "Soon",
        "expires_at": form["expires_at"].value(),
    }
    for _ in range(2):
        assert operator_client.post(f"/required/{logs.pk}/waive/", fields).status_code == 302
    assert Waiver.objects.count() == 1


def test_the_gate_fails_with_no_clusters_and_with_an_unknown_agent(db):
    assert run_report("--fail-on=critical")[1] == 1
    cluster = dump_of("prod", observe(PLAIN, [AGENT]))
    assert run_report("--fail-on=critical")[1] == 0
    record(cluster, observe(PLAIN, at=later(minutes=1), missing=("daemonsets", "pods")))
    text, status = run_report("--fail-on=critical")
    assert (status, "It was healthy when last seen" in " ".join(text.split())) == (1, True)


def test_an_old_dump_is_marked_and_can_fail_the_gate(db, viewer_client):
    cluster = dump_of("prod", observe(PLAIN, [AGENT], at=timezone.now() - timedelta(days=90)))
    assert "old dump, 90 d ago" in text_of(viewer_client.get("/"))
    assert "This dump is old" in text_of(viewer_client.get(f"/clusters/{cluster.pk}/"))
    assert "1 cluster known only from an old dump" in run_report()[0]
    assert [run_report(f"--max-age={hours}")[1] for hours in (24, 24 * 91)] == [1, 0]


def test_a_report_is_printed_under_an_ascii_locale(server):
    server.run("import_dump", "lab", RECORDINGS / "dead-node")
    server.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "·" in server.run("report").stdout


def test_the_time_before_a_cluster_was_connected_is_no_gap(db):
    now = timezone.now()
    cluster = Cluster.objects.create(name="new", source="kubeconfig", created_at=now - timedelta(seconds=5))
    record(cluster, observe(PLAIN, [AGENT], at=now))
    gaps = gather(Cluster.objects.all(), now - timedelta(days=1), now, "Daily").after_agents[-1]
    assert (gaps.title, gaps.entries) == ("Clusters that could not be polled", [])


def test_a_schedule_with_no_clusters_left_does_not_look_well(db):
    schedule = Schedule.objects.create(name="Daily", all_clusters=False)
    for _ in range(2):
        report = archive.send_now(schedule, "ann")
    archive.build(report.pk)
    report = Report.objects.get()
    assert (report.severity, "checks nothing" in report.headline) == ("warning", True)


def test_ticking_clusters_beside_all_clusters_is_refused_in_the_admin_site(admin_client, gapped):
    fields = {"name": "ops", "kind": "email", "recipients": "ops@example.com", "min_severity": "warning"}
    fields |= {"hold_minutes": 5, "recovery_minutes": 2, "all_clusters": "on", "clusters": [gapped.pk]}
    assert (
        "Untick the box for all clusters" in admin_client.post("/admin/dashboard/channel/add/", fields).text
    )
    assert not Channel.objects.exists()


def test_worst_first_counts_nodes_before_the_alphabet(db, viewer_client):
    open_finding(polled_cluster("a-small"), "agents/a", node_count=1)
    open_finding(polled_cluster("z-large"), "agents/z", node_count=50)
    assert [each.subject for each in Finding.objects.worst_first()] == ["agents/z", "agents/a"]
    assert [line.cluster.name for line in viewer_client.get("/").context["page"]] == ["z-large", "a-small"]


@pytest.fixture
def grown(db):
    cluster = dump_of("prod", observe([node("old-timer"), *PLAIN], [AGENT]))
    record(cluster, observe([*PLAIN, *nodes(30, "new")], [AGENT], at=later(hours=1)))
    return cluster


def test_a_comparison_leads_to_the_rest_and_means_the_same_in_any_zone(viewer_client, grown):
    url = f"/clusters/{grown.pk}/compare/"
    first = viewer_client.get(url)
    [onward] = [link for link in links_of(first) if "joined=2" in link]
    assert len(viewer_client.get(onward).context["comparison"].joined.shown) == 5

    [shared] = [link for link in links_of(first) if "before=" in link and link.count("=") == 2]
    typed_in_tokyo = f"{url}?before=2026-06-01T21:00:00&after=2026-06-01T22:00:00&zone=Asia/Tokyo"
    viewer_client.cookies["time_zone"] = "America/New_York"
    for link in (shared, typed_in_tokyo):
        page = viewer_client.get(link)
        assert page.context["form"].cleaned_data == first.context["form"].cleaned_data
        assert 'name="before" value="2026-06-01T08:00:00"' in page.text


@pytest.mark.on_postgres
@pytest.mark.parametrize(
    ("text", "hit"), [("old-tim", ("Removed node", "old-timer")), ("agent:1", ("Image", "agent"))]
)
def test_search_finds_removed_nodes_and_image_tags(viewer_client, grown, text, hit):
    assert [
        (each.kind, each.name) for each in viewer_client.get("/search/", {"q": text}).context["hits"]
    ] == [hit]


def test_snapshots_can_be_sorted_in_the_admin_site(admin_client, grown):
    rows = admin_client.get("/admin/clusters/nodesnapshot/", {"o": "-2"}).context["cl"].result_list
    assert rows[0].node.name == "old-timer"


def test_a_suspects_others_are_exactly_the_others(db, viewer_client):
    bad, plain = nodes(6, "bad", info={"kernel_version": "6.8.0"}), nodes(12)
    running = [*(waiting(AGENT, each) for each in bad), *(pod(AGENT, each) for each in plain[1:])]
    cluster = dump_of("prod", observe([*bad, *plain], [AGENT], running))
    page = viewer_client.get(f"/daemonsets/{cluster.daemonsets.get().pk}/")
    [link] = [link for link in links_of(page) if "unlike=" in link]
    assert {each.name for each, _ in viewer_client.get(link).context["rows"]} == {
        each.name for each in plain[1:]
    }


def test_a_prometheus_rule_about_required_agents_sees_one_that_crashes(api, logs):
    dump_of("prod", observe(PLAIN, [AGENT], [waiting(AGENT, PLAIN[0]), *pods(AGENT, PLAIN[1:])]))
    series = api.client.get("/metrics").text
    assert re.search(r'finding_persisting_seconds\{[^}]*code="required-agent-missing"', series)
    assert not re.search(r'everynode_findings\{[^}]*code="required-agent-missing"', series)


def test_a_stranded_pod_does_not_make_an_agent_healthy_whose_nodes_are_all_down(db):
    fleet = [node("general-0", ready="Unknown"), GPUS[0]]
    assert dump_of("prod", observe(fleet, [AGENT], on=fleet)).daemonsets.get().health == "unknown"
