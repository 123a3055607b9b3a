import json
from datetime import UTC, datetime, time

import pytest
import yaml
from auditlog.models import LogEntry
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clusters.connecting import open_api
from clusters.errors import ClusterError
from clusters.models import Cluster, Grant, Requirement, Waiver
from clusters.secrets import unseal
from dashboard.audit import entries
from dashboard.configuration.entries import Configuration
from dashboard.configuration.sections import SECTIONS
from dashboard.models import Channel, Schedule
from tests.api.fixtures import Caller
from tests.configuration.fixtures import CLUSTER_SECRET, EVERYTHING, PAGER_SECRET, PAGER_URL, kubeconfig_text
from tests.pages.crawl import text_of
from tests.reports.rows import channel_to

NO_CHANGES = "No changes.\n"


@pytest.mark.on_postgres
def test_the_file_is_stored_and_a_second_apply_writes_nothing(config):
    assert config.apply().endswith("Applied: 9 created.\n")
    private, polled = Cluster.objects.all()
    assert private.is_pushed and private.labels == {"env": "prod", "tier": "1.10", "spot": "no"}
    assert polled.require_approval and CLUSTER_SECRET.encode() in unseal(polled.sealed_connection)
    assert unseal(Channel.objects.get(name="Pager").sealed_url).decode() == PAGER_URL
    assert list(Channel.objects.get(name="Mail").chosen_clusters()) == [private]
    assert Waiver.objects.get().expires_at == datetime(2031, 3, 31, tzinfo=UTC)
    assert Schedule.objects.get().next_run_at.hour in (6, 7)

    with CaptureQueriesContext(connection) as queries:
        assert config.apply(EVERYTHING, "--prune") == NO_CHANGES
    assert [each["sql"] for each in queries if each["sql"].startswith(("INSERT", "UPDATE", "DELETE"))] == []


def test_a_dry_run_shows_the_same_differences_and_changes_nothing(config):
    config.apply()
    before, logged = config.export(), LogEntry.objects.count()
    edited = EVERYTHING.replace("  require_approval: true\n", "").replace("0 8 *", "30 9 *")
    planned = config.apply(edited, "--dry-run")
    assert "~ cluster “prod-eu”\n    require_approval: true → false\n" in planned
    assert (config.export(), LogEntry.objects.count()) == (before, logged)
    assert config.apply(edited).splitlines()[:-1] == planned.splitlines()[:-1]
    assert Schedule.objects.get().next_run_at.minute == 30


def test_export_gives_the_same_text_on_another_server_and_holds_no_secret(config):
    said = config.apply()
    exported = config.export()
    logged = str(list(LogEntry.objects.values()))
    assert not any(secret in said + exported + logged for secret in (PAGER_SECRET, CLUSTER_SECRET))
    assert config.apply(exported) == NO_CHANGES
    for section in reversed(SECTIONS):
        section.model.objects.all().delete()
    backwards = {key: rows[::-1] for key, rows in yaml.safe_load(exported).items()}
    config.apply(yaml.safe_dump(backwards))
    assert config.export() == exported


def test_what_was_clicked_is_exported_and_then_adopted_as_it_is(config, cluster, admin_user):
    channel = channel_to(PAGER_URL, all_clusters=False, cluster_selector="env=prod")
    channel.clusters.add(cluster)
    Schedule.objects.create(name="Weekly", frequency="weekly", time_of_day=time(7), recipients="A <a@x.org>")
    requirement = Requirement.objects.create(name="Logs", daemonsets=["a/b"], all_clusters=False)
    for day in (2, 1):
        at = datetime(2031, 1, day, 3, 4, 5, 6, UTC)
        Waiver.objects.create(requirement=requirement, cluster=cluster, owner="o", reason="r", expires_at=at)
    Grant.objects.create(user=admin_user)
    exported = config.export()
    assert PAGER_SECRET not in exported
    differences = {line.strip() for line in config.apply(exported).splitlines() if line.startswith(" ")}
    assert differences == {"now managed by the file"}
    assert config.export() == exported
    assert Schedule.objects.get().frequency == "weekly"
    assert unseal(Channel.objects.get().sealed_url).decode() == PAGER_URL


def test_a_cluster_that_is_only_declared_waits_for_its_credentials(config):
    config.apply("clusters: [{name: a, server: 'https://127.0.0.1:1'}]")
    with pytest.raises(ClusterError, match="no credentials yet"):
        open_api(Cluster.objects.get())
    config.run("import_kubeconfig", str(config.kubeconfig), "--name", "a")
    assert "has credentials for" in config.refusal("clusters: [{name: a, server: 'https://127.0.0.1:2'}]")


def test_a_rotated_secret_is_noticed(config, monkeypatch):
    config.apply()
    monkeypatch.setenv("PAGER_URL", f"{PAGER_URL}2\n")
    config.kubeconfig.write_text(kubeconfig_text(token="newer"))
    said = config.apply()
    assert "kubeconfig: the secret is replaced" in said and "url: the secret is replaced" in said
    assert unseal(Channel.objects.get(name="Pager").sealed_url).decode() == f"{PAGER_URL}2"
    assert Cluster.objects.get(name="prod-eu").allow_changes


def test_a_polled_cluster_that_is_now_pushed_keeps_its_key_and_loses_its_credentials(config):
    config.apply()
    pk = Cluster.objects.get(name="prod-eu").pk
    config.apply("clusters: [{name: prod-eu, push: true}]")
    assert Cluster.objects.filter(pk=pk, source="push", sealed_connection="", allow_changes=False).exists()


@pytest.mark.on_postgres
def test_prune_deletes_only_what_the_file_managed_and_never_a_cluster(config, incidents):
    clicked = Requirement.objects.create(name="Clicked", daemonsets=["a/b"])
    config.apply(EVERYTHING.replace("clusters:\n", "clusters:\n- {name: incidents}\n", 1))
    assert config.apply("{}") == NO_CHANGES
    assert "The requirement “Logs” has left the file" in config.notes
    assert "- requirement “Logs”\n    with its 1 waiver\n" in config.apply("{}", "--prune")
    assert list(Requirement.objects.all()) == [clicked]
    assert not (Channel.objects.exists() or Schedule.objects.exists() or Grant.objects.exists())
    assert Cluster.objects.filter(managed_by_file=False).count() == 3 and incidents.nodes.exists()

    assert "while the file lists it" in config.refusal(EVERYTHING, "--delete-cluster", "private")
    config.apply("{}", "--delete-cluster", "incidents", "--dry-run")
    assert incidents.nodes.exists()
    config.apply("{}", "--delete-cluster", "incidents")
    assert not Cluster.objects.filter(name="incidents").exists()


def test_a_label_brings_a_cluster_under_a_requirement_at_once(config, incidents, monkeypatch):
    # As in a large fleet, where a request would leave the judging to a worker.
    monkeypatch.setattr("clusters.recording.rejudging.CLUSTERS_AT_ONCE", 0)
    requirement = "requirements: [{name: Absent, daemonsets: [no/such], clusters: env=prod}]\n"
    missing = incidents.findings.open().filter(subject="Absent", code="required-agent-missing")
    config.apply(requirement)
    assert "line 1: No cluster's labels match “env=prod” yet." in config.notes and not missing.exists()
    config.apply(requirement + "clusters: [{name: incidents, labels: {env: prod}}]")
    assert missing.exists()
    assert config.run("label", "incidents", "env-", "a=b") == "incidents: a=b\n"
    assert not missing.exists()


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("tier: 1.10", "tier: a b", 2, "not a label's value"),
        ("push: true", "push: true, allow_changes: true", 2, "read-only"),
        ("push: true, ", "", 2, "No cluster is named “private”"),
        ("push: true", "push: true, dump: true", 2, "one source"),
        ("name: prod-eu", "name: private", 3, "already on line 2"),
        ("{file: kubeconfig}", "{file: absent}", 4, "cannot be read"),
        ("allow_changes: true", "allow_changes: maybe", 6, "must be true or false"),
        ("allow_changes", "alow_changes", 6, "Did you mean “allow_changes”?"),
        ("allow_changes: true", "labels: {}", 6, "given twice"),
        ("  allow_changes", "\tallow_changes", 6, "not tabs"),
        ("agents/log-shipper", "log-shipper", 9, "namespace/name"),
        ("clusters: env=prod}", "clusters: env in prod}", 9, "not a label selector"),
        ("clusters: env=prod}", "clusters: }", 9, "has no value"),
        ("clusters: env=prod}", "clusters: {env: prod}}", 9, "Write a selector"),
        ("requirement: Logs", "requirement: Log", 12, "No requirement is named"),
        ("  owner: ml-team\n", "", 12, "“owner” is missing"),
        ("pool=gpu", "!gpu", 14, "in quotes"),
        ("ml-team", '"a\\0"', 15, "cannot be stored"),
        ("2031-03-31", "03/04/2031", 17, "Write a date"),
        ("{env: PAGER_URL}", f"'{PAGER_URL}'", 19, "not written in the file"),
        ("PAGER_URL", "UNSET_URL", 19, "UNSET_URL is not set"),
        ("min_severity: critical", "hold_minutes: 99999999999999999999", 19, "hold_minutes"),
        ("[private]", "[privat]", 20, "No cluster is named “privat”"),
        ("coverage-gap", "gap", 20, "must be"),
        ("0 8 * * 1-5", "soon", 22, "cron"),
        ("Europe/Berlin", "Berlin", 22, "not a time zone"),
        ("group: payments", "user: nobody", 24, "No user is named"),
        ("clusters: team=payments", "clusters: [private]", 24, "by a selector"),
        ("clusters: env=prod}", "clusters: env=prod,team=a}", 9, "Put the whole selector in quotes"),
        ("clusters: env=prod}", "clusters: env in (a,b)}", 9, "Put the whole selector in quotes"),
        ("tier: 1.10", "tier: ", 2, 'write tier: ""'),
        ("pool=gpu", "{pool: gpu}", 14, "as for kubectl -l"),
        ("0 8 * * 1-5", "*/5 * * * *", 22, "cron time in quotes"),
        ("grants:", "---\ngrants:", 24, "second YAML document"),
    ],
)
def test_an_error_names_its_line_and_nothing_is_stored(config, old, new, line, cause):
    message = config.refusal(EVERYTHING.replace(old, new, 1))
    assert f"everynode.yaml, line {line}: " in message and cause in message
    assert PAGER_SECRET not in message
    assert not Cluster.objects.exists() and not LogEntry.objects.exists()


@pytest.mark.parametrize(
    "content",
    [
        "clusters:\n- name: a\n  push: true\n  labels:\n    env: prod\n    team: a b\n",
        "clusters:\n- name: a\n  push: true\n  labels:\n    env: prod\n    a b: c\n",
        "requirements:\n- name: a\n  daemonsets:\n  - a/b\n  - a/c\n  - d\n",
        "schedules:\n- name: a\n  cron: 0 8 * * *\n  recipients:\n  - a@example.com\n  - nobody\n",
    ],
)
def test_an_error_in_a_long_list_names_the_line_of_its_entry(config, content):
    assert "everynode.yaml, line 6: " in config.refusal(content)


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("2031-03-31", "2020-03-31", "line 12: This waiver has expired"),
        ("clusters: env=prod}", "clusters: []}", "line 9: This is about no cluster"),
        ("clusters: env=prod}", "clusters: private}", "write [private]"),
    ],
)
def test_an_entry_that_does_nothing_is_applied_with_a_note(config, old, new, note):
    assert "Applied" in config.apply(EVERYTHING.replace(old, new, 1))
    assert note in config.notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# only a comment\n", "is empty"),
        ("#" * 1_000_001, "larger than the limit"),
        ("[" * 5000, "nested too deeply"),
        ("a: &a [*a]", "refers to itself"),
        (
            "a: &a [x,x]\n"
            + "".join(f"k{n}: &k{n} [{f'*k{n - 1},' * 9 if n else '*a'}]\n" for n in range(12)),
            "values",
        ),
        (EVERYTHING.encode("cp1252"), "line 10: This is not UTF-8"),
        ("- a", "must be keys with values"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_file_that_is_no_configuration_is_refused(config, content, cause):
    assert cause in config.refusal(content, "--prune")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(config, encoding):
    config.apply()
    assert config.apply(f"---\n{EVERYTHING}---\n".replace("\n", "\r\n").encode(encoding)) == NO_CHANGES


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_a_file_that_a_program_wrote_as_json_is_read(config, indent):
    config.apply(json.dumps({"requirements": [{"name": "Logs 🪵", "daemonsets": ["a/b"]}]}, indent=indent))
    assert Requirement.objects.get().name == "Logs 🪵"


def test_anchors_and_merges_share_settings(config):
    config.apply("clusters: [&a {name: a, push: true, labels: {env: prod}}, {<<: *a, name: b}]")
    assert Cluster.objects.matching("env=prod").count() == 2


_TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1, max_size=12)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=(_TEXT | st.sampled_from(["no", "~", "1e3", "<<", "!a", "a: b", "null", "="])).filter(str.strip))
def test_any_text_comes_back_from_export_unchanged(config, cluster, text):
    with transaction.atomic():
        name = text.strip()
        requirement = Requirement.objects.create(name=name, daemonsets=["a/b"], managed_by_file=True)
        Waiver.objects.create(
            requirement=requirement, cluster=cluster, owner=name, reason=name, expires_at=cluster.created_at
        )
        exported = config.export()
        requirement.delete()
        config.apply(exported)
        assert list(Waiver.objects.values_list("requirement__name", "owner", "reason")) == [(name,) * 3]
        transaction.set_rollback(True)


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.key)
def test_the_file_can_set_whatever_a_form_can(section):
    [entry_type] = Configuration.model_fields[section.key].annotation.__args__
    editable = {field.name for field in section.model._meta.fields if field.editable}
    under_another_key = {
        "id",
        "all_clusters",
        "cluster_selector",
        "kind",
        "frequency",
        "weekday",
        "time_of_day",
    }
    assert editable - under_another_key <= entry_type.model_fields.keys()


def test_the_pages_say_what_the_file_manages(config, admin_client):
    config.apply()
    for page in ("/required/", "/alerts/", "/reports/"):
        assert "From the file" in text_of(admin_client.get(page)), page
    cluster, grant, channel = Cluster.objects.first(), Grant.objects.get(), Channel.objects.first()
    for page in (
        f"/clusters/{cluster.pk}/settings/",
        f"/channels/{channel.pk}/",
        f"/admin/clusters/grant/{grant.pk}/change/",
    ):
        assert "The configuration file manages this." in admin_client.get(page).text, page


def test_the_api_takes_secrets_from_its_caller_alone(config, admin_user):
    api = Caller(admin_user)
    assert (
        "no secret for “env:PAGER_URL”"
        in api.post("/configuration", 422, text="channels: [{name: a, url: {env: PAGER_URL}}]")["detail"]
    )
    text = f"clusters: [{{name: a, kubeconfig: {{file: '{config.kubeconfig}'}}}}]"
    api.post("/configuration", 422, text=text)
    naming_a_file = kubeconfig_text().replace(f"token: {CLUSTER_SECRET}", f"tokenFile: '{config.kubeconfig}'")
    api.post("/configuration", 422, text=text, secrets={f"file:{config.kubeconfig}": naming_a_file})
    api.post("/configuration", 422, text="{}", dryrun=True)

    api.post(
        "/configuration",
        text=EVERYTHING,
        secrets={"env:PAGER_URL": PAGER_URL, "file:kubeconfig": kubeconfig_text()},
    )
    assert api.get("/configuration")["text"] == config.export()
    last = LogEntry.objects.latest("pk")
    assert (entries.who(last), entries.way(last)) == ("admin", "file")
