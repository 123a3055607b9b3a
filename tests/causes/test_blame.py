"""Which line is blamed when no pod works, and an unrelated error is the last or the gravest in the log."""

from datetime import UTC, datetime, timedelta

import pytest

from clusters.analysis.assessment import assess
from clusters.kube.dump import read_dump
from clusters.kube.logs.blame import Blame, blame, templates_of
from clusters.kube.logs.course import lines_of
from clusters.kube.observation import Exit
from tests.causes.dumping import Container, Incident, write

END = datetime(2026, 3, 10, 12, tzinfo=UTC)
CAUSE = "store was written by version 5, and this is version 4"
NOISE = "cannot reach 10.0.0.4:8500: connection refused"
PANIC = "panic: runtime error: invalid memory address or nil pointer dereference"


def trace(error):
    return f'Traceback (most recent call last):\n  File "a.py", line 1\n    run()\n{error}\n'


def blamed(log, code=1, ran=5, peers=()):
    ended = Exit(code, "Error", END, END - timedelta(seconds=ran))
    return blame(lines_of(log), None, [templates_of(lines_of(each)) for each in peers], ended)


def cause_of(folder, log, code=1, failing=4):
    container = Container(ill=log, well="INFO serving requests\n", exit=code)
    write(Incident("", "", (), 4, failing, [container]), folder)
    [cause] = assess(read_dump([folder])).daemonsets[0].causes
    return cause


@pytest.mark.parametrize(
    "log",
    [
        f"ERROR {CAUSE}\nINFO shutting down\nERROR {NOISE}",
        f"FATAL {CAUSE}\nERROR {NOISE}",
        f"ERROR {CAUSE}\nERROR traces export: {NOISE}",
        f"FATAL {CAUSE}\nException in thread Thread-1 (beat):\n{trace(NOISE)}",
        f"{trace(CAUSE)}Exception ignored in atexit callback: <function f>\n{trace(NOISE)}",
        f"ERROR {NOISE}\nINFO loaded the rules\nINFO stopping workers\nFATAL {CAUSE}",
    ],
)
def test_an_error_on_the_way_out_is_not_the_cause(log):
    assert blamed(log).lines[0] == CAUSE


@pytest.mark.parametrize(
    "log",
    [
        f"INFO collected 12 series\nERROR {NOISE}\n" * 4,
        f"INFO serving requests\nINFO received SIGTERM, shutting down\nERROR {NOISE}",
        f"{trace(NOISE)}INFO loaded the rules\nINFO listening for scrapes\nINFO compacting the cache",
    ],
)
def test_an_error_that_did_not_end_the_run_is_not_quoted(log):
    found = blamed(log)
    assert found.lines == ()
    assert NOISE not in found.last_line


def test_an_error_in_a_loop_of_retries_is_the_cause():
    log = f"INFO resolved the broker\nERROR {NOISE}\nINFO retrying in 5s\n" * 4
    assert blamed(log).lines == (NOISE,)


@pytest.mark.parametrize(
    ("clock", "ran", "expected"),
    [
        ("11:51:00", 600, Blame(last_line=NOISE)),
        ("11:59:58", 600, Blame((NOISE,))),
        # The moment of the exit, in a zone that is an hour behind.
        ("10:59:58", 9000, Blame((NOISE,))),
        # A clock that does not fit the run says nothing.
        ("11:51:00", 5, Blame((NOISE,))),
    ],
)
def test_an_error_from_minutes_before_the_exit_is_only_where_the_log_ends(clock, ran, expected):
    assert blamed(f"2026-03-10 {clock} ERROR {NOISE}", ran=ran) == expected


def test_what_all_failing_pods_share_outranks_what_one_of_them_logs():
    log = f"ERROR {CAUSE}\nERROR {NOISE}"
    assert blamed(log, peers=[f"ERROR {CAUSE}"] * 3).lines[0] == CAUSE


def test_the_name_of_an_exception_is_a_failure():
    line = "Terminating due to java.lang.OutOfMemoryError: Java heap space"
    assert blamed(line).lines == (line,)


@pytest.mark.parametrize(("code", "words"), [(139, "segmentation fault"), (137, "SIGKILL")])
def test_a_signal_is_not_put_down_to_a_network_error(tmp_path, code, words):
    cause = cause_of(tmp_path, f"ERROR {NOISE}\n", code)
    assert words in cause.sentence
    assert "refused" not in cause.sentence
    assert "firewall" not in cause.fix


def test_a_script_that_passes_an_error_and_ends_well_exits_cleanly(tmp_path):
    assert cause_of(tmp_path, "sysctl: cannot stat /a: No such file\nall tuned\n", 0).code == "clean-exit"


def test_a_nil_pointer_is_told_with_the_error_that_set_it_off(tmp_path):
    log = f"ERROR cannot get instance metadata: context deadline exceeded\n{PANIC}\n"
    cause = cause_of(tmp_path, log, 2, failing=2)
    assert f"“{PANIC}” after logging “cannot get instance metadata" in cause.sentence
    assert "hop limit" in cause.fix


def test_a_bare_error_is_told_with_the_reason_that_was_given_at_a_lower_level(tmp_path):
    log = "INFO odd platform: could not load libnvidia-ml.so.1: no such file\nERROR incompatible platform\n"
    cause = cause_of(tmp_path, log)
    assert "It also logs “odd platform: could not load libnvidia-ml" in cause.sentence
    assert "its driver" in cause.fix


def test_of_short_errors_the_one_that_names_a_path_is_the_cause():
    errors = ("cannot open database /var/a.db", "could not open/create database", "backend failed")
    assert blamed("".join(f"[error] {each}\n" for each in errors)).lines[0] == errors[0]


def test_a_time_that_follows_the_level_is_not_quoted():
    assert blamed(f"FATA: 2026/03/10 11:59:58.639718 {CAUSE}").lines == (CAUSE,)


def test_an_error_that_is_followed_by_a_working_pods_own_steps_gives_way():
    steps = "INFO loaded the rules\nINFO opening the store\n"
    failing = lines_of(f"ERROR {NOISE}\n{steps}ERROR {CAUSE}")
    assert blame(failing, templates_of(lines_of(steps))).lines[0] == CAUSE


def test_a_race_is_not_put_down_to_the_error_before_it(tmp_path):
    cause = cause_of(tmp_path, f"ERROR {NOISE}\nfatal error: concurrent map writes\n", 2, failing=1)
    assert cause.sentence == "On node-0 it exits with “fatal error: concurrent map writes”."
    assert "a fault in the agent" in cause.fix
