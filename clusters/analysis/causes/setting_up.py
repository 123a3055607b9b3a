"""Why the kubelet cannot set a pod up: its volumes, its sandbox and its network."""

import re
from datetime import timedelta

from clusters.analysis.causes.advice import HOST, NETWORK, RUNTIME, advice_for
from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.pulls import classify
from clusters.analysis.causes.quoting import pattern, quoted, unwrapped
from clusters.analysis.index import latest
from clusters.analysis.vocabulary import CauseCode
from clusters.kube.observation import Event

# What `Diagnosis.needs` starts with when it is the pod network that is lacking.
POD_NETWORK = "pod network"

_MOUNT_REASONS = ("FailedMount", "FailedAttachVolume", "FailedMapVolume")
_SANDBOX_REASONS = ("FailedCreatePodSandBox", "FailedCreatePodContainer", "NetworkNotReady")
# An error this much older than the latest has probably passed.
_STILL_HOLDS = timedelta(minutes=30)
# These follow from an earlier error, or pass by themselves.
_VAGUE = pattern(
    r"timed out waiting for the condition|context deadline exceeded\W*$|is reserved for|\" not registered"
    r"|unmounted volumes=|network is not ready"
)
_ABSENT = re.compile(r'(configmap|secret)s? "([^"]+)" not found', re.IGNORECASE)
_HOST_PATH = re.compile(r"hostPath type check failed: (.+) is not a ([\w ]+)")
_SANDBOX_IMAGE = re.compile(r'(?:sandbox image|failed pulling image) "([^"]+)"')
_NO_ADDRESS = pattern(
    r"no (?:free |available )?IP(?:v[46])?(?: address(?:es)?|s)? (?:are )?(?:available|left)|range is full"
    r"|failed to assign an IP|no more free|no (?:available|free) (?:IP|address)|pool.* exhausted"
)
_NETWORK = pattern(r"\bcni\b|network|plugin type=")


def set_up_failure(case: Case) -> Diagnosis | None:
    events = case.events(*_MOUNT_REASONS, *_SANDBOX_REASONS)
    if not events:
        return None
    # Volumes come before the sandbox, so the latest event shows how far the pod has got.
    stage = _MOUNT_REASONS if events[0].reason in _MOUNT_REASONS else _SANDBOX_REASONS
    since = latest(events[0].last_seen_at) - _STILL_HOLDS
    holding = [each for each in events if each.reason in stage and latest(each.last_seen_at) >= since]
    event = min(holding, key=lambda each: _VAGUE.search(each.message) is not None)
    found = _mount(case, event) if stage is _MOUNT_REASONS else _sandbox(case, event)
    is_vague = stage is _MOUNT_REASONS and "unmounted volumes=" in event.message
    return found._replace(evidence=(case.quote_event(event),), symptom=stage, lacks_evidence=is_vague)


def absent_object(case: Case, message: str) -> tuple[str, str] | None:
    """The clause and the fix, if the message says that a ConfigMap or a Secret does not exist."""
    if not (absent := _ABSENT.search(message)):
        return None
    named = f"{'Secret' if absent[1].lower() == 'secret' else 'ConfigMap'} {absent[2]}"
    fix = (
        f"Create {named} in namespace {case.agent.daemonset.namespace}, or correct its name in the template."
    )
    return f"{named} is not found", case.edit(fix)


def _mount(case: Case, event: Event) -> Diagnosis:
    said = unwrapped(event.message)
    name = re.search(r'for volume "([^"]+)"', event.message)
    # The service account's volume has another name in each pod.
    volume = f"volume {name[1]}" if name and not name[1].startswith("kube-api-access-") else "a volume"
    lead = f"it cannot mount {volume}"
    if absent := absent_object(case, said):
        return Diagnosis(CauseCode.MOUNT, f"{lead}: {absent[0]}", absent[1], about=None)
    if path := _HOST_PATH.search(said):
        what = f"{lead}: the host path {path[1]} does not exist, or is not a {path[2]}"
        fix = f"Point the volume at the path that these nodes use in place of {path[1]}, or create it there."
        return Diagnosis(CauseCode.MOUNT, what, case.edit(fix), about=RUNTIME if "sock" in said else HOST)
    what = f"{lead}: {quoted(said)}"
    if "registered CSI drivers" in said:
        fix = "Get that CSI driver's node plug-in running on these nodes."
        return Diagnosis(CauseCode.MOUNT, what, fix, needs=said)
    if "non-existent" in said:
        fix = case.edit("Add that key to the ConfigMap or Secret, or correct the volume's items.")
        return Diagnosis(CauseCode.MOUNT, what, fix, about=None)
    if "Multi-Attach" in said:
        fix = case.edit("One node at a time can use this volume. Use a host path, or a ReadWriteMany volume.")
        return Diagnosis(CauseCode.MOUNT, what, fix, about=None)
    advice = advice_for(said)
    fix = advice.fix if advice else f"Read the kubelet's log on {case.node.name} for this volume."
    return Diagnosis(CauseCode.MOUNT, what, fix, about=advice.about if advice else HOST)


def _sandbox(case: Case, event: Event) -> Diagnosis:
    said = unwrapped(event.message)
    if image := _SANDBOX_IMAGE.search(event.message):
        known = classify(event.message, image[1])
        why = f"{known[0].why} ({quoted(known[1])})" if known else quoted(said)
        fix = (
            f"Let these nodes pull {image[1]}, or correct the sandbox image in their runtime's settings. "
            "The runtime pulls it by itself, so a pod's pull secret does not help."
        )
        return Diagnosis(CauseCode.SANDBOX, f"the sandbox image cannot be pulled: {why}", fix, about=NETWORK)
    if shortage := _NO_ADDRESS.search(said):
        clause_start = said.rfind(": ", 0, shortage.start()) + 1
        what = f"it gets no pod address: {quoted(said[clause_start:])}"
        fix = "Enlarge these nodes' pod range or subnet, release leaked addresses, or run fewer pods there."
        return Diagnosis(CauseCode.SANDBOX, what, fix, about=("pods", *NETWORK))
    if pattern(r"no runtime for|RuntimeHandler|runtime handler").search(said):
        fix = (
            "Configure that handler in these nodes' container runtime, or give the RuntimeClass a node "
            "selector for the nodes that have it."
        )
        what = f"the container runtime lacks its handler: {quoted(said)}"
        return Diagnosis(CauseCode.SANDBOX, what, fix, about=("pool", *RUNTIME), needs=f"{said} toolkit")
    if _NETWORK.search(event.message):
        fix = "Mend the network plug-in (CNI) on these nodes: its own log says more."
        if "failed to find plugin" in said:
            fix = "Install that CNI program on these nodes, in the folder that their runtime searches."
        what = f"its network cannot be set up: {quoted(said)}"
        return Diagnosis(CauseCode.SANDBOX, what, fix, needs=f"{POD_NETWORK} {said}")
    advice = advice_for(said)
    fix = advice.fix if advice else f"Read the container runtime's log on {case.node.name}."
    what = f"its sandbox cannot be made: {quoted(said)}"
    return Diagnosis(CauseCode.SANDBOX, what, fix, about=advice.about if advice else RUNTIME)
