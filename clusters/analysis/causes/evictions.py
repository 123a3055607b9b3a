"""Pods that a kubelet evicted or turned away. The first of them says why, and its replacements do not."""

import re

from clusters.analysis.causes.case import Case, Diagnosis
from clusters.analysis.causes.quoting import pattern, quoted, unwrapped
from clusters.analysis.fixes import make_room
from clusters.analysis.verdicts import Evidence
from clusters.analysis.vocabulary import CauseCode
from clusters.kube.quantities import format_amount, parse_amounts

_LOW = re.compile(r"low on resource: \[?([\w-]+)")
_USE = re.compile(r"Container (\S+) was using (\w+)")
_CONDITION = re.compile(r"node had condition: \[([\w ,]+)\]")
_OWN_LIMIT = pattern(r"exceeds the (?:total )?limit|exceeded its local ephemeral storage limit")
_SHORT = re.compile(
    r"enough resource: ([^,]+), requested: (\d{1,18}), used: (\d{1,18}), capacity: (\d{1,18})"
)
_RESOURCE_WORDS = {"ephemeral-storage": "ephemeral storage (disk)", "pids": "process IDs"}
# An agent that holds this share of the node is itself the reason. With a lesser one it is a bystander.
_LARGE_SHARE = 0.15
_LARGE_AMOUNT = 4 * 2**30
_REJECTIONS = {
    "SysctlForbidden": "Allow that sysctl on these kubelets (allowedUnsafeSysctls), or drop it from the pod.",
    "NodeAffinity": "Give the kubelet the labels that the pod selects, or correct the selector.",
    "NodePorts": "Free the port on the node, or give the agent another hostPort.",
    "AppArmor": "Load that AppArmor profile on these nodes, or take it out of the pod.",
    "PodOSNotSupported": "Add a kubernetes.io/os node selector that matches the pod's spec.os.",
    "TopologyAffinityError": "Ask for what fits one NUMA node, or relax the topology manager's policy.",
    "UnexpectedAdmissionError": "Check the device plug-in or resource manager that the message names.",
}


def removal(case: Case) -> Diagnosis | None:
    """From its failed pod, if it has one, and from the events of the pods before it."""
    events = [
        event
        for event in case.events_on_node()
        if event.reason in ("Evicted", *_REJECTIONS) or event.reason.startswith("OutOf")
    ]
    said = [(event.reason, case.quote_event(event)) for event in events]
    if case.pod and case.pod.phase == "Failed":
        status = case.quote("status", case.pod.message.strip() or case.pod.reason or "Failed")
        said.insert(0, (case.pod.reason, status))
    if not said:
        return None
    reason, newest = said[0]
    if reason == "Evicted":
        return _eviction(case, [quote for each, quote in said if each == "Evicted"])
    if short := _SHORT.search(newest.text):
        resource, (wanted, used, capacity) = short[1], map(int, short.groups()[1:])
        what = f"the kubelet rejects it for lack of {resource}"
        left = format_amount(resource, max(capacity - used, 0))
        figures = f": it asks for {format_amount(resource, wanted)}, and {case.node.name} has {left} left"
        fix = make_room(case.agent.daemonset, case.node.name)
        return Diagnosis(CauseCode.NO_ROOM, what, fix, (newest,), None, figures)
    advice = _REJECTIONS.get(reason)
    fix = case.edit(advice) if advice else f"Read the kubelet's log on {case.node.name}."
    verb = "rejects" if advice or "rejected" in newest.text else "has stopped"
    return Diagnosis(
        CauseCode.REJECTED, f"the kubelet {verb} it: {quoted(unwrapped(newest.text))}", fix, (newest,)
    )


def _eviction(case: Case, quotes: list[Evidence]) -> Diagnosis:
    telling = min(
        quotes, key=lambda quote: (not _USE.search(quote.text), bool(_CONDITION.search(quote.text)))
    )
    evidence = tuple(dict.fromkeys((telling, quotes[0])))
    pressure = _CONDITION.search(quotes[0].text)
    if _OWN_LIMIT.search(telling.text):
        what = f"it is evicted for passing its own storage limit: {quoted(telling.text)}"
        fix = case.edit("Find what it writes there, and cap that or raise the limit.")
        return Diagnosis(CauseCode.EVICTED, what, fix, evidence, ("pods",))
    look = f"Find what uses it up on the node, starting with {case.node_command()}."
    if low := _LOW.search(telling.text):
        found = _shortage(case, low[1], telling.text, look)
        remarks = (f"Its replacements are refused under {pressure[1]}.",) if pressure else ()
        return found._replace(evidence=evidence, remarks=remarks, symptom=("evicted",))
    what = f"the kubelet refuses it, as the node has {pressure[1]}" if pressure else ""
    fix = f"{look} With priorityClassName: system-node-critical, the agent is admitted all the same."
    what = what or f"it is evicted: {quoted(telling.text)}"
    return Diagnosis(CauseCode.EVICTED, what, fix, evidence, ("pods", "memory", "age"))


def _shortage(case: Case, resource: str, message: str, look: str) -> Diagnosis:
    words = _RESOURCE_WORDS.get(resource, resource)
    uses = [(parse_amounts({resource: use}).get(resource, 0), name) for name, use in _USE.findall(message)]
    used, container = max(uses, default=(0, ""))
    total = case.node.allocatable.get(resource)
    what = f"it was evicted when the node ran low on {words}"
    amount = format_amount(resource, used)
    if used >= (total * _LARGE_SHARE if total else _LARGE_AMOUNT):
        fix = f"Find why container {container} uses so much {words}, and give it a limit."
        what += f", which its own container {container} used up"
        return Diagnosis(CauseCode.EVICTED, what, case.edit(fix), about=None, figures=f" ({amount})")
    fix = case.edit(f"{look} With priorityClassName: system-node-critical, the agent is not evicted.")
    figures = f"; it was using only {amount} itself" if used else ""
    return Diagnosis(CauseCode.EVICTED, what, fix, about=("pods", "memory", "age"), figures=figures)
