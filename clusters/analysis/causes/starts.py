"""Why the runtime cannot start a container, or stops it at once for a failed hook."""

import re

from clusters.analysis.causes.advice import HOST, advice_for
from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.quoting import pattern, quoted, unwrapped
from clusters.analysis.causes.setting_up import absent_object
from clusters.analysis.failures import START_REASONS
from clusters.analysis.vocabulary import CauseCode
from clusters.kube.observation import Container, Exit

_NEVER_RAN = ("StartError", "ContainerCannotRun")
_HOOK_OUTPUT = re.compile(r'message: "(.+?)(?:\\n)*"\s*$', re.DOTALL)
# These steps come before the container's own command is looked for, so they run programs of the node.
_HOST_PROGRAM = re.compile(
    r"(?:create containerd container|generate \w* ?spec|retrieve OCI runtime error|start shim)"
    r'.*exec: "([^"]+)": executable file not found'
)
# Mistakes in the template, which no difference between nodes explains.
_MISTAKES = (
    (
        pattern(r"runAsNonRoot|non-root"),
        "Set runAsUser to a numeric user other than 0, or drop runAsNonRoot if the agent needs root.",
    ),
    (pattern(r"couldn't find key"), "Add that key to the ConfigMap or Secret, or correct its name."),
    (
        pattern(r"executable file.* not found|exec: .*(?:no such file|is a directory)|no command specified"),
        "Correct the container's command, or use an image that has that program.",
    ),
)


def start_failure(case: Case, container: Container, ended: Exit | None) -> Diagnosis | None:
    if ended and ended.reason in _NEVER_RAN and ended.message:
        quote = case.quote("termination", ended.message, container)
    elif container.waiting_reason in START_REASONS and container.waiting_message:
        quote = case.quote("status", container.waiting_message, container)
    elif container.waiting_reason in START_REASONS or (ended and ended.reason in _NEVER_RAN):
        events = case.events("Failed", container=container)
        reason = ended.reason if ended and ended.reason in _NEVER_RAN else container.waiting_reason
        quote = case.quote_event(events[0]) if events else case.quote("status", reason, container)
    else:
        return None
    said, lead = unwrapped(quote.text), f"{case.who(container)} cannot start"
    if absent := absent_object(case, said):
        return Diagnosis(CauseCode.CANNOT_START, f"{lead}: {absent[0]}", absent[1], (quote,), about=None)
    is_from_hook = re.search(r"error running (?:\w+ )?hook", quote.text)
    what = f"{lead}: {'a runtime hook reports ' if is_from_hook else ''}{quoted(said)}"
    if program := _HOST_PROGRAM.search(quote.text):
        install = f"Install {quoted(program[1])} on these nodes: it is the container runtime that needs it."
        return Diagnosis(CauseCode.CANNOT_START, what, install, (quote,), HOST)
    if fix := next((fix for signs, fix in _MISTAKES if signs.search(said)), None):
        return Diagnosis(CauseCode.CANNOT_START, what, case.edit(fix), (quote,), about=None)
    if advice := advice_for(said):
        fix = case.edit(advice.fix) if advice.is_edit else advice.fix
        needs = said if advice.is_dependent else ""
        return Diagnosis(CauseCode.CANNOT_START, what, fix, (quote,), advice.about, needs=needs)
    fix = f"Correct what the message names. The container runtime's log on {case.node.name} has more."
    return Diagnosis(CauseCode.CANNOT_START, what, fix, (quote,), HOST)


def hook_failure(case: Case, container: Container) -> Diagnosis | None:
    if events := case.events("FailedPostStartHook", container=container):
        quote = case.quote_event(events[0])
    elif container.waiting_reason == "PostStartHookError":
        quote = case.quote("status", container.waiting_message or container.waiting_reason, container)
    else:
        return None
    # Newer kubelets keep the hook's output out of the event, and have it in the status only briefly.
    output = _HOOK_OUTPUT.search(quote.text)
    what = f"{case.who(container)} is stopped because its postStart hook fails"
    if output:
        what += f": {quoted(output[1])}"
    fix = f"Correct or remove the postStart hook. The kubelet's log on {case.node.name} has its output."
    return Diagnosis(CauseCode.HOOK, what, case.edit(fix), (quote,))
