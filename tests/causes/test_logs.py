"""Log formats, masking, and what a poll may ask for."""

import json
import random
import string
import threading

import pytest
from msgspec.structs import replace

from clusters.errors import ClusterError
from clusters.kube.logs.blame import blame, templates_of
from clusters.kube.logs.course import lines_of
from clusters.kube.logs.formats import Level, parse_line
from clusters.kube.masking import QUOTE_LIMIT, mask, quotable
from clusters.kube.observation import Container, Exit
from clusters.kube.probe_kills import read_probe_kills
from clusters.observing import with_logs
from tests.analysis.judging import verdict
from tests.builders import NOW, ago, daemonset, event, nodes, observe, pod, pods

SECRET = "s3cr3t-Value9"


@pytest.mark.parametrize(
    "line",
    [
        "2026-03-10T11:58:01Z ERROR cannot open: denied",
        "[2026/03/10 11:58:01] [error] cannot open: denied",
        "\x1b[31mERROR\x1b[0m cannot open: denied",
        '{"level":"error","ts":1773143881.2,"msg":"cannot open","error":"denied"}',
        '{"level":50,"msg":"cannot open","err":{"message":"denied"}}',
        'ts=2026-03-10T11:58:01Z level=error caller=main.go:7 msg="cannot open" err=denied',
        'E0310 11:58:01.000001       1 main.go:7] "cannot open" err="denied"',
        "E0310 11:58:01.000001       1 main.go:7] cannot open: denied",
    ],
)
def test_every_format_gives_the_same_line(line):
    [found] = lines_of(line)
    assert (found.level, found.text) == (Level.ERROR, "cannot open: denied")


def test_a_line_that_only_counts_errors_is_no_error():
    assert parse_line("level=info msg=done errors=0").level is Level.INFO
    assert blame(lines_of("sync done, errors: 0"), None).lines == ()


def test_an_error_that_working_pods_log_with_other_numbers_is_not_blamed():
    working = templates_of(lines_of("ERROR cannot reach 10.0.0.7:8125 after 12ms: connection refused"))
    failing = lines_of("ERROR cannot reach 10.0.9.9:8125 after 803ms: connection refused")
    assert blame(failing, None).lines
    assert blame(failing, working).lines == ()


@pytest.mark.parametrize(
    "text",
    [
        "dial postgres://app:{}@db:5432/logs failed",
        "app:{}@tcp(db:3306)/logs",
        "login with password={} refused",
        'config {{"api_key": "{}", "site": "eu"}}',
        'msg="bad config: {{\\"token\\":\\"{}\\"}}"',
        "GET /v1?x=1&access_token={}&y=2: 403",
        "Authorization: Bearer {}",
        "AWS_SECRET_ACCESS_KEY={}",
        "run --client-secret {} --verbose",
        "curl -u admin:{} failed",
        "invalid license key: {}",
        "<auth><password>{}</password></auth>",
        "POST /login?next=password%3D{}",
        "bad line: HTTP_Passwd {}",
        "shared_key {} is too short",
        "Cookie: theme=dark; id={}",
        "Authorization: GenieKey {}",
        "mysql -u root -p{} failed",
        "Post https://chat.example.com/bot1234:{}/send: EOF",
        "-----BEGIN RSA PRIVATE KEY-----\n{}",
    ],
)
def test_a_secret_is_masked(text):
    assert SECRET not in quotable(text.format(SECRET))
    assert "***" in quotable(text.format(SECRET))


@pytest.mark.parametrize(
    "text",
    [
        'secret "api-key" not found',
        "failed to read token: open /var/run/secrets/token: permission denied",
        "may require authorization: authorization failed: no basic auth credentials",
        f"pull registry.example.com/a@sha256:{'ab12' * 16} failed",
        "Unrecognized VM option 'UseCGroupMemoryLimitForHeap'",
    ],
)
def test_an_error_about_a_secret_stays_readable(text):
    assert mask(text) == text


def test_any_bytes_give_short_printable_quotations():
    chance = random.Random(1)
    pieces = [
        *string.printable,
        "\0",
        "\x1b[",
        "\u202e",
        '{"msg":',
        "ERROR ",
        "level=",
        "panic: ",
        "Caused by:",
    ]
    quotes = []
    for _ in range(150):
        log = "".join(chance.choices(pieces, k=chance.randrange(1500)))
        quotes += map(quotable, blame(lines_of(log), None).lines)
    assert len(quotes) > 20
    assert all(quote.isprintable() and len(quote) <= QUOTE_LIMIT for quote in quotes)


class Kubelets:
    """Answers log requests as an API server would pass them on, and counts them."""

    def __init__(self, error=None, filler=0):
        self.error, self.filler, self.requests, self.bytes = error, filler, 0, 0
        self._lock = threading.Lock()

    def read_start(self, path, query, limit, seconds):
        log = "INFO tick\n" * self.filler + ("ERROR no such device\n" if "bad" in path else "INFO ready\n")
        lines = log.splitlines(keepends=True)[-(query["tailLines"] or 0) :]
        body = "".join(lines).encode()[:limit]
        with self._lock:
            self.requests += 1
            self.bytes += len(body)
        if self.error:
            raise self.error
        return body


def crashing(agents=1, failing=2, died_at=NOW):
    well, bad = nodes(3), nodes(failing, "bad")
    owners = [daemonset(f"agent{number}") for number in range(agents)]
    ended = Exit(1, "Error", died_at)
    container = Container("main", restarts=5, waiting_reason="CrashLoopBackOff", last_exit=ended)
    broken = [pod(owner, each, ready=False, containers=(container,)) for owner in owners for each in bad]
    return observe(
        [*well, *bad], owners, [*broken, *(each for owner in owners for each in pods(owner, well))]
    )


def test_a_poll_keeps_to_its_budget_and_later_polls_reach_every_agent():
    observation, previous = crashing(agents=25, failing=9), None
    for _ in range(4):
        api = Kubelets(filler=12_000)
        previous = with_logs(api, observation, previous)
        assert api.requests <= 20
        assert api.bytes <= 2_000_000
    owners = {each.uid: each.owner_uid for each in observation.pods}
    assert len({owners[reading.pod_uid] for reading in previous.logs if reading.lines}) == 25


def test_a_log_is_read_again_only_after_another_crash():
    first = with_logs(Kubelets(), crashing(died_at=ago(minutes=5)), None)
    with_logs(quiet := Kubelets(), crashing(died_at=ago(minutes=5)), first)
    with_logs(again := Kubelets(), crashing(), first)
    assert (quiet.requests, again.requests) == (0, 4)


def test_nodes_whose_logs_were_not_read_join_those_that_end_in_the_same_way():
    judged = verdict(with_logs(Kubelets(), crashing(failing=30), None))
    [cause] = judged.causes
    assert len(cause.nodes) == 30
    assert "22 more nodes fail in the same way, by status alone." in [each.text for each in cause.evidence]


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (ClusterError("forbidden", ""), "may not read its log"),
        (ClusterError("timeout", ""), "too slow"),
        (ValueError(), "was not read"),
    ],
)
def test_a_log_that_cannot_be_read_costs_only_the_quotation(error, words):
    judged = verdict(with_logs(Kubelets(error), crashing(), None))
    assert (judged.health, judged.causes[0].code) == ("degraded", "unexplained")
    assert words in judged.summary


def test_with_the_setting_off_nothing_is_asked_and_nothing_is_kept():
    known = with_logs(Kubelets(), crashing(), None)
    after = with_logs(api := Kubelets(), replace(known, logs=None), known, logs=False)
    assert (api.requests, after.logs) == (0, None)


def test_killing_events_are_fetched_once_for_each_restart_under_a_failing_probe():
    plain = crashing()
    probed = replace(plain, events=(event(plain.pods[0], "Unhealthy", "Liveness probe failed: timeout"),))
    asked = []

    class Api:
        def read_start(self, path, query, limit, seconds):
            asked.append(query["fieldSelector"])
            about = {"kind": "Pod", "uid": plain.pods[0].uid}
            kill = {"reason": "Killing", "message": "Container main failed liveness probe", "type": "Normal"}
            items = [kill | {"metadata": {"name": "e", "uid": "e"}, "involvedObject": about}]
            return json.dumps({"metadata": {}, "items": items}).encode()

    assert read_probe_kills(Api(), plain, None) == ()
    kills = read_probe_kills(Api(), probed, plain)
    assert read_probe_kills(Api(), probed, replace(probed, probe_kills=kills)) == kills
    assert ([each.reason for each in kills], asked) == (["Killing"], ["reason=Killing"])
