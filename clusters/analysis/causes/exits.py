"""Why a container ended: the kernel's kill, its own error, a signal, or nothing left to do."""

from clusters.analysis.causes.advice import HOST, KERNEL, LOAD, PROCESSOR, advice_for
from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.log_lines import Words, advised, words_of
from clusters.analysis.causes.quoting import pattern, quoted
from clusters.analysis.verdicts import Evidence
from clusters.analysis.vocabulary import CauseCode
from clusters.kube.logs.blame import names_a_reason
from clusters.kube.logs.phrases import SIGNALLED
from clusters.kube.observation import Container, Exit
from clusters.kube.quantities import MEMORY, format_amount

_REPORT = "Report the crash to the agent's makers, and use a version that does not have it."
# By exit code: what happened, the fix, and the differences between nodes that could matter.
_FAULTS: dict[int, tuple[str, str, tuple[str, ...]]] = {
    126: ("cannot execute its command", "Make the command executable for the container's user.", ()),
    127: ("cannot find a command or library", "Correct the command, or use an image that has it.", ()),
    132: (
        "dies of an illegal instruction (SIGILL)",
        "Use a build for older processors, or give these machines a newer CPU model.",
        PROCESSOR,
    ),
    133: ("dies of a trap (SIGTRAP)", _REPORT, ("architecture",)),
    134: ("aborts (SIGABRT)", _REPORT, ()),
    135: ("dies of a bus error (SIGBUS)", "Check for a full disk, /dev/shm or huge pages on the node.", ()),
    136: ("dies of an arithmetic error (SIGFPE)", _REPORT, ()),
    139: ("dies of a segmentation fault (SIGSEGV)", _REPORT, ("architecture", *KERNEL)),
    141: (
        "dies of writing to a closed pipe (SIGPIPE)",
        "Find what reads its output and ends first, such as `head` in a script with pipefail.",
        (),
    ),
    152: ("is killed at its limit of CPU time (SIGXCPU)", "Raise that ulimit in the container runtime.", ()),
    153: ("is killed at its limit of file size (SIGXFSZ)", "Raise that ulimit in the container runtime.", ()),
    159: (
        "is killed for a forbidden system call (SIGSYS)",
        "Allow that call in its seccomp profile.",
        KERNEL,
    ),
    # Windows' status codes, which Kubernetes keeps as signed numbers.
    0xC0000005 - 2**32: ("dies of an access violation (0xC0000005)", _REPORT, KERNEL),
    0xC00000FD - 2**32: ("dies of a stack overflow (0xC00000FD)", _REPORT, ()),
    0xC0000135 - 2**32: ("cannot find a DLL (0xC0000135)", "Use an image that has its libraries.", KERNEL),
    0xC0000409 - 2**32: ("aborts (0xC0000409)", _REPORT, ()),
}
# A shell gives these, and the system ends a program for the others.
_OF_A_SHELL = (126, 127)
_SIGNALS = {129: "SIGHUP", 130: "SIGINT", 131: "SIGQUIT", 137: "SIGKILL", 143: "SIGTERM"}
_OF_A_FAULT = pattern(r"\bSIG[A-Z]{3}|segmentation|illegal instruction|bus error|assert|terminate called")


def out_of_memory(case: Case, container: Container, ended: Exit) -> Diagnosis | None:
    if ended.reason != "OOMKilled":
        return None
    evidence = [_status(case, container, ended)]
    if container.memory_limit:
        limit = format_amount(MEMORY, container.memory_limit)
        what = f"{case.who(container)} is OOM-killed at its memory limit of {limit}"
        fix = f"Raise the memory limit of container {container.name} above {limit}."
        evidence.append(case.quote("spec", f"limits.memory: {limit}", container))
    else:
        what = f"{case.who(container)} is OOM-killed, and has no memory limit of its own"
        fix = f"The node probably ran out. Raise the memory request of container {container.name} to its use."
    return Diagnosis(CauseCode.OUT_OF_MEMORY, what, case.edit(fix), tuple(evidence), LOAD)


def sandbox_restart(case: Case, container: Container, ended: Exit) -> Diagnosis | None:
    """A sandbox also changes once at each reboot, so it must do so about as often as the container ends."""
    changes = case.events("SandboxChanged")
    if not changes or sum(event.count for event in changes) < max(container.restarts / 2, 3):
        return None
    words = words_of(case, container, ended)
    # When pods keep being stopped, they also miss each other and the API server.
    advice = advice_for(words.error)
    is_own_error = words.error and (words.is_sure or not (advice and advice.is_dependent))
    if ended.code not in (0, *_SIGNALS) and is_own_error:
        return None
    what = (
        f"{case.who(container)} is stopped again and again, as the kubelet keeps recreating the pod's sandbox"
    )
    fix = (
        "Check that the kubelet and the container runtime use the same cgroup driver on these nodes "
        "(SystemdCgroup in containerd), which is the usual reason. Then read the runtime's log."
    )
    return Diagnosis(CauseCode.SANDBOX, what, fix, (case.quote_event(changes[0]),), HOST)


def crash(case: Case, container: Container, ended: Exit) -> Diagnosis:
    words, who = words_of(case, container, ended), case.who(container)
    if _is_beside_the_point(words, ended):
        words = words._replace(error="")
    evidence = (*words.evidence, _status(case, container, ended))
    read_on = f"Read the rest of its log: {case.logs_command(container, previous=True)}."
    if words.error and (words.is_sure or ended.code not in _SIGNALS):
        if words.verb != "logs":
            what = f"{who} {_ending(ended)}, and {words.verb} {quoted(words.error)}"
        elif words.is_sure and ended.code != 0 and not _is_unsaid_signal(words, ended):
            what = f"{who} exits with {quoted(words.error)}"
        else:
            what = f"{who} {_ending(ended)} after logging {quoted(words.error)}"
        found = Diagnosis(CauseCode.CRASH, what, f"Mend what that line names. {read_on}", evidence)
        return _with_rival(case, found, words)
    if ended.code == 0 and SIGNALLED.search(words.last_line):
        what = f"{who} is told to stop, and nothing shows by whom"
        fix = f"Read the logs of the kubelet and the container runtime on {case.node.name} for what stops it."
        return Diagnosis(CauseCode.UNEXPLAINED, what, fix, evidence, remarks=_last_words(words))
    if ended.code == 0:
        what = f"{who} exits cleanly (exit code 0), and is started again each time"
        fix = (
            "A DaemonSet's containers must keep running. Keep the program in the foreground, or do one-off "
            "work in an init container, beside a container that sleeps."
        )
        return Diagnosis(CauseCode.CLEAN_EXIT, what, case.edit(fix), evidence, remarks=_last_words(words))
    if ended.code in _FAULTS:
        _, fix, about = _FAULTS[ended.code]
        what = f"{who} {_ending(ended)}"
        found = Diagnosis(CauseCode.CRASH, what, fix, evidence, about, remarks=_last_words(words))
        return found._replace(lacks_evidence=bool(words.lack))
    return _unexplained(case, container, ended, words)._replace(evidence=evidence)


def _is_unsaid_signal(words: Words, ended: Exit) -> bool:
    return ended.code in _SIGNALS or (_is_fault(ended) and not _OF_A_FAULT.search(words.error))


def _is_fault(ended: Exit) -> bool:
    return ended.code in _FAULTS and ended.code not in _OF_A_SHELL


def _is_beside_the_point(words: Words, ended: Exit) -> bool:
    """Failing to reach or find something does not bring a signal, and working pods may log it too."""
    advice = advice_for(words.error)
    is_signal = _is_fault(ended) or ended.code in _SIGNALS
    return is_signal and not words.is_sure and advice is not None and advice.is_dependent


def _rival(words: Words) -> str:
    """The best of the other lines that says something which the first does not."""
    advice, has_reason = advice_for(words.error), names_a_reason(words.error)
    others = [
        line
        for line in words.rivals
        if not _repeats(line, words.error) and (advice is None or advice_for(line) != advice)
    ]
    is_settled = has_reason and advice is not None and not advice.is_bug
    telling = [line for line in others if names_a_reason(line) or (advice_for(line) and not is_settled)]
    return next(iter(telling if advice or has_reason else telling or others), "")


def _repeats(line: str, error: str) -> bool:
    """An error is often logged again by each caller, with its own words in front."""
    return line in error or line.split(": ")[1:][-2:] == error.split(": ")[-2:]


def _with_rival(case: Case, found: Diagnosis, words: Words) -> Diagnosis:
    """A second line is quoted if it explains the first, or if nothing shows which of the two matters."""
    advice = advice_for(words.error)
    rival = _rival(words)
    if rival and advice and advice.is_bug and words.is_sure:
        both = advised(case, found._replace(what=f"{found.what} after logging {quoted(rival)}"), rival)
        return both._replace(fix=f"{both.fix} The crash that follows is a fault to report to its makers.")
    second = advice_for(rival)
    may_follow = advice and advice.is_dependent and not (second and second.is_dependent)
    if not rival or (advice and words.is_sure and not may_follow):
        return advised(case, found, words.error)
    found = found._replace(remarks=(f"It also logs {quoted(rival)}.",))
    if not (advice or names_a_reason(words.error)):
        return advised(case, found, rival)
    found = advised(case, found, words.error)
    if second is None:
        return found
    fix = f"{found.fix} For the other line in the evidence: {second.fix}"
    return found._replace(fix=fix, about=found.about or second.about)


def _unexplained(case: Case, container: Container, ended: Exit, words: Words) -> Diagnosis:
    what = f"{case.who(container)} {_ending(ended)}"
    fix = f"Read its log: {case.logs_command(container, previous=True)}."
    if ended.code in _SIGNALS:
        what += ", and nothing shows by whom"
        probe = "its liveness probe, " if case.probe(container, "liveness") else ""
        fix = f"Look at {probe}{case.node.name}'s kernel log for an OOM kill, and what else stops it there."
    elif not words.lack:
        what += ", and no line of its log is clearly the reason"
    return Diagnosis(
        CauseCode.UNEXPLAINED,
        what,
        fix,
        about=LOAD if ended.code == 137 else (),
        remarks=(words.lack,) if words.lack else _last_words(words),
        needs=words.last_line,
        lacks_evidence=bool(words.lack),
    )


def _ending(ended: Exit) -> str:
    if ended.code in _FAULTS:
        return f"{_FAULTS[ended.code][0]}, with exit code {ended.code}"
    if ended.code in _SIGNALS:
        return f"is killed ({_SIGNALS[ended.code]}, exit code {ended.code})"
    return f"exits with code {ended.code}"


def _last_words(words: Words) -> tuple[str, ...]:
    if words.error:
        return (f"It logs {quoted(words.error)}.",)
    return (f"Its log ends with {quoted(words.last_line)}.",) if words.last_line else ()


def _status(case: Case, container: Container, ended: Exit) -> Evidence:
    reason = f" ({ended.reason})" if ended.reason else ""
    return case.quote("status", f"Exit code {ended.code}{reason}", container)
