"""Reasons that are not the gravest line: low levels, long shutdowns, bare numbers and earlier steps."""

import pytest

from clusters.analysis.assessment import assess
from clusters.kube.dump import read_dump
from clusters.kube.logs.blame import Blame, blame, templates_of
from clusters.kube.logs.course import lines_of
from clusters.kube.observation import Exit
from tests.causes.dumping import Container, Incident, write
from tests.causes.test_blame import CAUSE, END, NOISE, PANIC, blamed, cause_of

SHUTDOWN = "INFO stopping the API\nINFO writing the cache\nINFO removing the socket\nINFO uptime was 2s\n"


def against(working, log, has_ended=True):
    ended = Exit(1, "Error", END, END) if has_ended else None
    return blame(lines_of(log), templates_of(lines_of(working)), ended=ended)


def only_cause(folder, *containers, events=()):
    write(Incident("", "", (), 3, 3, list(containers), events=events), folder)
    [cause] = assess(read_dump([folder])).daemonsets[0].causes
    return cause


@pytest.mark.parametrize(
    "log",
    [
        f"WARN {CAUSE}\nWARN Terminating\nnet-node failed to start",
        f"ERROR {CAUSE}\n{SHUTDOWN}INFO events seen: 0\nERROR agent crashed",
        f"ERROR {CAUSE}\nWARN 12 records were not delivered\nINFO exiting",
        f"ERROR {CAUSE}\nFATAL error while creating the daemon: exit status 1",
    ],
)
def test_what_a_program_says_as_it_gives_up_does_not_hide_the_reason(log):
    assert blamed(log).lines[0] == CAUSE


def test_a_reason_at_a_low_level_outranks_an_error_that_was_worked_round():
    reason = "the licence expired, so the sensor will stop"
    log = f"ERROR no saved state, starting from the end: no such file\nWARN {reason}\nINFO exiting"
    assert blamed(log).lines == (reason,)


def test_with_nothing_to_compare_a_warning_before_a_bare_exit_is_only_where_the_log_ends():
    assert blamed("WARN no dashboard is set up\nINFO exiting") == Blame(last_line="no dashboard is set up")


def test_an_error_that_a_script_also_met_before_its_work_is_not_blamed():
    tidying = "Unloading modules\nrmmod: ERROR: Module uvm is not loaded\n"
    reason = "No package matches this kernel"
    log = f"{tidying}Updating the package cache\nLooking up the kernel\n{reason}\n{tidying}"
    assert blamed(log) == Blame(last_line=reason)


@pytest.mark.parametrize(
    "error",
    [
        "open /sys/kernel/tracing/events: no such file or directory",
        "User arn:aws:sts::1:assumed-role/node is not authorized to perform logs:PutLogEvents",
        "the logging exporter is unsupported, use the debug exporter instead",
    ],
)
def test_a_word_in_a_path_a_name_or_a_remedy_excuses_nothing(error):
    assert blamed(f"ERROR {error}\nINFO exiting").lines == (error,)


@pytest.mark.parametrize(
    ("working", "failing", "is_blamed"),
    [
        ("found 2 devices", "found 0 devices", True),
        ("kernel is 6.1, at least 4.19 is needed", "kernel is 4.14, at least 4.19 is needed", True),
        ("found 0 devices", "found 0 devices", False),
        ("found 2 devices", "found 4 devices", False),
    ],
)
def test_a_number_sets_a_line_apart_only_if_it_falls_short(working, failing, is_blamed):
    found = against(f"INFO {working}\nINFO serving requests", f"INFO {failing}\nINFO shutting down")
    assert found == (Blame((failing,)) if is_blamed else Blame())


def test_a_tools_output_that_working_pods_lack_is_blamed_if_the_shutdown_follows_it():
    line = "netlink: vx0 belongs to another plug-in"
    assert against("INFO serving requests", f"{line}\n{SHUTDOWN}").lines == (line,)


@pytest.mark.parametrize(("times", "is_blamed"), [(3, True), (1, False)])
def test_a_warning_that_an_unready_pod_keeps_repeating_is_blamed(times, is_blamed):
    line = "session dropped: peer AS is 65001"
    found = against("INFO 14 routes", f"WARN {line}\nINFO 14 routes\n" * times, has_ended=False)
    assert found.lines == ((line,) if is_blamed else ())


def test_a_pause_is_not_the_last_word():
    log = "INFO the manager says: come back later\nINFO waiting 60 s before the next attempt\n"
    assert blame(lines_of(log), None).last_line == "the manager says: come back later"


@pytest.mark.parametrize(
    ("earlier", "between", "last", "remedy"),
    [
        (
            "kernel headers for 6.1 were not found",
            "INFO loading the rules\nINFO loading the lists\nINFO opening the source\n",
            "ERROR cannot open device /dev/sensor0: no such file or directory",
            "Make the headers",
        ),
        ("cannot create the ipvs service: file exists", "", PANIC, "netfilter"),
    ],
)
def test_a_likely_result_is_told_with_the_step_that_failed_before(tmp_path, earlier, between, last, remedy):
    cause = cause_of(tmp_path, f"ERROR {earlier}\n{between}{last}\n")
    assert f"It also logs “{earlier}”" in cause.sentence
    assert remedy in cause.fix


def test_an_earlier_error_is_left_out_if_the_last_is_a_reason_of_its_own():
    steps = "INFO loading the rules\nINFO loading the lists\nINFO opening the port\n"
    error = "listen tcp :80: address already in use"
    assert blamed(f"ERROR open /a: permission denied\n{steps}ERROR {error}").lines == (error,)


def test_a_signal_is_named_beside_the_error_before_it(tmp_path):
    cause = cause_of(tmp_path, "ERROR chunk 7 has a bad checksum\n", 139, failing=2)
    assert "(SIGSEGV), with exit code 139 after logging “chunk 7 has a bad checksum”" in cause.sentence


def test_a_sandbox_that_keeps_changing_is_not_put_down_to_a_network_error(tmp_path):
    events = (("SandboxChanged", "Pod sandbox changed, it will be killed and re-created.", 30),)
    assert only_cause(tmp_path, Container(ill=f"ERROR {NOISE}\n", exit=2), events=events).code == "sandbox"


def test_two_containers_with_errors_of_their_own_are_both_quoted(tmp_path):
    errors = "listen tcp :80: address already in use", "open /a: permission denied"
    containers = [Container(f"c{n}", ill=f"ERROR {error}\n", exit=1) for n, error in enumerate(errors)]
    sentence = only_cause(tmp_path, *containers).sentence
    assert all(error in sentence for error in errors)


@pytest.mark.parametrize(
    ("error", "rest"),
    [
        ("a.c:4:1: fatal error: 'b.h' file not found", "make: Leaving\ncp: cannot stat 'a.o': No such file"),
        ("mount: /a: permission denied", "+ echo 'error: no such luck'\n+ exit 1"),
        (
            "Invoke-Hns : An adapter was not found",
            "At C:\\a.ps1:2 char:1\n+ Invoke-Hns\n+ ~~~\n    + CategoryInfo : WriteErrorException",
        ),
    ],
)
def test_what_a_script_prints_after_a_failed_command_is_not_blamed(error, rest):
    assert blamed(f"{error}\n{rest}").lines[0] == error


def test_a_long_chain_of_errors_is_quoted_down_to_its_last_link(tmp_path):
    chain = "rpc error: code = Internal desc = failed to register: " * 9
    sentence = cause_of(tmp_path, f"ERROR {chain}failed to get the VM. Error: it is gone\n").sentence
    assert "it is gone”" in sentence
    assert "rpc error" not in sentence


def test_the_figures_that_a_program_prints_as_it_ends_are_not_blamed():
    line = "this kernel offers no eBPF"
    log = f"{line}\nunloading\nevents seen: 0\nError: start-up did not complete"
    assert against("capturing", log).lines == (line,)


def test_a_panic_after_a_signal_is_not_the_cause():
    signal = "Shutting down with signal terminated"
    assert blamed(f"INFO {signal}\n{PANIC}", 2) == Blame(last_line=signal)


def test_a_line_that_calls_itself_an_error_is_one_at_any_level():
    error = "Error: nvidia-smi: executable file not found"
    assert blamed(f'level=info msg="{error}"\ntoolkit is not ready').lines[0] == error


def test_a_failure_to_take_down_what_was_never_put_up_is_not_the_cause():
    log = f"ERROR {CAUSE}\nINFO removing routes\nINFO removing the tunnel\nip: Cannot find device vx0"
    assert blamed(log).lines[0] == CAUSE


def test_a_probes_kill_is_told_with_the_error_that_recurs_and_not_one_from_the_start(tmp_path):
    loop = "WARN cannot list pods: it is forbidden\nERROR cannot watch pods: unknown answer from it\n"
    container = Container(ill=f"ERROR cannot set up GPUs: no devices found\n{loop * 4}", exit=143)
    events = (("Killing", "Container agent failed liveness probe, will be restarted", 30),)
    assert (
        "it logs “cannot list pods: it is forbidden”"
        in only_cause(tmp_path, container, events=events).sentence
    )


def test_a_program_that_ends_well_on_a_signal_is_not_told_to_keep_running(tmp_path):
    cause = cause_of(tmp_path, "INFO loading rules\nINFO received SIGTERM\nINFO bye\n", 0)
    assert cause.code == "unexplained"
    assert "is told to stop, and nothing shows by whom" in cause.sentence
    assert "“loading rules … received SIGTERM”" in cause.sentence


@pytest.mark.parametrize(
    ("code", "named"),
    [(133, "SIGTRAP"), (136, "SIGFPE"), (141, "SIGPIPE"), (129, "SIGHUP"), (-1073741819, "access violation")],
)
def test_any_fatal_signal_is_named_and_no_line_about_a_host_is_blamed_for_it(tmp_path, code, named):
    sentence = cause_of(tmp_path, f"ERROR {NOISE}", code).sentence
    assert named in sentence
    assert "after logging" not in sentence


@pytest.mark.parametrize(
    "under_it",
    [
        "  ┌─ :1:5\n  │\n1 │ x = f(y)\n  │ ^^^^ cannot be verified\n  = note: this error has a fix",
        " --> rules.cfg:12:3\n   |\n12 | on error: drop\n   | ^^ invalid here",
        "See https://example.com/errors/7 for this error",
        "For more information about this error, ask the vendor",
        "Run 'agent --help' if a command fails",
    ],
)
def test_what_is_printed_under_an_error_does_not_take_its_place(under_it):
    assert blamed(f"ERROR {CAUSE}\n{under_it}").lines == (CAUSE,)


def test_powershell_s_wrapped_error_is_one_line():
    wrapped = (
        "Get-Thing : The term 'Get-Thing' is not recognized as the name of a cmdlet, function or script",
        "file.",
    )
    place = "At C:\\start.ps1:3 char:1\n+ Get-Thing\n+ ~~~~~~~~~\n    + CategoryInfo : ObjectNotFound"
    assert blamed("\n".join(["Starting", *wrapped, place])).lines == (" ".join(wrapped),)


def test_an_error_that_its_caller_logs_again_is_quoted_once(tmp_path):
    error = "open /run/helper: the file is of an older format"
    log = f"ERROR no helper: {error}\nFATAL the mounter could not be made: {error}"
    assert cause_of(tmp_path, log).sentence.count("older format") == 1


def test_two_long_lines_are_both_quoted_in_part(tmp_path):
    earlier = f"failed to reach the kubelet, {'which was asked twice, ' * 5}got: x509: no IP SANs for a node"
    last = f"exiting: unable to determine the host name. {'One can be given in the settings. ' * 4}"
    sentence = cause_of(tmp_path, f"WARN {earlier}\nERROR {last}").sentence
    assert "host name" in sentence
    assert "x509" in sentence


def test_a_crash_handler_s_lines_do_not_hide_why_it_aborted():
    log = (
        f"F20260310 11:59:58.538983 405 main.cc:48] {CAUSE}\n*** Check failure stack trace: ***\n"
        "    @     0x5058dff  main\nE20260310 11:59:59.140678 405 signals.cc:63] Caught Aborted at 0x9e95"
    )
    assert blamed(log, code=134).lines == (CAUSE,)


def test_a_script_s_trace_shows_the_check_that_failed():
    trace = "+ echo checking\n+ cat /proc/sys/net/ipv4/ip_forward\n+ '[' {} = 1 ]\n"
    found = against(trace.format(1), f"{trace.format(0)}+ exit 1")
    assert found == Blame(last_line="cat /proc/sys/net/ipv4/ip_forward … '[' 0 = 1 ] … exit 1")
